from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit, logit

from p2p_models.derivatives import ScanFiles
from p2p_models.errors import ScanError
from p2p_models.explain.reference import compute_reference
from p2p_models.explain.saliency import explain_visits
from p2p_models.plan.products import explain
from p2p_models.prediction.person import Person
from p2p_models.prediction.preprocess import scan_files
from p2p_models.training.networks import load_stage_b
from p2p_models.training.predict import predict
from p2p_models.training.summaries import summarise
from tests.prediction import made_up


@pytest.fixture(scope="module")
def rows(experiment):
    """A person with each label."""
    return experiment.labels["clinic"].head(4)


@pytest.fixture(scope="module")
def histories(predictor, experiment, study, rows):
    derivatives = study / experiment.home.derivatives
    return {
        subject: (
            [predictor.embed_preprocessed(ScanFiles(derivatives, subject, s)) for s in own.session],
            own["age"].tolist(),
        )
        for subject, own in rows.groupby("subject")
    }


@pytest.fixture(scope="module")
def predictions(predictor, histories):
    return [predictor.predict(*history) for history in histories.values()]


def own_files(experiment, study, model, fold):
    cache = experiment.embeddings(fold, "clinic", model)
    return study / experiment.model_folder(model, fold), study / cache


@pytest.mark.parametrize("model", ["sa", "sl", "pl"])
def test_the_bundle_predicts_what_its_experiment_does(experiment, study, rows, predictions, model):
    calibrated, votes = [], 0
    folds = pd.concat(prediction.folds for prediction in predictions)
    for fold, (slope, intercept) in made_up.LINES.items():
        folder, cache = own_files(experiment, study, model, fold)
        theirs = predict(model, folder, rows, cache, None, None)
        ours = folds[(folds["model"] == model) & (folds["fold"] == fold)]
        assert theirs["probability"].std() > 1e-3
        log_odds = logit(theirs["probability"]) + made_up.PRIOR_SHIFT
        np.testing.assert_allclose(ours["uncalibrated"], expit(log_odds), atol=1e-6)
        calibrated.append(expit(slope * log_odds + intercept))
        votes += theirs["probability"] >= theirs["threshold"]
    table = pd.concat(p.probabilities for p in predictions).query("model == @model")
    for name, statistic in ("", np.mean), ("_min", np.min), ("_max", np.max):
        expected = statistic(calibrated, axis=0)
        np.testing.assert_allclose(table[f"probability{name}"], expected, atol=1e-5)
    assert table["folds_positive"].tolist() == votes.tolist()


def test_a_later_visit_changes_nothing_of_an_earlier_one(predictor, histories, predictions):
    scans, ages = next(iter(histories.values()))
    alone = predictor.predict(scans[:1], ages[:1])
    for name in ("probabilities", "parcels"):
        first = getattr(predictions[0], name).query("visit == 1").reset_index(drop=True)
        pd.testing.assert_frame_equal(getattr(alone, name), first, atol=1e-4)
    assert set(alone.survival["landmark"]) == {0}


def test_survival_is_the_mean_of_the_folds_while_all_have_follow_up(
    experiment, study, rows, predictions
):
    curves = []
    for fold in experiment.folds:
        folder, cache = own_files(experiment, study, "sl", fold)
        summary = summarise("sl", folder, rows, rows[1:2], cache, None, None)[0]
        hazard = np.exp(summary @ made_up.prognosis(fold).landmarks[12].weights)
        curves.append(np.array([1, 0.9**2, 0.7**2]) ** hazard)
    survival = predictions[0].survival.set_index("months")
    assert (survival.index.max(), set(survival["landmark"])) == (30, {12})
    np.testing.assert_allclose(survival["survival"][[5, 6, 29]], np.mean(curves, axis=0), atol=1e-5)


def test_saliency_is_the_experiments_as_a_mean_over_folds(
    experiment, study, histories, predictions
):
    references = [
        compute_reference(fold["controls"], study / fold["cache"])
        for fold in explain.job(experiment)["folds"]
    ]
    for (scans, ages), prediction in zip(histories.values(), predictions, strict=True):
        by_fold = [
            explain_visits(
                load_stage_b(study / experiment.model_folder("sl", fold)),
                torch.tensor(np.stack([scan.z[fold] for scan in scans])),
                torch.tensor(ages, dtype=torch.float32),
                references[fold],
            )[-1]
            for fold in experiment.folds
        ]
        latest = prediction.parcels.query("visit == 2")
        assert latest["parcel"].tolist() == list(made_up.PARCELS)
        np.testing.assert_allclose(latest["saliency"], np.mean(by_fold, axis=0), atol=1e-5)


def test_an_image_file_is_preprocessed_recognised_and_flagged(predictor, tmp_path):
    scans = [predictor.embed(made_up.write_brain(tmp_path / f"{n}.nii.gz", n)) for n in (0, 1)]
    table = predictor.predict(scans, ages=[82, 82.2]).probabilities.query("model == 'sl'")
    assert table["trained_on"].tolist() == [True, False]
    assert table["outside_ages"].tolist() == [False, True]


def test_a_scan_that_fails_qc_is_not_embedded(predictor, tmp_path):
    (tmp_path / "scan.nii").write_text("no image")
    with pytest.raises(ScanError, match=r"scan\.nii fails QC"):
        predictor.embed(tmp_path / "scan.nii")


def test_a_history_that_makes_no_sense_is_refused(predictor, histories):
    scans, ages = next(iter(histories.values()))
    for history, years, message in [
        (scans, ages[::-1], "in order of time"),
        (scans, ages[:1], "an age for each"),
        (scans, [70, np.nan], "an age for each"),
        ([], [], "at least one scan"),
        ([scans[0], replace(scans[1], bundle="another")], ages, "another bundle"),
    ]:
        with pytest.raises(ValueError, match=message):
            predictor.predict(history, years)
    for months in [0], [0, np.nan]:
        with pytest.raises(ValueError, match="a time for each scan"):
            predictor.predict(scans, ages, months)


def test_scans_with_capped_ages_and_no_time_are_predicted_with_a_note(
    predictor, experiment, study, rows, tmp_path
):
    scans = rows[rows["subject"] == rows["subject"].iloc[0]].assign(
        age=89.0, years=np.nan, status="pass", diagnosis="MCI", checksum=None, copy=False
    )
    root = scan_files(tmp_path, "", "").root
    root.parent.mkdir(parents=True)
    root.symlink_to(study / experiment.home.derivatives)
    person = Person.predict(predictor, scans, tmp_path)
    assert person.prediction.probabilities["visit"].nunique() == len(scans) > 1
    assert person.scans["notes"].str.contains("time unknown").all()
