import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

from p2p_models.config.load import load_study
from p2p_models.config.phantom import PhantomDataset
from p2p_models.derivatives import ScanFiles
from p2p_models.errors import StudyError
from p2p_models.files import read_tsv
from p2p_models.imaging.qc import check_qc, qc_table
from p2p_models.parcels.membership import build_parcellation
from p2p_models.parcels.phantom import NAMES, SOLIDS
from p2p_models.plan.study import Plan
from p2p_models.simulate.phantom import draw_parcels, write_phantom
from p2p_models.simulate.phantom_samples import CHANGES, draw_changes, list_samples, truth_table
from tests.parcels.maps import voxel_map

PHANTOM = {"format": "phantom", "samples": 40, "folds": 2}
UNCHANGED = np.zeros((16, len(CHANGES)))


def changed(kind, parcels):
    magnitudes = UNCHANGED.copy()
    magnitudes[parcels, CHANGES.index(kind)] = 1
    return draw_parcels(magnitudes, np.random.default_rng(0))


@pytest.fixture(scope="module")
def nominal():
    return draw_parcels(UNCHANGED, None)


def write(root, samples, threads=1):
    settings = PhantomDataset(format="phantom", samples=samples)
    write_phantom(settings, 0, "p", root, root / "truth.tsv", threads)
    return [ScanFiles(root, *row) for row in list_samples(samples, "p").iloc[:, :2].to_numpy()]


def test_the_atlas_is_the_16_parcels_of_the_volume(nominal):
    atlas = build_parcellation("phantom", None, resolution=1)
    assert atlas.membership.shape == (1728, 16)
    maps = sum(voxel_map(atlas, parcel) for parcel in range(16))
    assert maps.shape == (96, 96, 96)
    assert (maps == (nominal > 0)).all()


def test_the_parcels_stay_apart_at_their_largest():
    assert ndimage.label(changed("expansion", np.s_[:]) > 0, np.ones((3, 3, 3)))[1] == 16


@pytest.mark.parametrize("parcel", [0, 1, 2])
def test_each_change_does_what_its_name_says_to_its_parcel_alone(nominal, parcel):
    box, inside = SOLIDS[parcel].offsets(1.25)[0], SOLIDS[parcel].mask() > 0
    volumes = {kind: changed(kind, parcel) for kind in CHANGES}
    size = {kind: np.count_nonzero(v[box]) / inside.sum() for kind, v in volumes.items()}
    assert size["contraction"] == pytest.approx(0.7**3, abs=0.06)
    assert size["expansion"] == pytest.approx(1.25**3, abs=0.3)
    np.testing.assert_allclose(volumes["intensity"][inside], nominal[inside] / 2)
    assert (volumes["texture"] - nominal)[inside].std() > nominal[inside].std()
    assert volumes["contrast"][inside].std() < 1e-6 < nominal[inside].std()
    for volume in volumes.values():
        volume[box] = nominal[box]
        assert (volume == nominal).all()


def test_atr_has_two_to_four_strong_parcels_and_cn_at_most_a_weak_one():
    samples, rng = list_samples(1000, "p"), np.random.default_rng(0)
    truth = truth_table(samples, np.stack([draw_changes(rng, d) for d in samples["diagnosis"]]))
    atr, cn = (rows for _, rows in truth.groupby("diagnosis"))
    assert atr["subject"].nunique() == 500
    assert set(atr["subject"].value_counts()) == {2, 3, 4}
    assert set(atr["parcel"]) == set(NAMES)
    assert (atr["severity"] >= 0.5).all()
    assert (atr[list(CHANGES)] > 0).mean().between(0.2, 0.45).all()
    assert cn["subject"].is_unique
    assert 25 < len(cn) < 75
    assert (cn["severity"] == 0).all()
    assert cn[["intensity", "texture"]].sum(axis=1).between(0.02, 0.1).all()


def test_the_truth_names_the_parcels_that_differ_in_the_written_volumes(tmp_path, nominal):
    scans = write(tmp_path, 6)
    truth = read_tsv(tmp_path / "truth.tsv").query("severity > 0")
    for scan in scans:
        volume = nib.load(scan.preprocessed).get_fdata()
        differing = set()
        for name, solid in zip(NAMES, SOLIDS, strict=True):
            box = solid.offsets(1.25)[0]
            ours, theirs = volume[box].ravel(), nominal[box].ravel()
            gain = ours @ theirs / (theirs @ theirs)
            if (ours - gain * theirs).std() > 0.043 or gain < 0.78:
                differing.add(name)
        assert differing == set(truth.loc[truth["subject"] == scan.subject, "parcel"])
    qc = qc_table(scans, [], [])
    check_qc(qc, "p", max_failed=0)
    assert (qc["status"] == "pass").all()


def test_a_smaller_phantom_is_the_start_of_a_larger_and_leaves_none_of_it_behind(tmp_path):
    before = [scan.preprocessed.read_bytes() for scan in write(tmp_path, 4, threads=2)]
    assert [scan.preprocessed.read_bytes() for scan in write(tmp_path, 2)] == before[:2]
    assert len(list(tmp_path.glob("sub-*"))) == 2


def test_a_phantom_is_its_own_atlas_and_can_have_the_papers_size(tmp_path):
    datasets = {"p": PHANTOM | {"samples": 10_000}}
    experiments = {"e": {"task": "atr_vs_cn", "analyses": ["explain"]}}
    plan = Plan(load_study({"output": tmp_path, "datasets": datasets, "experiments": experiments}))
    assert plan.atlas.key == plan.experiments["e"].atlas.key == "phantom"
    assert plan.experiments["e"].labels["p"]["label"].value_counts().tolist() == [5000, 5000]
    assert plan.datasets["p"].to_preprocess == []


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"datasets": {"p": PHANTOM, "b": {"format": "simulated"}}}, "'p' is a phantom and 'b'"),
        ({"datasets": {"p": PHANTOM}, "atlas": "harvard-oxford"}, "its own atlas"),
        ({"datasets": {"p": PHANTOM}, "experiments": {"e": {"atlas": "harvard-oxford"}}}, "own"),
        ({"datasets": {"b": {"format": "simulated"}}, "atlas": "phantom"}, "fits only"),
    ],
)
def test_phantoms_and_brains_do_not_mix(study, message):
    with pytest.raises(StudyError, match=message):
        load_study(study)
