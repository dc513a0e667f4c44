import nibabel as nib
import numpy as np
import pytest

from p2p_models.reference_data import find_template_file
from p2p_models.space import mni_grid, to_patches


@pytest.mark.parametrize(("resolution", "shape"), [(1, (184, 224, 184)), (2, (96, 112, 96))])
def test_grid_is_fsl_s_box_padded_evenly(resolution, shape):
    grid, template = mni_grid(resolution), nib.load(find_template_file())
    assert grid.shape == shape
    assert nib.aff2axcodes(grid.affine) == ("L", "A", "S")
    first = np.linalg.solve(grid.affine, template.affine[:, 3])[:3]
    after = shape - first - np.array(template.shape) // resolution
    assert np.array_equal(first, first.round())
    assert set(after - first) <= {0, 1}


def test_patches_are_blocks_in_c_order():
    volume = np.arange(16 * 24 * 8).reshape(16, 24, 8)
    blocks = [volume[x : x + 8, y : y + 8].ravel() for x in (0, 8) for y in (0, 8, 16)]
    assert np.array_equal(to_patches(volume), blocks)
