"""A scan's brain mask, by whichever method."""

import os
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import ndimage

from p2p_models.errors import ScanError, StudyError
from p2p_models.imaging.arrays import bounds

# Interpolation leaves values this small, relative to the brain's, around a stripped brain.
DUST = 0.005


def extract_brain(head: nib.Nifti1Image, method: str, weights: Path | None) -> np.ndarray:
    """The mask of a head that is stored RAS."""
    # torch then asks for huge pages. With small ones, a third of the time goes on page faults.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # The imports are late, as stripped scans need no torch.
    if method == "deepbet":
        return _solid(_deepbet(head))
    if weights is None or not weights.is_file():
        raise StudyError(
            f"SynthStrip's weights are not at {weights}. Put them there, or download them by "
            "running once with `--force synthstrip_weights`, which repeats no scan."
        )
    from p2p_models.imaging.extraction.synthstrip import synthstrip

    return _solid(synthstrip(head, weights))


def stripped_brain(voxels: np.ndarray) -> np.ndarray:
    """The mask of an image whose skull has been removed: what differs from the background."""
    ends = [[0, side - 1] for side in voxels.shape]
    difference = np.abs(voxels - np.median(voxels[np.ix_(*ends)]))
    return _solid(difference > DUST * np.percentile(difference[difference > 0], 90))


def _deepbet(head: nib.Nifti1Image) -> np.ndarray:
    from deepbet.bet import BrainExtraction

    from p2p_models.torchscript import restore_torchscript

    restore_torchscript()
    model = BrainExtraction()
    try:
        return model.run_model(np.array(head.dataobj, order="C")) > 0.5
    except (AssertionError, ValueError):  # how it says that its first, rough mask is empty
        return np.zeros(head.shape, bool)


def _solid(region: np.ndarray) -> np.ndarray:
    """The largest connected part, with its holes filled."""
    if not region.any():
        raise ScanError("no brain found: the mask is empty")
    box = bounds(region)
    parts, _ = ndimage.label(region[box])
    largest = parts == np.bincount(parts[region[box]]).argmax()
    gaps, _ = ndimage.label(np.pad(~largest, 1, constant_values=True))
    solid = np.zeros_like(region)
    solid[box] = gaps[1:-1, 1:-1, 1:-1] != gaps[0, 0, 0]
    return solid
