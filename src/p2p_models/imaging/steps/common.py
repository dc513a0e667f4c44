"""What the steps share: their files, how they end, and how they load the scan."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import nibabel as nib

from p2p_models.derivatives import ScanFiles
from p2p_models.errors import ScanError
from p2p_models.imaging.records import Record
from p2p_models.imaging.source import read_source


def converted_file(files: ScanFiles) -> Path:
    """The scan as NIfTI. It exists only if the source cannot be used as it is, and is small."""
    return files.named("desc-conformed_T1w.nii.gz")


def bias_file(files: ScanFiles) -> Path:
    return files.bias_field


def load_scan(source: Path, files: ScanFiles) -> nib.Nifti1Image:
    """The image that `convert` accepted, in its own storage order."""
    converted = converted_file(files)
    try:
        if converted.exists():
            return read_source(converted)[0]
        record = Record.load(files.convert_record)
        if record.repeat_source:
            source = Path(os.path.normpath(source / record.repeat_relative_path))
        return read_source(source, **record.reading)[0]
    except ScanError as error:
        raise RuntimeError(
            f"{source} was readable when it was converted, and is no longer"
        ) from error


@contextmanager
def step(record: Record, record_file: Path, products: list[Path]) -> Iterator[None]:
    """Clear a step's old files, and end by writing `record`, as failed after a `ScanError`."""
    for path in record_file, *products:
        path.unlink(missing_ok=True)
    try:
        yield
    except ScanError as error:
        record.fail(str(error))
    record.save(record_file)
