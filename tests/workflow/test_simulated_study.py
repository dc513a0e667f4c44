"""The whole chain on a small simulated cohort, checked against what it wrote on the way."""

import shutil
from copy import deepcopy

import pytest
from sklearn.metrics import roc_auc_score

from tests.workflow.running import StudyFolder

BRIEF = {"size": "tiny", "stage_a": {"epochs": 1}, "stage_b": {"epochs": 1}}
DIAGNOSIS = {
    "dataset": "home",
    "models": ["sa", "pl"],
    "test_on": ["away"],
    "analyses": ["explain", "confounds", "robustness"],
    "robustness": {"scans": 4},
}
CONVERSION = {
    "dataset": "home",
    "task": "smci_vs_pmci",
    "init_from": "diagnosis",
    "analyses": ["survival", "horizons"],
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    cohort = {"format": "simulated", "max_visits": 2}
    settings = {
        "output": "our résults; it's",
        "datasets": {
            "home": cohort | {"people": 28, "folds": 2},
            "away": cohort | {"people": 4, "groups": {"CN": 1, "AD": 1}},
        },
        "preprocessing": {"resolution": 2},
        "atlas": "harvard-oxford-65",
        "experiments": {"diagnosis": BRIEF | DIAGNOSIS, "conversion": BRIEF | CONVERSION},
    }
    study = StudyFolder(tmp_path_factory.mktemp("study"), settings)
    study.run()
    return study


@pytest.mark.parametrize(("name", "model"), [("diagnosis", "pl"), ("conversion", "sl")])
def test_each_labelled_scan_is_predicted_once_by_the_fold_that_held_it_out(study, name, model):
    labels = study.table(f"experiments/{name}/labels.tsv")
    predictions = study.table(f"experiments/{name}/predictions.tsv").query("dataset == 'home'")
    assert set(predictions["model"]) == {"sa", model, "schedule", "regional", "metadata"}
    keys = ["subject", "session", "label", "fold"]
    for _, rows in predictions.groupby("model"):
        assert sorted(rows[keys].values.tolist()) == sorted(labels[keys].values.tolist())
    roles = labels.merge(study.table("datasets/home/folds.tsv"), on=["subject", "fold"])["role"]
    assert set(roles) == {"test"}


def test_metrics_follow_from_the_predictions(study):
    predictions = study.table("experiments/diagnosis/predictions.tsv").query("model == 'pl'")
    metrics = study.table("experiments/diagnosis/metrics.tsv").query("model == 'pl'")
    auc = metrics.query("metric == 'auc'").set_index(["dataset", "aggregation"])["mean"]
    home = predictions.query("dataset == 'home'").groupby("fold")
    by_fold = [roc_auc_score(rows["label"], rows["probability"]) for _, rows in home]
    assert auc["home", "folds"] == pytest.approx(sum(by_fold) / 2)
    away = predictions.query("dataset == 'away'").groupby(["subject", "session"])
    mean = away[["label", "probability"]].mean()
    assert auc["away", "ensemble"] == pytest.approx(roc_auc_score(*mean.T.values))


def test_the_report_says_that_the_data_are_simulated(study):
    page = (study.output / "report.html").read_text(encoding="utf-8")
    assert "nothing about accuracy on patients" in page
    assert "conversion" in page


def test_every_analysis_survives_so_few_people_and_reaches_the_report(study):
    page = (study.output / "report.html").read_text(encoding="utf-8")
    for title in ("Explanations", "Confounds", "Robustness", "Survival", "Horizons", "Calibration"):
        assert f"<h2>{title}</h2>" in page
    assert "not estimable" in page
    saliency = study.table("experiments/diagnosis/explain/saliency.tsv")
    assert "Left Hippocampus" in set(saliency["parcel"])


def test_a_second_run_does_nothing_and_nothing_of_the_demo_ran(study):
    assert "Nothing to be done" in study.run().text
    assert {folder.name for folder in (study.output / "datasets").iterdir()} == {"home", "away"}


def test_a_run_that_fails_leaves_no_outdated_report(study, tmp_path):
    copy = StudyFolder(tmp_path, deepcopy(study.settings))
    shutil.copytree(study.output, copy.output, symlinks=True)
    copy.settings["experiments"]["conversion"]["stage_b"] = {"lr": 1e30}
    run = copy.run(check=False, cores=1)
    assert "is not finite" in run.text
    assert "Traceback" not in run.text
    assert not (copy.output / "report.html").exists()


def test_a_mistake_gets_one_message_and_no_traceback(tmp_path):
    run = StudyFolder(tmp_path, {"datasets": {"a": {"format": "tabel"}}}).run(check=False)
    assert run.code == 1
    assert "Did you mean 'table'?" in run.text
    assert "Traceback" not in run.text
    assert not (tmp_path / "results").exists()
