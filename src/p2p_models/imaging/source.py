"""Reading a user's scan, be it DICOM or an image file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import nibabel as nib

from p2p_models.errors import ScanError, StudyError
from p2p_models.imaging.dicom import read_dicom
from p2p_models.imaging.dicom_files import list_series
from p2p_models.imaging.echoes import combine_echoes
from p2p_models.imaging.read import read_scan
from p2p_models.imaging.records import Record
from p2p_models.imaging.series import describe_choice, rank_series
from p2p_models.t1.dicom_header import is_dicom_file
from p2p_models.t1.source import ScanSource
from p2p_models.t1.traits import Trait


def read_source(
    source: Path,
    matrix: str | None = None,
    axes: str | None = None,
    image_id: str | None = None,
    date: str | None = None,
    series_index: int = 0,
    echoes: Sequence[str] = (),
) -> tuple[nib.Nifti1Image, list[str]]:
    """See `read_scan` and `read_dicom`. `echoes` are file names in the directory of `source`."""
    with _require_access(source):
        if not _is_dicom(source):
            paths = [source, *map(source.with_name, echoes)]
            return combine_echoes(read_scan(path, matrix, axes) for path in paths)
        return read_dicom(source, image_id, date, series_index)


def count_repeat_series(source: Path, image_id: str | None, date: str | None) -> int:
    """How many values over 0 the `series_index` of `read_source` can take."""
    with _require_access(source), suppress(ScanError):
        if source.is_dir():
            return len(rank_series(list_series(source, image_id), date)) - 1
    return 0


def is_series_outdated(record: Record, source: ScanSource, use_repeats: bool) -> bool:
    """Whether converting `source` now could give another result than `record`. Reads no voxel."""
    path, was_converted = Path(source.path), record.checksum is not None
    with _require_access(path):
        if not _is_dicom(path):
            return False
        groups = list_series(path, source.image_id)
    try:
        best, *repeats = rank_series(groups, source.date)
    except ScanError:
        return was_converted
    if len(groups) == 1:
        return record.reason.startswith(("no DICOM images", "unreadable file"))
    # Echoes and examinations can share a series number, which is all that the note has.
    numbers = [files[0].number for files in groups if Trait.NOT_T1 not in files[0].traits]
    return (
        describe_choice(best, len(groups)) not in record.notes
        or numbers.count(best.first_file.number) > 1
        or (record.status == "fail" and use_repeats and bool(repeats))
    )


@contextmanager
def _require_access(source: Path) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, PermissionError) as error:
        # The plan saw it, so a verdict would outlast its cause: nothing would run the job again.
        raise StudyError(
            f"Cannot open {error.filename or source}: {error.strerror}. Check its permissions, and "
            "that its disk, or the one it links to, is mounted on every machine that runs jobs. "
            "If it is a dead link and no part of the scan, remove it."
        ) from error


def _is_dicom(source: Path) -> bool:
    return source.is_dir() or is_dicom_file(source)
