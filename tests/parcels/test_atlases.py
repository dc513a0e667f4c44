"""The built-in atlases."""

from typing import get_args
from xml.etree import ElementTree

import nibabel as nib
import numpy as np
import pytest

from p2p_models.config.atlas import BuiltInAtlas
from p2p_models.downloads import harvard_oxford_paths
from p2p_models.errors import StudyError
from p2p_models.parcels.atlases import describe
from p2p_models.parcels.membership import build_parcellation
from tests.parcels.maps import voxel_map


@pytest.fixture(scope="module")
def harvard_oxford(test_data):
    return build_parcellation("harvard-oxford", test_data / "resources", 1)


@pytest.fixture(scope="module")
def neuromorphometrics(tmp_path_factory):
    return build_parcellation("neuromorphometrics", tmp_path_factory.mktemp("resources"), 2)


def centre(parcellation, index):
    voxels, weights = parcellation.sparse_map(index)
    mean = np.average(np.unravel_index(voxels, parcellation.grid.shape), 1, weights)
    return nib.affines.apply_affine(parcellation.grid.affine, mean)


@pytest.mark.parametrize(
    ("atlas", "count"),
    [("harvard_oxford", 69), ("harvard_oxford_65", 65), ("neuromorphometrics", 136)],
)
def test_every_parcel_lies_on_its_own_side(request, atlas, count):
    parcellation = request.getfixturevalue(atlas)
    assert len(set(parcellation.names)) == count
    centres = {name: centre(parcellation, index) for index, name in enumerate(parcellation.names)}
    np.testing.assert_allclose(centres["Left Hippocampus"], (-26, -22, -15), atol=4)
    np.testing.assert_allclose(centres["Right Amygdala"], (23, -4, -18), atol=4)
    for name, (x, _, _) in centres.items():
        if name.startswith(("Left", "Right")):
            assert (x < 0) == name.startswith("Left"), name


def test_harvard_oxford_has_its_known_token_counts(harvard_oxford):
    members = harvard_oxford.membership > 0
    assert members.shape == (23 * 28 * 23, 69)
    assert (members.any(axis=1).sum(), members.sum()) == (4927, 26625)
    assert (members.sum(axis=0).min(), members.sum(axis=0).max()) == (26, 2534)


def test_harvard_oxford_has_fsls_names_and_voxels(harvard_oxford, test_data):
    cortical, _ = harvard_oxford_paths(test_data / "resources")
    tables = sorted(cortical.parents[1].glob("*.xml"))
    labels = [label for table in tables for label in ElementTree.parse(table).iter("label")]
    assert harvard_oxford.names == [label.text.strip() for label in labels]
    padded = np.pad(nib.load(cortical).dataobj[..., 1] / 100, [(1, 1), (3, 3), (1, 1)])
    assert np.abs(voxel_map(harvard_oxford, 1) - padded).max() < 1e-6


def test_the_65_are_the_69_without_whole_tissues(harvard_oxford, harvard_oxford_65):
    full, offline = harvard_oxford, harvard_oxford_65
    assert offline.names == [name for name in full.names if "Cerebral" not in name]
    for index, name in enumerate(offline.names):
        twin = full.names.index(name)
        np.testing.assert_allclose(centre(offline, index), centre(full, twin), atol=0.5)
        volume, twin_volume = offline.sparse_map(index)[1].sum() * 8, full.sparse_map(twin)[1].sum()
        # FSL rounded each side's map to whole percents, which shows along the midline.
        assert volume == pytest.approx(twin_volume, rel=0.03), name


def test_a_damaged_harvard_oxford_file_is_named(tmp_path):
    cortical, _ = harvard_oxford_paths(tmp_path)
    cortical.parent.mkdir(parents=True)
    cortical.write_text("<html>")
    with pytest.raises(StudyError, match=f"{cortical.name} cannot be read"):
        build_parcellation("harvard-oxford", tmp_path, 2)


@pytest.mark.parametrize("atlas", get_args(BuiltInAtlas))
def test_every_atlas_is_credited(atlas):
    description = describe(atlas)
    assert description.name == atlas
    assert description.licence.startswith("CC BY")
    assert description.citation
