import contextlib
import shutil
import subprocess
import sys

import pytest

from p2p_models.config.versions import VERSIONS
from p2p_models.errors import StudyError
from p2p_models.files import read_json, read_tsv, write_json
from p2p_models.plan import layout
from p2p_models.plan.products import bundle as bundle_plan
from p2p_models.prediction.bundle import Bundle
from p2p_models.prediction.card import model_card
from tests.plan.tables import plan_of
from tests.prediction import made_up


@pytest.fixture
def copy(bundle, tmp_path):
    return shutil.copytree(bundle, tmp_path / "copy")


def edit(folder, **changes):
    write_json(read_json(folder / "bundle.json") | changes, folder / "bundle.json")


def test_it_holds_no_id_path_checksum_or_pickle(bundle, experiment, study):
    qc = read_tsv(study / experiment.home.path(layout.QC))
    secrets = [*qc["subject"], *qc["checksum"], study.name, "derivatives", "encoders/"]
    files = [path for path in bundle.rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".safetensors", ".json", ".tsv", ".npz", ".md"}
    for path in files:
        content = path.read_bytes()
        # numpy stores text in UTF-32.
        found = [s for s in secrets for code in ("utf-8", "utf-32-le") if s.encode(code) in content]
        assert not found, path


def test_the_manifest_describes_the_training(copy):
    manifest = Bundle.open(copy).manifest
    assert (manifest.models, manifest.folds, manifest.cox_model) == (("sa", "sl", "pl"), 2, "sl")
    assert (manifest.people, manifest.ages) == ((6, 6), (70, 82))
    assert manifest.outcome == "progression from MCI to AD dementia within 36 months"
    assert manifest.preprocessing.resolution == 2
    card = (copy / "model_card.md").read_text(encoding="utf-8")
    assert "not for diagnosis" in card
    assert "| clinic | sl | 0.810 | 0.720 to 0.930 |" in card


def test_a_class_name_stays_text_in_the_card(predictor):
    manifest = predictor.manifest.model_copy(update={"classes": ("CN", "<img src=x>\n# [a](b)")})
    card = model_card(manifest, predictor.metrics, predictor.calibration, "")
    assert r"\<img src=x\> # \[a\](b)" in card
    assert "<img src=x>" not in card


def test_only_a_bundle_that_undoes_class_weights_claims_to_reflect_the_cohort(predictor):
    uncalibrated = predictor.calibration.assign(calibrated=False)
    claim = "reflects the training cohort"
    assert claim in model_card(predictor.manifest, predictor.metrics, uncalibrated, "")
    released = uncalibrated.drop(columns="prior_shift")
    assert claim not in model_card(predictor.manifest, predictor.metrics, released, "")


def test_a_conversion_bundle_says_whether_it_is_weighted_for_drop_out(predictor):
    current = predictor.calibration.assign(calibrated=True)
    for calibration, is_weighted in (current, True), (current.drop(columns="prior_shift"), False):
        card = model_card(predictor.manifest, predictor.metrics, calibration, "")
        assert ("weighted for drop-out" in card) == is_weighted
        assert ("overstates the probability of conversion" in card) != is_weighted


def test_the_card_says_what_could_not_be_scored_or_calibrated(predictor):
    metrics = predictor.metrics.assign(ci_low=float("nan"), ci_high=float("nan"))
    lines = predictor.calibration
    flat = lines["slope"].mask((lines["model"] == "pl") & (lines["fold"] == 1), 0)
    card = model_card(predictor.manifest, metrics, lines.assign(slope=flat), "")
    assert "| clinic | sl | 0.810 | not estimable |" in card
    assert "In 1 of 2 folds, pl was no better than chance" in card
    assert card.count("no better than chance") == 1


def test_only_the_scans_that_it_learnt_from_are_recognised(predictor, experiment, study):
    qc = read_tsv(study / experiment.home.path(layout.QC))
    known = qc["checksum"].map(predictor.was_trained_on)
    assert known.tolist() == [False] * made_up.N_CONTROLS + [True] * 2 * made_up.N_MCI


def test_the_scans_of_the_parent_experiment_count_as_trained_on(tmp_path):
    experiments = {"first": {}, "second": {"task": "smci_vs_pmci", "init_from": "first"}}
    datasets = {"a": {"format": "simulated", "people": 40, "folds": 2}}
    plans = plan_of(tmp_path, datasets=datasets, experiments=experiments).experiments
    job = bundle_plan.job(plans["second"])
    learnt = {subject for part in job["trained_on"] for subject in part["scans"]["subject"]}
    assert learnt == {s for plan in plans.values() for s in plan.labels["a"]["subject"]}
    assert job["about"]["simulated"]


def test_an_encoder_that_is_not_listed_goes_along_but_does_not_predict(experiment, study, tmp_path):
    with contextlib.chdir(study), pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(experiment), "parcel_models", ["pl"])
        manifest = Bundle.open(made_up.pack(experiment, tmp_path)).manifest
    assert (manifest.models, manifest.cox_model) == (("pl",), "pl")
    assert {path.name for path in (tmp_path / "models").iterdir()} == {"sa", "pl"}


def test_an_experiment_without_a_parcel_model_still_gets_its_folder(experiment, study, tmp_path):
    with contextlib.chdir(study), pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(experiment), "parcel_models", [])
        made_up.pack(experiment, tmp_path)
    with pytest.raises(StudyError, match="holds no model"):
        Bundle.open(tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 2, "unheard_of": 1}, "format 2, which is newer .* Upgrade"),
        ({"versions": {"register": VERSIONS["register"] + 1}}, "stages: register. Upgrade"),
        ({"atlas": "phantom"}, "trained on the phantom"),
        ({"folds": "many"}, "bundle.json is not valid"),
    ],
)
def test_a_bundle_that_this_release_cannot_use_is_refused(copy, changes, message):
    edit(copy, **changes)
    with pytest.raises(StudyError, match=message):
        Bundle.open(copy)


def test_a_copy_that_was_cut_short_is_refused(copy):
    weights = copy / "models/sl/fold-1/model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4])
    with pytest.raises(
        StudyError, match=r"models/sl/fold-1/model\.safetensors is missing or changed"
    ):
        Bundle.open(copy)
    with pytest.raises(StudyError, match="is not a bundle"):
        Bundle.open(copy / "models")


def test_scans_are_taken_to_be_what_the_training_scans_were(copy):
    assert (Bundle.open(copy).input(None), Bundle.open(copy).input("raw")) == ("mni", "raw")
    edit(copy, simulated=True, jacobian=True)
    assert Bundle.open(copy).input(None) == "raw"
    with pytest.raises(StudyError, match="already in MNI space has none"):
        Bundle.open(copy).input("mni")


def test_packing_loads_no_torch():
    code = "import sys, p2p_models.prediction.pack; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
