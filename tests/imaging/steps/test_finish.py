import nibabel as nib
import numpy as np
import pytest
from PIL import Image

from p2p_models.derivatives import ScanFiles
from p2p_models.imaging.records import Record
from p2p_models.imaging.steps.finish import finish
from p2p_models.imaging.template import template
from p2p_models.imaging.transform import Transform, field_grid, grid_points
from p2p_models.reference_data import find_template_file
from p2p_models.space import mni_grid


@pytest.fixture
def files(tmp_path):
    return ScanFiles(tmp_path, "01", "A")


def scaling(*factors):
    grid = field_grid(8)
    field = np.moveaxis(grid_points(grid), 0, -1) * (np.float32(factors) - 1)
    return Transform(field, grid.affine)


@pytest.mark.parametrize("resolution", [1, 2])
def test_the_template_lies_where_its_file_says(resolution):
    def centre(voxels, affine):
        return nib.affines.apply_affine(affine, np.argwhere(voxels).mean(axis=0))

    source = nib.load(find_template_file())
    ours = centre(template(resolution), mni_grid(resolution).affine)
    assert ours == pytest.approx(centre(source.get_fdata(), source.affine), abs=0.1)


def test_the_brain_is_z_scored_and_all_else_is_zero(files):
    image, mask = template(2) + 500, template(2) > 0
    finish(image, mask, None, files, 2)
    result = nib.load(files.preprocessed)
    expected = (image - image[mask].mean()) / image[mask].std() * mask
    assert np.allclose(result.get_fdata(), expected, atol=1.1e-3)
    assert np.array_equal(result.get_fdata() != 0, mask)
    assert np.array_equal(result.affine, mni_grid(2).affine)
    assert Record.load(files.record).status == "pass"


def test_volume_and_log_jacobian_follow_the_transform(files):
    mask = template(2) > 0
    finish(template(2), mask, scaling(0.9, 0.9, 0.9), files, 2)
    patches = nib.load(files.log_jacobian)
    assert patches.shape == (12, 14, 12)
    assert np.allclose(patches.get_fdata(), 3 * np.log(0.9), atol=1e-4)
    volume = Record.load(files.record).measures["brain_volume_ml"]
    assert volume == pytest.approx(mask.sum() * 0.008 * 0.9**3, rel=1e-4)

    finish(template(2), mask, None, files, 2)
    assert not files.transform.exists()
    assert not files.log_jacobian.exists()


@pytest.mark.parametrize("factors", [(0.6, 0.6, 0.6), (1.2, 1.2, 1.2), (-1, 1, 1)])
def test_an_impossible_size_or_a_mirror_fails(files, factors):
    finish(template(2), template(2) > 0, scaling(*factors), files, 2)
    assert Record.load(files.record).status == "fail"


def test_a_fold_fails(files):
    transform = scaling(1, 1, 1)
    transform.field[12, 10:18, 10:16, 0] = 14
    finish(template(2), template(2) > 0, transform, files, 2)
    assert Record.load(files.record).reason.startswith("the warp folds")


def test_the_picture_is_small_and_has_left_on_the_left(files):
    left = grid_points(mni_grid(2))[0] < 0
    finish(template(2) * (1 + left), template(2) > 0, None, files, 2)
    assert files.picture.stat().st_size < 30_000
    pixels = np.asarray(Image.open(files.picture).convert("L"))
    for row in np.split(pixels, 2):
        for view in np.split(row, 3, axis=1)[:2]:
            left_half, right_half = np.split(view, 2, axis=1)
            assert left_half.mean() > 1.2 * right_half.mean()
