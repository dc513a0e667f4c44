import subprocess
import sys

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nibabel.affines import from_matvec
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from p2p_models.imaging.registration.ants_environment import run_ants_code
from p2p_models.imaging.transform import Transform, field_grid, grid_points
from p2p_models.space import Grid, mni_grid

APPLY_TRANSFORM = """
fixed, moving, transform, output, interpolator = sys.argv[1:]
images = map(ants.image_read, (fixed, moving))
ants.image_write(ants.apply_transforms(*images, [transform], interpolator), output)
"""


def transform_of(mapping, spacing=6):
    """The transform that takes MNI points, (X, Y, Z, 3), to `mapping(points)`."""
    grid = field_grid(spacing)
    points = np.moveaxis(grid_points(grid), 0, -1)
    return Transform((mapping(points) - points).astype(np.float32), grid.affine)


def wavy(points):
    turn = Rotation.from_euler("xyz", [10, -5, 20], degrees=True).as_matrix()
    return 0.9 * points @ turn.T + [5, 20, -10] + 4 * np.sin(points[..., [1, 2, 0]] / 15)


def oblique_scan():
    """Noise up to the edges of a box that covers only a part of MNI space."""
    voxels = gaussian_filter(np.random.default_rng(0).random((50, 70, 40)), 1).astype(np.float32)
    turn = Rotation.from_euler("xyz", [5, 15, -10], degrees=True).as_matrix()
    return nib.Nifti1Image(voxels, from_matvec(turn * [-4, 3, 4], [110, -130, -100]))


@pytest.mark.parametrize(("resolution", "nearest"), [(1, False), (2, False), (2, True)])
def test_ants_applies_the_file_as_we_do_over_the_whole_grid(tmp_path, resolution, nearest):
    grid, scan, transform = mni_grid(resolution), oblique_scan(), transform_of(wavy)
    transform.save(tmp_path / "xfm.nii.gz")
    scan.to_filename(tmp_path / "scan.nii")
    nib.Nifti1Image(np.zeros(grid.shape, np.uint8), grid.affine).to_filename(tmp_path / "mni.nii")

    paths = [tmp_path / name for name in ("mni.nii", "scan.nii", "xfm.nii.gz", "output.nii")]
    run_ants_code(APPLY_TRANSFORM, *paths, "nearestNeighbor" if nearest else "linear")
    theirs = nib.load(paths[-1]).get_fdata()
    ours = transform.resample(scan, grid, nearest)

    assert 0.2 < (ours > 0).mean() < 0.95
    assert ours[0].any()
    assert ours[:, :, 0].any()
    # Rounding decides for a few points that lie exactly between two voxels, or on the scan's edge.
    assert (np.abs(ours - theirs) > 1e-4).mean() < 1e-4


def test_a_saved_transform_loads_unchanged_and_without_torch(tmp_path):
    transform = transform_of(wavy)
    transform.save(tmp_path / "xfm.nii.gz")
    loaded = Transform.load(tmp_path / "xfm.nii.gz")
    np.testing.assert_array_equal(loaded.field, transform.field)
    np.testing.assert_array_equal(loaded.affine, transform.affine)
    script = (
        "import sys; from p2p_models.imaging.transform import Transform;"
        "from p2p_models.space import mni_grid;"
        "Transform.load(sys.argv[1]).jacobian(mni_grid(2)); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "xfm.nii.gz"], check=True)


@given(st.lists(st.floats(-1.5, 1.5), min_size=9, max_size=9))
def test_the_jacobian_of_a_matrix_is_its_determinant(entries):
    matrix = np.reshape(entries, (3, 3))
    jacobian = transform_of(lambda points: points @ matrix.T + 7, 12).jacobian(field_grid(12))
    np.testing.assert_allclose(jacobian, np.linalg.det(matrix), atol=1e-3)


def test_the_jacobian_of_a_warp_is_the_analytic_one():
    grid = mni_grid(2)
    x, y, _ = grid_points(grid)
    transform = transform_of(lambda points: points + [6, 3, 0] * np.sin(points / 15), 2)
    expected = (1 + 6 / 15 * np.cos(x / 15)) * (1 + 3 / 15 * np.cos(y / 15))
    inner = (slice(1, -1),) * 3
    np.testing.assert_allclose(transform.jacobian(grid)[inner], expected[inner], atol=0.003)


def test_labels_keep_their_type_and_values():
    labels = np.random.default_rng(0).choice([0, 47, 2035], (20, 20, 20)).astype(np.int16)
    image = nib.Nifti1Image(labels, from_matvec(8 * np.eye(3), [-80, -80, -80]))
    carried = transform_of(wavy).resample(image, mni_grid(2), nearest=True)
    assert carried.dtype == np.int16
    assert set(np.unique(carried)) == {0, 47, 2035}


@pytest.mark.parametrize("affine", [from_matvec(np.eye(3), [200, 0, 0]), np.eye(4)[[1, 0, 2, 3]]])
def test_a_grid_outside_the_field_or_across_its_axes_is_refused(affine):
    with pytest.raises(ValueError, match="must enclose"):
        transform_of(wavy).jacobian(Grid((8, 8, 8), affine))
