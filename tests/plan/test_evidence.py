"""The analyses' plans and scripts together, on one fold of untrained networks."""

from contextlib import chdir, nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pytest
import torch

from benchmarks.analyses import HOME, first_fold, prepare, rule_of, run_script
from p2p_models.analysis.platt import calibrate
from p2p_models.analysis.prognosis import Prognosis
from p2p_models.errors import StudyError
from p2p_models.files import read_tsv
from p2p_models.plan.follow_up import follow_up, held_out
from p2p_models.plan.study import product_plan
from p2p_models.training.networks import load_stage_b
from p2p_models.training.scoring import predict_folds
from p2p_models.training.stacked import stacked_embeddings


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    output = tmp_path_factory.mktemp("study")
    with chdir(output), patch("p2p_models.jobs.running", lambda *_: nullcontext()):
        experiment = first_fold(output, 1700, "tiny", horizon_months=36)
        prepare(experiment)
        yield experiment


def made(name, experiment):
    run_script(*rule_of(name, experiment))
    return Path("experiments", experiment.name, name)


@pytest.fixture(scope="module")
def survival(experiment):
    # In float32, as is the network that a risk is checked against.
    with patch("p2p_models.nn.precision.has_bfloat16", return_value=False):
        return made("survival", experiment)


def test_calibration_is_fitted_on_the_validation_people(experiment):
    parameters = read_tsv(made("calibration", experiment) / "parameters.tsv")
    assert parameters["model"].tolist() == list(experiment.models)
    assert parameters["calibrated"].all()
    job, files = experiment.predict(HOME, role="validation"), experiment.predict_files(HOME)
    rows = predict_folds(job, files).merge(parameters)
    assert not rows["subject"].isin(held_out(experiment, 0)).any()
    rows["calibrated"] = calibrate(rows["probability"], rows["slope"], rows["intercept"])
    # A logistic regression gives the rows that it was fitted on the weighted mean of their targets.
    people = rows.groupby("label")["subject"].nunique()
    targets = rows["label"].map({0: 1 / (people[0] + 2), 1: (people[1] + 1) / (people[1] + 2)})
    errors = (rows["calibrated"] - targets) * rows["weight"]
    assert rows["weight"].max() > 1
    assert errors.groupby(rows["model"]).mean().to_numpy() == pytest.approx(0, abs=1e-7)


def test_survival_and_horizons_keep_the_test_people_whose_scans_have_no_label(experiment, survival):
    tested, labelled = set(held_out(experiment, 0)), set(experiment.labels[HOME]["subject"])
    for folder in (survival, made("horizons", experiment)):
        scored = set(read_tsv(folder / "risks.tsv")["subject"])
        assert scored <= tested
        assert scored - labelled


def test_a_network_s_cox_model_is_calibrated_on_its_validation_subjects(experiment):
    fits = {fit["model"]: fit for fit in product_plan("survival").job(experiment)["fits"]}
    roles = experiment.home.folds.query("fold == 0").set_index("subject")["role"]
    unseen = roles.drop([*fits["sl"]["trained_on"], *fits["sl"]["tested"]])
    assert unseen.equals(roles[roles == "validation"])
    assert fits["regional"]["trained_on"] == []


def test_a_risk_comes_from_the_scans_up_to_its_landmark_and_the_stored_model(experiment, survival):
    risks = read_tsv(survival / "risks.tsv").query("model == 'sl' and landmark == 12")
    prognosis = Prognosis.load(survival / "cox/sl/fold-0.json")
    network, scans = load_stage_b(experiment.model_folder("sl", 0)), follow_up(experiment)["scans"]
    for person in risks.head(10).itertuples():
        history = scans[(scans["subject"] == person.subject) & (scans["months"] <= 14)]
        z = stacked_embeddings(history, Path(experiment.embeddings(0, HOME, "sl")))
        z = torch.from_numpy(z).view(len(history), 69, -1)
        with torch.no_grad():
            ages = torch.tensor(history["age"].tolist())
            (summary,) = network.summarise(z, ages, torch.tensor([len(history)])).numpy()
        assert prognosis.landmarks[12].risk(summary) == pytest.approx(person.risk, abs=1e-3)


@pytest.mark.parametrize("name", ["survival", "horizons"])
def test_an_analysis_of_conversion_refuses_another_task(experiment, name):
    other = replace(experiment.settings, task="ad_vs_cn")
    with patch.object(experiment, "settings", other), pytest.raises(StudyError, match="smci_vs"):
        product_plan(name).check(experiment)


def test_survival_needs_a_model_of_histories(tmp_path):
    with pytest.raises(StudyError, match="Add `sl`"):
        first_fold(tmp_path, 100, "tiny", models=["sa"], analyses=["survival"])
