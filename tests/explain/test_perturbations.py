import numpy as np
import pytest
from scipy import ndimage

from p2p_models.explain.perturbations import LEVELS, Scan, perturb, perturbed

SHAPE = (32, 40, 32)
KINDS = ["bias_field", "contrast", "gibbs"]


@pytest.fixture(scope="module")
def scan():
    """A z-scored box of texture."""
    box = np.s_[6:26, 6:34, 6:26]
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=SHAPE), 1)[box]
    scores = np.zeros(SHAPE, np.float32)
    scores[box] = (texture - texture.mean()) / texture.std()
    return Scan(scores, np.ones(3), scores != 0)


def test_every_level_of_table_a3_changes_the_image(scan):
    copies = list(perturbed(scan, np.random.default_rng(0)))
    assert len(copies) == 13
    for _, _, voxels in copies:
        assert (voxels.shape, voxels.dtype) == (SHAPE, np.float32)
        assert np.abs(voxels - scan.voxels).max() > 1e-3


@pytest.mark.parametrize("kind", [kind for kind in LEVELS if kind != "contrast"])
def test_a_higher_level_does_more_harm(scan, kind):
    errors = [(perturb(scan, kind, level, 0) - scan.voxels).std() for level in LEVELS[kind]]
    assert (np.diff(errors) > 0).all()


@pytest.mark.parametrize("kind", KINDS)
def test_a_change_of_intensity_keeps_a_stripped_background_and_a_head_non_negative(scan, kind):
    assert not perturb(scan, kind, LEVELS[kind][-1], 0)[~scan.mask].any()
    head = Scan(np.abs(scan.voxels), scan.voxel_size, np.ones(SHAPE, bool))
    assert perturb(head, kind, LEVELS[kind][-1], 0).min() >= 0


def test_contrast_is_a_gamma_from_the_darkest_z_score(scan):
    squared = (scan.voxels[scan.mask] - scan.voxels.min()) ** 2
    assert np.corrcoef(perturb(scan, "contrast", 2.0, 0)[scan.mask], squared)[0, 1] > 0.99999


@pytest.mark.parametrize("seed", range(4))
def test_a_translation_is_by_voxels_along_one_axis(scan, seed):
    moved = perturb(scan, "translation", 2, seed)
    before, after = (np.array(ndimage.center_of_mass(mask)) for mask in (scan.mask, moved != 0))
    shift = (after - before).round(6)
    assert sorted(np.abs(shift)) == [0, 0, 2]
    np.testing.assert_allclose(moved, ndimage.shift(scan.voxels, shift, order=0), atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_a_rotation_is_rigid_and_in_degrees_with_anisotropic_voxels(seed):
    """Linear interpolation is exact on coordinate ramps, so they reveal the matrix."""
    voxel_size, core = np.array([1, 1.5, 4]), np.s_[10:22, 10:30, 10:22]
    coordinates = [
        (i - i.mean()) * size for i, size in zip(np.indices(SHAPE), voxel_size, strict=True)
    ]
    ramps = [Scan(ramp, voxel_size, np.ones(SHAPE, bool)) for ramp in coordinates]
    before = np.stack([ramp[core].ravel() for ramp in coordinates], axis=1)
    after = np.stack([perturb(ramp, "rotation", 2, seed)[core].ravel() for ramp in ramps], axis=1)
    matrix = np.linalg.lstsq(before, after)[0]
    np.testing.assert_allclose(matrix @ matrix.T, np.eye(3), atol=1e-6)
    assert np.degrees(np.arccos((np.trace(matrix) - 1) / 2)) == pytest.approx(2)
