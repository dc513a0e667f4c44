"""The first step of a scan: read it, and settle its geometry."""

from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from p2p_models.derivatives import ScanFiles
from p2p_models.imaging.nifti import new_image, save_image
from p2p_models.imaging.records import Record, checksum
from p2p_models.imaging.source import read_source
from p2p_models.imaging.steps.common import converted_file, step

MOST_BYTES = 18e6


def convert(source: Path, files: ScanFiles, **reading: Any) -> None:
    """Check `source`, and keep a NIfTI copy if it is DICOM or its geometry needed a decision.

    `reading` holds the options of `read_source`.
    """
    record = Record(reading=reading)
    with step(record, files.convert_record, [converted_file(files)]):
        image, record.notes = read_source(source, **record.reading)
        record.checksum = checksum(np.asarray(nib.as_closest_canonical(image).dataobj))
        if record.notes:
            _keep_if_small(image, converted_file(files))


def _keep_if_small(image: nib.Nifti1Image, path: Path) -> None:
    """The copy loses nothing. Without it, later steps convert the source again."""
    voxels = np.asarray(image.dataobj)
    integers = voxels.clip(-(2**15), 2**15 - 1).astype(np.int16)
    save_image(new_image(integers if (integers == voxels).all() else voxels, image.affine), path)
    if path.stat().st_size > MOST_BYTES:
        path.unlink()
