"""Held-out risks, against a planted truth whose training summaries are overfitted."""

import numpy as np
import pandas as pd
import pytest

from p2p_models.analysis.prognosis import Prognosis
from p2p_models.analysis.risk_calibration import (
    PROBABILITY_COLUMNS,
    compare_predicted_with_observed,
    estimate_calibration_slopes,
)
from p2p_models.analysis.survival import fit_fold

TEST_COUNT = 2000
MEAN_MONTHS = 70


def simulate_subjects(count, effect, rng):
    severity = rng.normal(size=count)
    conversion = rng.exponential(MEAN_MONTHS * np.exp(-effect * severity))
    censoring = rng.uniform(12, 90, count)
    return pd.DataFrame(
        {
            "landmark": 0,
            "subject": np.arange(count),
            "months": np.minimum(conversion, censoring),
            "event": (conversion < censoring).astype(int),
            "severity": severity,
            "true_risk": -np.expm1(-36 / MEAN_MONTHS * np.exp(effect * severity)),
        }
    )


def fit_overfitted(training_count, validation_count, effect, seed, leak=2.0):
    """The summaries of the network's training subjects also encode their outcome."""
    rng = np.random.default_rng(seed)
    subjects = simulate_subjects(training_count + validation_count + TEST_COUNT, effect, rng)
    signal = subjects["severity"].to_numpy().copy()
    converts = (subjects["event"] == 1) & (subjects["months"] <= 36)
    signal[:training_count] += leak * converts[:training_count]
    summaries = signal[:, None] + rng.normal(0, 0.2, (len(subjects), 6))
    ids = subjects["subject"]
    return fit_fold(subjects, summaries, ids[-TEST_COUNT:], ids[:training_count] if leak else ())


def test_overfitted_summaries_give_the_true_risks_of_test_subjects():
    """Unshrunk, they are 0.12 too low on average, and the slope is 0.55."""
    folds = [fit_overfitted(1400, 400, 0.4, seed)[1].assign(fold=seed) for seed in range(4)]
    risks = pd.concat(folds, ignore_index=True).assign(model="sl")
    errors = risks["probability_36"] - risks["true_risk"]
    assert abs(errors.mean()) < 0.015
    assert errors.abs().mean() < 0.03
    assert estimate_calibration_slopes(risks)["mean"].item() == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("validation_count", [0, 5, 40])
def test_without_an_effect_risks_stay_near_the_cohort_s(validation_count):
    means, spreads = [], []
    for seed in range(10):
        risks = fit_overfitted(140, validation_count, effect=0, seed=seed)[1]
        assert risks["risk"].corr(risks["severity"]) > 0.9  # The ranking is kept.
        means.append(risks["probability_36"].mean())
        spreads.append(risks["probability_36"].std())
    assert np.mean(means) == pytest.approx(risks["true_risk"].mean(), abs=0.05)
    assert np.mean(spreads) < 0.05


def test_features_that_no_network_made_keep_their_effect():
    risks = fit_overfitted(350, 50, effect=1, seed=0, leak=0)[1]
    assert (risks["probability_36"] - risks["true_risk"]).abs().mean() < 0.04


@pytest.mark.parametrize("last_visit_month", [36, 72])
def test_a_risk_includes_the_whole_visit_at_its_horizon(last_visit_month):
    """Visits are yearly, and up to 2 months early or late."""
    rng = np.random.default_rng(0)
    subjects = simulate_subjects(3000, 0, rng)
    visit_months = 12 * np.ceil(rng.exponential(MEAN_MONTHS, len(subjects)) / 12)
    subjects = subjects.assign(
        months=np.minimum(visit_months, last_visit_month) + rng.uniform(-2, 2, len(subjects)),
        event=(visit_months <= last_visit_month).astype(int),
    )
    subjects["gap_months"] = 12 * subjects["event"]
    _, risks = fit_fold(subjects, subjects[["severity"]].to_numpy(), range(1500))
    table = compare_predicted_with_observed(risks.assign(model="sl")).query("group == 'all'")
    for horizon in (12, 24, 36):
        is_case = visit_months <= horizon
        (row,) = table[table["horizon"] == horizon].itertuples()
        assert row.observed == pytest.approx(is_case[:1500].mean())
        assert row.predicted == pytest.approx(is_case[1500:].mean(), abs=0.005)


def test_the_stored_model_gives_the_table_s_probabilities(tmp_path):
    subjects = simulate_subjects(200, 1, np.random.default_rng(0))
    prognosis, risks = fit_fold(subjects, subjects[["severity"]].to_numpy(), [0], range(1, 150))
    prognosis.save(tmp_path / "cox.json")
    curve = Prognosis.load(tmp_path / "cox.json").curve(risks["severity"], 0, [12, 36])
    assert 1 - curve.survival == pytest.approx(risks[["probability_12", "probability_36"]].iloc[0])


def test_the_calibration_tables_recover_a_planted_miscalibration():
    subjects = simulate_subjects(4000, 1, np.random.default_rng(0))
    risks = subjects.assign(
        model="sl",
        fold=subjects["subject"] % 2,
        risk=2 * subjects["severity"] + 5 * (subjects["subject"] % 2),
        **dict.fromkeys(PROBABILITY_COLUMNS.values(), subjects["true_risk"] / 2),
    )
    (slope,) = estimate_calibration_slopes(risks).itertuples()
    assert 0.44 < slope.ci_low < 0.5 < slope.ci_high < 0.56
    table = compare_predicted_with_observed(risks).query("horizon == 36")
    assert table["group"].tolist() == ["all", "low", "middle", "high"]
    assert table["observed"].to_numpy() == pytest.approx(2 * table["predicted"], abs=0.03)
    assert table["observed"].between(table["ci_low"], table["ci_high"], "neither").all()

    censored = risks.assign(months=risks["months"].clip(upper=20))
    censored["event"] *= censored["months"] < 20
    observed = compare_predicted_with_observed(censored).groupby("horizon")["observed"].count()
    assert observed.tolist() == [4, 4, 0, 0, 0]
