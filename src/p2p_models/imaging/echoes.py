"""Combining the echoes of a multi-echo MPRAGE."""

from collections.abc import Iterable

import nibabel as nib
import numpy as np

from p2p_models.errors import ScanError
from p2p_models.imaging.nifti import new_image


def combine_echoes(
    echoes: Iterable[tuple[nib.Nifti1Image, list[str]]],
) -> tuple[nib.Nifti1Image, list[str]]:
    """The root mean square of results of `read_scan`. A single echo is returned unchanged."""
    iterator = iter(echoes)
    first, notes = next(iterator)
    norm, echo_count = np.asarray(first.dataobj), 1
    for echo, _ in iterator:
        if echo.shape != first.shape or not np.allclose(echo.affine, first.affine, atol=0.01):
            raise ScanError("the echoes cannot be combined: their voxel grids differ")
        norm, echo_count = np.hypot(norm, echo.dataobj), echo_count + 1
    if echo_count == 1:
        return first, notes
    image = new_image(norm / np.float32(np.sqrt(echo_count)), first.affine)
    return image, [*notes, f"{echo_count} echoes were combined by root mean square"]
