"""Parcel measures of scans that are made from the template, with planted changes."""

import json
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import binary_dilation

from p2p_models.derivatives import ScanFiles
from p2p_models.imaging.steps.finish import finish
from p2p_models.imaging.template import template
from p2p_models.imaging.transform import Transform, field_grid, grid_points
from p2p_models.parcels.measures import measure_scans
from p2p_models.parcels.parcellation import Parcellation
from p2p_models.parcels.volumes import Volumetry, template_brain
from p2p_models.space import mni_grid
from tests.parcels.maps import voxel_map

GRID = mni_grid(2)
X, Y, Z = grid_points(GRID)
BRAIN = template_brain(2)
FLUID, GREY, WHITE = 2000.0, 5300.0, 7200.0
# The template, with a sharp edge between its three tissues.
ANATOMY = BRAIN * np.array([FLUID, GREY, WHITE])[np.digitize(template(2), [3800, 6300])]
UNWARPED = np.ones(GRID.shape)


def stretched(left, right):
    """Each hemisphere is this many times as wide in the scan as in MNI space."""
    grid = field_grid(4)
    x = grid_points(grid)[0]
    field = np.zeros((*grid.shape, 3), np.float32)
    field[..., 0] = x * (np.where(x < 0, left, right) - 1)
    return Transform(field, grid.affine)


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    root = tmp_path_factory.mktemp("derivatives")
    made = {
        "plain": (BRAIN, stretched(1, 1)),
        "narrowleft": (BRAIN, stretched(0.8, 1)),
        "007": (BRAIN, None),
        "nofront": (BRAIN & (Y < -10), stretched(1, 1)),
    }
    for subject, (mask, transform) in made.items():
        finish(ANATOMY, mask, transform, ScanFiles(root, subject, "1"), 2)
    return [ScanFiles(root, subject, "1") for subject in made]


@pytest.fixture(scope="module")
def measures(scans, harvard_oxford_65):
    return measure_scans(scans, harvard_oxford_65, threads=1)


@pytest.fixture(scope="module")
def volumes_of(harvard_oxford_65):
    volumetry = Volumetry(harvard_oxford_65)
    return lambda image: pd.Series(volumetry.volumes(image, UNWARPED), harvard_oxford_65.names)


def parcel(parcellation, name):
    return voxel_map(parcellation, parcellation.names.index(name))


def test_a_narrow_left_hemisphere_has_small_left_parcels(measures):
    volumes = measures.volumes.set_index(["subject", "session"])
    ratio = volumes.loc["narrowleft", "1"] / volumes.loc["plain", "1"]
    np.testing.assert_allclose(ratio[["Left Hippocampus", "Left Putamen"]], 0.8, rtol=1e-4)
    np.testing.assert_allclose(ratio[["Right Hippocampus", "Right Putamen"]], 1, rtol=1e-4)
    assert ratio["Insular Cortex"] == pytest.approx(0.9, abs=0.01)


def test_a_scan_without_a_transform_has_intensities_but_no_volumes(scans, measures):
    assert measures.volumes.iloc[:, 2:].isna().all(axis=1).tolist() == [False, False, True, False]
    for table in vars(measures).values():
        assert table["subject"].tolist() == [scan.subject for scan in scans]
    np.testing.assert_array_equal(*measures.intensities.iloc[[0, 2], 2:].to_numpy())


def test_intensity_is_the_mean_weighted_by_probability(scans, measures, harvard_oxford_65):
    scores = nib.load(scans[0].preprocessed).get_fdata()
    for name in ("Left Lateral Ventricle", "Right Pallidum", "Frontal Pole"):
        expected = np.average(scores, weights=parcel(harvard_oxford_65, name))
        assert measures.intensities.loc[0, name] == pytest.approx(expected, abs=1e-3)


def test_a_parcel_outside_the_mask_has_no_volume_and_no_coverage(measures):
    assert measures.volumes.loc[3, "Frontal Pole"] == 0
    coverage = measures.coverage
    assert coverage.loc[0, "non_empty_parcels"] == 65 > coverage.loc[3, "non_empty_parcels"]
    assert coverage.loc[3, "coverage of Frontal Pole"] == 0
    assert coverage.loc[3, "coverage of Occipital Pole"] > 0.95


