import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss

from p2p_models.analysis.calibration import calibration_tables
from p2p_models.analysis.platt import calibrate, fit_platt
from tests.analysis.planted import planted


def fit(labels, probabilities):
    return fit_platt(labels, probabilities, np.bincount(labels).tolist())


def test_a_planted_overconfidence_is_undone():
    rng = np.random.default_rng(0)
    true = rng.uniform(0.02, 0.98, 5000)
    given = expit(3 * logit(true) + 1.5)
    slope, intercept = fit(rng.binomial(1, true), given)
    assert calibrate(given, slope, intercept) == pytest.approx(true, abs=0.03)


def test_the_fit_agrees_with_scikit_learn_on_platts_targets():
    rows = planted(40, max_visits=1)
    targets = np.where(rows["label"], 21 / 22, 1 / 22)
    log_odds = np.tile(logit(rows["probability"]), 2)[:, None]
    theirs = LogisticRegression(alpha=1e-9, tol=1e-10)
    theirs.fit(log_odds, np.repeat([1, 0], 40), np.append(targets, 1 - targets))
    ours = fit(rows["label"].to_numpy(), rows["probability"].to_numpy())
    assert ours == pytest.approx((theirs.coef_.item(), theirs.intercept_.item()), abs=1e-4)


def test_perfect_separation_gives_no_certainty():
    labels = np.repeat([0, 1], 10)
    assert calibrate([0, 1], *fit(labels, labels.astype(float))) == pytest.approx([1 / 12, 11 / 12])


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 1), min_size=20, max_size=20))
def test_calibration_never_reverses_a_ranking_and_keeps_the_base_rate(probabilities):
    slope, intercept = fit(np.repeat([0, 1], 10), np.array(probabilities))
    assert slope >= 0
    assert calibrate(probabilities, slope, intercept).mean() == pytest.approx(0.5, abs=1e-4)


def test_scores_and_curves_agree_with_scikit_learn():
    rows = planted(100, folds=2, max_visits=1)
    parameters = pd.DataFrame(
        {"model": "sl", "fold": [1, 0], "slope": [2, 1], "intercept": [-1, 0]}
    ).assign(calibrated=[True, False])
    tables = calibration_tables(rows, parameters, 0)
    raw = rows["probability"]
    calibrated = raw.where(rows["fold"] == 0, expit(2 * logit(raw) - 1))
    for kind, probabilities in {"raw": raw, "calibrated": calibrated}.items():
        folds = rows.assign(probability=probabilities).groupby("fold")
        brier = [brier_score_loss(fold["label"], fold["probability"]) for _, fold in folds]
        score = tables["brier"].set_index("probabilities").loc[kind]
        assert score["mean"] == pytest.approx(np.mean(brier))
        assert score["ci_low"] < score["mean"] < score["ci_high"]
        assert score["base_rate_score"] == 0.25
        curve = tables["curves"][tables["curves"]["probabilities"] == kind]
        expected = calibration_curve(rows["label"], probabilities, n_bins=10, strategy="quantile")
        np.testing.assert_allclose(curve[["observed", "predicted"]].T, expected)


def test_another_dataset_of_one_person_is_scored_without_an_interval():
    rows = planted(1, dataset="away", max_visits=1)
    parameters = rows[["model", "fold"]].assign(slope=1.0, intercept=0.0, calibrated=False)
    tables = calibration_tables(rows, parameters, 0)
    assert tables["brier"]["mean"].to_numpy() == pytest.approx((rows["probability"] ** 2).mean())
    assert tables["brier"]["ci_low"].isna().all()
