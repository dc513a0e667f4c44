"""The second step of a scan: find its brain, and the bias field in it."""

from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.orientations import apply_orientation, axcodes2ornt, io_orientation, ornt_transform
from nibabel.processing import resample_from_to

from p2p_models.derivatives import ScanFiles
from p2p_models.errors import ScanError
from p2p_models.imaging.bias import is_normalised, log_bias_field
from p2p_models.imaging.extraction.masks import extract_brain, stripped_brain
from p2p_models.imaging.nifti import new_image, save_image
from p2p_models.imaging.records import Record
from p2p_models.imaging.source import read_source
from p2p_models.imaging.steps.common import bias_file, load_scan, step

# Below this no brain is left to register, whatever the user wants kept.
SMALLEST_MASK_ML = 200


def mask(
    source: Path,
    files: ScanFiles,
    *,
    input: str,
    method: str,
    weights: Path | None,
    brain_mask: str | None = None,
) -> None:
    """Write the brain mask on the scan's own grid and, unless `input` is mni, a coarse field.

    `brain_mask` is the file name of the dataset's mask, in the directory of `source`.
    """
    record = Record.load(files.convert_record)
    with step(record, files.mask_record, [files.mask, bias_file(files)]):
        if record.status == "fail":
            return
        scan = load_scan(source, files)
        # From here on, the result does not depend on the order in which the scan was stored.
        head = nib.as_closest_canonical(scan)
        voxels = np.asarray(head.dataobj)
        if brain_mask:
            brain = _load_brain_mask(source.with_name(brain_mask), head, record)
        elif input == "raw":
            brain = extract_brain(head, method, weights)
        else:
            brain = stripped_brain(voxels)
        volume = np.count_nonzero(brain) * abs(np.linalg.det(head.affine)) / 1000
        if volume < SMALLEST_MASK_ML:
            raise ScanError(f"no brain found: the mask holds only {volume:.0f} mL")

        to_stored = ornt_transform(axcodes2ornt("RAS"), io_orientation(scan.affine))
        stored = apply_orientation(brain, to_stored).astype(np.uint8)
        save_image(new_image(stored, scan.affine), files.mask)
        if input == "mni":
            return
        if is_normalised(voxels[brain]):
            record.notes.append("no bias field was removed, as the intensities are normalised")
        else:
            save_image(log_bias_field(head, brain), bias_file(files))


def _load_brain_mask(path: Path, head: nib.Nifti1Image, record: Record) -> np.ndarray:
    """The mask at `path`, on the grid of `head`."""
    try:
        image, _ = read_source(path, record.reading.get("matrix"), record.reading.get("axes"))
    except ScanError as error:
        raise ScanError(f"unusable brain mask: {error}") from error
    record.notes.append("the dataset's brain mask was used")
    return np.asarray(resample_from_to(image, head, order=0, mode="grid-constant").dataobj) > 0.5
