import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lifelines.datasets import load_rossi
from lifelines.utils import concordance_index

from p2p_models.analysis.concordance import c_index, dynamic_auc
from tests.analysis.followed import followed, one_fold
from tests.analysis.plain_survival import compute_uno_auc

# What R's coxph gives for the Rossi data: these coefficients, and a C of 0.64 (se 0.027).
ROSSI = {"fin": -0.37942, "age": -0.05744, "race": 0.31390, "wexp": -0.14980}
ROSSI |= {"mar": -0.43370, "paro": -0.08487, "prio": 0.09150}


def test_the_c_index_of_the_rossi_data_is_the_published_one():
    rossi = load_rossi()
    risk = rossi[list(ROSSI)] @ pd.Series(ROSSI)
    score = c_index(*one_fold(rossi["week"], rossi["arrest"], risk))
    assert score["mean"] == pytest.approx(0.640, abs=5e-4)
    assert score["ci_high"] - score["ci_low"] == pytest.approx(2 * 1.96 * 0.027, rel=0.15)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_the_c_index_agrees_with_lifelines_under_ties_and_resampling(seed):
    rng = np.random.default_rng(seed)
    rows, weights = one_fold(*rng.integers([1, 0, 0], [9, 2, 4], (60, 3)).T)
    drawn = rows.loc[rows.index.repeat(weights[1])]
    for sample, column in ((rows, 0), (drawn, 1)):
        expected = concordance_index(sample["months"], -sample["risk"], sample["event"])
        alone = weights[[column]].set_axis([0], axis=1)
        assert c_index(rows, alone)["mean"] == pytest.approx(expected)


def test_a_risk_that_orders_events_perfectly_has_a_c_index_of_one():
    months = np.arange(1.0, 21)
    assert c_index(*one_fold(months, months % 2, -months))["mean"] == 1


@pytest.mark.parametrize("horizon", [12, 36])
def test_the_auc_agrees_with_a_plain_implementation(horizon):
    scans, times = followed(300)
    clear = (times["months"] - horizon).abs() > 3
    risk = scans.groupby("subject")["severity"].first().to_numpy()[clear]
    times = times[clear].reset_index()
    expected = compute_uno_auc(times["months"], times["event"], risk, horizon)
    score = dynamic_auc(*one_fold(times["months"], times["event"], risk), horizon)
    assert score["mean"] == pytest.approx(expected)
    assert score["ci_low"] < expected < score["ci_high"]


def test_the_auc_of_visits_on_a_schedule_worked_by_hand():
    # A case at 6, two who leave at 6, a case a week past 12, and a control last seen at 12.
    # Half of those exposed leave at 6, so the later case counts twice. Only the first beats
    # the control.
    people = [(6, 1, 3.0), (6, 0, 9.0), (6, 0, 9.0), (12.2, 1, 1.0), (12.2, 0, 2.0)] * 5
    score = dynamic_auc(*one_fold(*np.transpose(people)), 12)
    assert (score["mean"], score["cases"], score["controls"]) == (pytest.approx(1 / 3), 10, 5)


def test_the_auc_has_a_visit_window_and_excludes_unknown_outcomes():
    subjects = [
        (14.0, 1, 2.0, 8, 50),  # A case at a late visit.
        (10.0, 0, 1.0, 0, 50),  # A control at an early visit.
        (90.0, 1, 9.0, 84, 50),  # Last free of dementia at month 6.
        (6.0, 1, 0.0, 6, 2),  # The data end at month 8.
    ] * 5
    months, event, risk, gap_months, remaining_months = np.transpose(subjects)
    rows, weights = one_fold(months, event, risk)
    rows = rows.assign(gap_months=gap_months, remaining_months=remaining_months)
    score = dynamic_auc(rows, weights, 12)
    assert (score["mean"], score["cases"], score["controls"]) == (1, 5, 5)


def test_people_are_paired_within_their_fold_and_a_fold_without_events_is_left_out():
    months = np.tile(np.arange(1.0, 11), 3)
    fold = np.repeat([0, 1, 2], 10)
    rows, weights = one_fold(months, (fold < 2).astype(int), 100 * fold - months)
    score = c_index(rows.assign(fold=fold), weights)
    assert (score["mean"], score["folds"]) == (1, 2)


def test_too_few_events_are_not_estimable():
    months = np.arange(1.0, 21)
    rows, weights = one_fold(months, (months < 5).astype(int), -months)
    assert np.isnan([c_index(rows, weights)["mean"], dynamic_auc(rows, weights, 12)["mean"]]).all()
