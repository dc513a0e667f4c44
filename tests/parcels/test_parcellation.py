import nibabel as nib
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from p2p_models.parcels.maps import ParcelMap
from p2p_models.parcels.parcellation import Parcellation
from p2p_models.space import mni_grid, to_patches
from tests.parcels.maps import voxel_map

GRID = mni_grid(2)


def random_maps(seed, count=3):
    rng = np.random.default_rng(seed)
    maps = np.zeros((count, *GRID.shape), np.float32)
    for volume in maps:
        x, y, z = rng.integers(20, 40, 3)
        volume[x : x + 20, y : y + 13, z : z + 9] = rng.random((20, 13, 9))
    return maps


def centre(volume, affine):
    voxels = np.argwhere(volume)
    return nib.affines.apply_affine(affine, np.average(voxels, 0, volume[volume != 0]))


def test_membership_is_each_parcels_share_of_the_patch():
    maps = random_maps(0)
    sums = np.stack([to_patches(volume).sum(axis=1) for volume in maps], axis=1)
    brain = sums.any(axis=1)
    membership = Parcellation.from_maps(["a", "b", "c"], 2, maps).membership
    assert membership.dtype == np.float32
    assert not membership[~brain].any()
    expected = sums[brain] / sums[brain].sum(axis=1, keepdims=True)
    np.testing.assert_allclose(membership[brain], expected, rtol=1e-5)


def test_a_saved_parcellation_comes_back_whole(tmp_path):
    maps, names = random_maps(1), ["007", "Heschl's, é", "=1+1"]
    parcellation = Parcellation.from_maps(names, 2, maps)
    parcellation.save(tmp_path / "atlas.npz")
    loaded = Parcellation.load(tmp_path / "atlas.npz")
    assert (loaded.names, loaded.resolution) == (names, 2)
    np.testing.assert_array_equal(loaded.membership, parcellation.membership)
    np.testing.assert_array_equal([voxel_map(loaded, index) for index in range(3)], maps)


@given(
    order=st.permutations(range(3)),
    steps=st.tuples(*[st.sampled_from([-3, -1.5, -1, -0.5, 0.7, 1, 2, 4])] * 3),
    origin=st.tuples(*[st.floats(-20, 20)] * 3),
)
def test_resampling_keeps_volume_and_place(order, steps, origin):
    values = np.random.default_rng(0).uniform(0.1, 1, (9, 6, 11))
    affine = nib.affines.from_matvec(np.diag(steps)[order], origin)
    resampled = ParcelMap.cropped(np.pad(values, ((0, 2),)), affine).on(GRID)
    np.testing.assert_allclose(resampled.sum() * 8, values.sum() * abs(np.prod(steps)), rtol=5e-3)
    np.testing.assert_allclose(centre(resampled, GRID.affine), centre(values, affine), atol=0.3)


def test_a_sheet_between_the_coarse_voxel_centres_is_shared_by_both_sides():
    sheet = ParcelMap.cropped(np.ones((1, 9, 9)), nib.affines.from_matvec(np.eye(3), [-31, 0, 0]))
    resampled = sheet.on(GRID)
    planes = np.flatnonzero(resampled.any(axis=(1, 2)))
    assert list(GRID.affine[0, 0] * planes + GRID.affine[0, 3]) == [-30, -32]
    assert resampled.max() == 0.25
