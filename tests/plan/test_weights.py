"""Censoring weights and class priors, from the plan through training to the predictions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from p2p_models.analysis.calibration import calibration_tables
from p2p_models.files import write_tsv
from p2p_models.training.baselines import fit_baseline
from p2p_models.training.calibration import fit_calibration
from p2p_models.training.scoring import predict_folds
from tests.cohorts.courses import rows_of
from tests.plan.tables import plan_of, table_dataset
from tests.training import toy

CONVERSION = {"task": "smci_vs_pmci"}


def plan_experiment(directory, courses, **entry):
    """`courses` is a list, in the notation of `tests.cohorts.courses`."""
    rows = rows_of({f"{index:03}": course for index, course in enumerate(courses)})
    rows["path"] = rows["path"].str.replace("/", "_")
    for path in rows["path"].dropna():
        if not (directory / path).exists():
            (directory / path).write_text(path)
    rows.to_csv(directory / "scans.csv", index=False)
    datasets = {"a": table_dataset(directory)}
    return plan_of(directory, datasets=datasets, experiments={"e": entry}).experiments["e"]


def train_and_predict(experiment, leak=0.0, **overrides):
    """Fit `sl` and the baselines on noise, in the working directory.

    `leak` plants the label in the training subjects' embeddings, as an overfitted encoder does.
    """
    files, scans = experiment.predict_files("a"), experiment.tasks["a"].eligible["rows"]
    keys = scans[["subject", "session"]]
    noise = keys.assign(a=np.random.default_rng(0).normal(20, 1, len(keys)))
    write_tsv(keys.assign(status="pass"), files["qc"])
    for name in ("volumes", "intensities"):
        write_tsv(noise.assign(b=1.0), files[name])
    for fit in experiment.baselines["fits"]:
        measures = [noise.assign(b=1.0)] * 2
        fit_baseline(fit["model"], fit["rows"], *measures, experiment.settings.recipe, fit["out"])
    for fold in experiment.folds:
        positives = experiment.rows(fold).query("role == 'train' and label == 1")["subject"]
        leaked = scans.assign(label=scans["subject"].isin(positives).astype(int))
        cache = toy.write_cache(leaked, Path(experiment.embeddings(fold, "a")), drift=leak)
        rows, directory = (
            experiment.stage_b("sl", fold)["rows"],
            experiment.model_folder("sl", fold),
        )
        toy.train_b("sl", rows, cache, directory, epochs=10, lr=0.03, batch_size=32, **overrides)
    return predict_folds(experiment.predict("a"), files)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_probabilities_are_calibrated_in_the_large_on_an_80_20_cohort(tmp_path, recipe):
    courses = ["CN*@0"] * 160 + ["AD*@0"] * 40
    entry = {"models": ["sl"], "recipe": recipe, "allow_tight_warp": True}
    experiment = plan_experiment(tmp_path, courses, **entry)
    predictions = train_and_predict(experiment, weight_classes=recipe == "fast")
    means = predictions.groupby("model")["probability"].mean().to_dict()
    models = ["sl", "schedule", "regional", "metadata"]
    assert means == pytest.approx(dict.fromkeys(models, 0.2), abs=0.04)
    assert "weight" not in predictions
    # The default threshold moves with the probabilities, so no decision changes.
    expected_threshold = 0.2 if recipe == "fast" else 0.5
    assert predictions["threshold"].to_numpy() == pytest.approx(expected_threshold, abs=0.02)
    parameters = fit_calibration(
        experiment.predict("a", "validation"), experiment.predict_files("a")
    )
    assert not parameters["calibrated"].any()
    expected_shift = np.log(expected_threshold / (1 - expected_threshold))
    assert parameters["prior_shift"].to_numpy() == pytest.approx(expected_shift, abs=0.1)


@pytest.mark.parametrize("weight_classes", [True, False])
def test_models_learn_the_conversion_rate_before_drop_out(tmp_path, weight_classes):
    # A quarter convert. Two thirds of the others leave, so half of the labelled scans are pMCI.
    courses = ["MCI*@0 AD@365", "MCI*@0 MCI@365 MCI@1096", *["MCI*@0 MCI@365"] * 2] * 60
    experiment = plan_experiment(tmp_path, courses, models=["sl"], **CONVERSION)
    predictions = train_and_predict(experiment, weight_classes=weight_classes)
    assert predictions["label"].mean() == 0.5
    assert np.average(predictions["label"], weights=predictions["weight"]) == pytest.approx(0.25)
    assert predictions.groupby("model")["probability"].mean().to_numpy() == pytest.approx(
        0.25, abs=0.05
    )


def test_an_unlabelled_scan_stays_in_the_history_and_gets_no_prediction(tmp_path):
    converter = "MCI*@0 MCI*@183 MCI*@365 MCI@1096 AD@1461"  # Day 183's horizon is in the gap.
    courses = [converter, "MCI*@0 MCI*@183 MCI*@365 MCI@1461"] * 6
    experiment = plan_experiment(tmp_path, courses, models=["sl"], **CONVERSION)
    assert experiment.label_table["labels"].query("subject == '000'")["label"].tolist() == [0, 1]
    predictions = train_and_predict(experiment)
    assert predictions.groupby("session")["n_visits"].unique().map(list).to_dict() == {
        "0": [1],
        "183": [2],
        "365": [3],
    }
    assert (predictions.query("session == '183'")["label"] == 0).all()


def test_training_weights_ignore_the_outcomes_of_test_subjects(tmp_path):
    courses = ["MCI*@0 AD@365", "MCI*@0 MCI@365 MCI@1096", "MCI*@0 MCI@365"] * 8
    before = plan_experiment(tmp_path, courses, **CONVERSION)
    test_subjects = before.home.folds.query("fold == 0 and role == 'test'")["subject"].astype(int)
    courses[next(index for index in test_subjects if index % 3 == 2)] = "MCI*@0"
    after = plan_experiment(tmp_path, courses, **CONVERSION)
    assert not before.labels["a"].equals(after.labels["a"])
    pd.testing.assert_frame_equal(*(e.rows(0).query("role != 'test'") for e in (before, after)))


def test_the_papers_rule_trains_other_networks_only_if_a_label_differs(tmp_path):
    def get_digests(courses):
        return {
            plan_experiment(tmp_path, courses, changed_diagnosis=rule).backbones["sa"].digest
            for rule in ("exclude", "keep")
        }

    courses = ["CN*@0 CN*@365", "AD*@0"] * 4
    assert len(get_digests(courses)) == 1
    assert len(get_digests([*courses, "CN*@0 MCI*@365"])) == 2


def test_listing_metadata_does_not_score_it_twice(tmp_path):
    experiment = plan_experiment(tmp_path, ["CN*@0", "AD*@0"] * 4, models=["metadata"])
    assert sorted(experiment.models) == ["metadata", "regional", "schedule"]


def test_an_overconfident_stage_b_is_shrunk_with_few_validation_subjects(tmp_path):
    experiment = plan_experiment(tmp_path, ["CN*@0", "AD*@0"] * 70, models=["sl"])
    predictions = train_and_predict(experiment, leak=8).query("model == 'sl'")
    job, files = experiment.predict("a", "validation"), experiment.predict_files("a")
    parameters = fit_calibration(job, files)
    assert not parameters["calibrated"].any()
    brier = calibration_tables(predictions, parameters, 0)["brier"].set_index("probabilities")
    # Test subjects' embeddings are noise, so the best possible score is 0.25.
    assert brier.loc["raw", "mean"] > 0.35
    assert brier.loc["calibrated", "mean"] < 0.28
