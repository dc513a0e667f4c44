"""The MNI152 template on the shared grids, as quality control needs it."""

from functools import cache

import nibabel as nib
import numpy as np

from p2p_models.reference_data import find_template_file
from p2p_models.space import mni_grid


@cache
def template(resolution: int) -> np.ndarray:
    """The skull-stripped template on `mni_grid(resolution)`: float32, 0 outside the brain."""
    grid = mni_grid(resolution)
    source = nib.Nifti1Image.from_filename(find_template_file())
    voxels = source.get_fdata(dtype=np.float32)[::resolution, ::resolution, ::resolution]
    # Every voxel centre of the grid is one of the template's, so padding is enough.
    before = np.rint(np.linalg.solve(grid.affine, source.affine[:, 3])[:3]).astype(int)
    after = np.array(grid.shape) - voxels.shape - before
    padded = np.ascontiguousarray(np.pad(voxels, np.c_[before, after]))
    padded.flags.writeable = False
    return padded