def test_threads_change_nothing(scans, measures, harvard_oxford_65):
    for name, table in vars(measure_scans(scans, harvard_oxford_65, threads=3)).items():
        pd.testing.assert_frame_equal(table, getattr(measures, name), check_exact=True)


def test_no_scans_give_empty_tables_with_their_columns(harvard_oxford_65):
    volumes = measure_scans([], harvard_oxford_65, threads=1).volumes
    assert volumes.empty
    assert list(volumes) == ["subject", "session", *harvard_oxford_65.names]


def test_measuring_loads_neither_torch_nor_ants():
    code = "import sys, p2p_models.parcels.measures; print({'torch', 'ants'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_atrophy_that_the_warp_missed_is_taken_off(volumes_of, harvard_oxford_65):
    lost = (parcel(harvard_oxford_65, "Left Hippocampus") > 0.8) & (Y > -18) & (ANATOMY == GREY)
    change = volumes_of(np.where(lost, FLUID, ANATOMY)) - volumes_of(ANATOMY)
    assert lost.sum() > 50
    assert change["Left Hippocampus"] == pytest.approx(-lost.sum() * GRID.voxel_ml, rel=0.1)
    assert change["Right Hippocampus"] == 0


def test_ventricular_growth_that_the_warp_missed_is_added(volumes_of, harvard_oxford_65):
    ventricle = (parcel(harvard_oxford_65, "Left Lateral Ventricle") > 0.5) & (ANATOMY == FLUID)
    grown = binary_dilation(ventricle) & (ANATOMY == WHITE) & (X < -4)
    change = volumes_of(np.where(grown, FLUID, ANATOMY)) - volumes_of(ANATOMY)
    assert grown.sum() > 50
    assert change["Left Lateral Ventricle"] == pytest.approx(grown.sum() * GRID.voxel_ml, rel=0.25)
    assert change["Right Lateral Ventricle"] == pytest.approx(0, abs=0.01)


def test_a_label_measures_all_of_its_tissue_and_none_of_its_fluid():
    box = (X > -60) & (X < 0) & (abs(Y) < 20) & (abs(Z - 20) < 20)
    volumetry = Volumetry(Parcellation.from_maps(["Box", "Box CSF"], 2, [box, box]))
    tissue, fluid = volumetry.volumes(ANATOMY, UNWARPED) / GRID.voxel_ml
    assert tissue == pytest.approx((box & (ANATOMY > FLUID)).sum(), rel=1e-4)
    assert fluid >= (box & (ANATOMY == FLUID)).sum() > 400


@given(gain=st.floats(0.001, 10), offset=st.floats(-9000, 9000))
def test_volumes_do_not_depend_on_the_intensity_scale(volumes_of, gain, offset):
    rescaled = BRAIN * gain * (ANATOMY + round(offset) + 0.5)
    np.testing.assert_allclose(volumes_of(rescaled), volumes_of(ANATOMY), rtol=1e-4)


def test_inverted_contrast_gives_no_volumes(volumes_of):
    assert volumes_of(-ANATOMY).isna().all()


def test_fluid_is_known_by_name_or_by_darkness(harvard_oxford_65):
    tissue = parcel(harvard_oxford_65, "Left Putamen")
    names = {
        "Left-Inf-Lat-Vent": True,
        "3rd_Ventricle": True,
        "Left Ventral DC": False,
        "periventricular": False,
    }
    maps = [*[tissue] * len(names), parcel(harvard_oxford_65, "Left Lateral Ventricle")]
    parcellation = Parcellation.from_maps([*names, "Seitenventrikel"], 2, maps)
    assert Volumetry(parcellation).holds_fluid == [*names.values(), True]


@pytest.mark.slow
def test_volumes_follow_the_drawn_labels(test_data, tmp_path):
    benchmark = Path(__file__).parents[2] / "benchmarks" / "volumes.py"
    subprocess.run(
        [sys.executable, benchmark, test_data, "--json", tmp_path / "v.json"], check=True
    )
    results = json.loads((tmp_path / "v.json").read_text())
    for atlas in ("harvard-oxford", "harvard-oxford-65"):
        assert results[atlas]["hippocampus_correlation"] >= 0.85
        assert results[atlas]["ventricles_correlation"] >= 0.97
        assert results[atlas]["hippocampus_rescan_percent"] < 3
