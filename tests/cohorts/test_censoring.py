import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from p2p_models.cohorts.labels import conversion_times, label_scans
from p2p_models.cohorts.read import cohort_from_rows
from tests.cohorts.censored import ENROLMENT_MONTHS, simulate_follow_up
from tests.cohorts.courses import cohort_of

TASK = "smci_vs_pmci"
LONG_FOLLOW_UP = "CN@0 CN*@9000"  # Keeps the end of the data away from the other subjects.


def shift_dates(rows, max_days):
    indices = pd.factorize(rows.subject)[0]
    days = np.random.default_rng(1).integers(-max_days, max_days, len(rows))[indices]
    return rows.date + pd.to_timedelta(days, unit="D")


DATES = {
    "calendar": lambda rows: rows.date,
    "none": lambda rows: pd.NaT,
    "day_counts": lambda rows: (
        pd.Timestamp("1970-01-01") + (rows.date - rows.groupby("subject").date.transform("min"))
    ),
    "shifted_by_a_year": lambda rows: shift_dates(rows, 365),
    "shifted_by_decades": lambda rows: shift_dates(rows, 20_000),
    "one_late_subject": lambda rows: rows.date.mask(
        rows.subject == "S0000", rows.date + pd.Timedelta(days=5000)
    ),
}


@pytest.mark.parametrize("dates", DATES)
def test_weighted_labels_recover_the_planted_conversion_rate(dates):
    rows = simulate_follow_up()
    labels = label_scans(cohort_from_rows(rows.assign(date=DATES[dates](rows))), TASK, 36)
    truth = rows[rows.diagnosis == "MCI"].drop(columns="age")
    truth = truth.assign(
        visit_count=truth.groupby("subject").cumcount(),
        is_new_scanner=truth.manufacturer == "Siemens",
    )
    labels = labels.merge(truth)
    assert len(labels) > 0.25 * len(truth)
    rate = np.average(labels.label, weights=labels.weight)
    assert rate == pytest.approx(truth.true_label.mean(), abs=0.03)
    # Where the dates are hidden, the scanner is all that tells the date.
    date_column = ["calendar_months"] * (dates not in ("none", "day_counts", "shifted_by_decades"))
    for column in ["visit_count", "is_new_scanner", *date_column]:
        auc = roc_auc_score(labels.label, labels[column], sample_weight=labels.weight)
        assert auc == pytest.approx(roc_auc_score(truth.true_label, truth[column]), abs=0.04)


def test_no_scan_is_labelled_whose_horizon_passes_the_last_date():
    rows = simulate_follow_up(400)
    labels = label_scans(cohort_from_rows(rows), TASK, 36).merge(rows.drop(columns="age"))
    assert ENROLMENT_MONTHS - 40 < labels.calendar_months.max() < ENROLMENT_MONTHS - 35


def test_a_small_undated_cohort_ends_with_its_longest_follow_up():
    ages = {"a": [70, 71, 72, 74], "b": [80, 81, 82, 83]}
    rows = pd.DataFrame(
        (subject, str(age), f"/{subject}{age}.nii", age, "AD" if age == 83 else "MCI")
        for subject in ages
        for age in ages[subject]
    ).set_axis(["subject", "session", "path", "age", "diagnosis"], axis=1)
    labels = label_scans(cohort_from_rows(rows), TASK, 36)
    assert dict(zip(labels.age, labels.label, strict=True)) == {70: 0, 71: 0, 80: 1, 81: 1}


@pytest.mark.parametrize("horizon", [6, 12, 24, 36])
@pytest.mark.parametrize("delay_days", [-80, -20, 20, 80])
def test_the_visit_at_the_horizon_counts_when_it_is_early_or_late(horizon, delay_days):
    day = round(horizon * 30.44) + delay_days
    cohort = cohort_of(a=f"MCI*@0 AD@{day}", b=f"MCI*@0 MCI@{day}", c=LONG_FOLLOW_UP)
    assert label_scans(cohort, TASK, horizon).label.tolist() == [1, 0]


@pytest.mark.parametrize(("lost_count", "expected_labels"), [(15, [1, 0, 0, 0, 0, 0]), (21, [])])
def test_scans_are_excluded_whatever_their_outcome_if_few_are_followed(lost_count, expected_labels):
    lost = {f"lost{index}": "MCI*@0 MCI@365" for index in range(lost_count)}
    stable = {f"stable{index}": "MCI*@0 MCI@1096" for index in range(5)}
    cohort = cohort_of(a="MCI*@0 AD@365", **stable, **lost)
    assert label_scans(cohort, TASK, 36).label.tolist() == expected_labels


@pytest.mark.parametrize("subject_count", [5, 12])
@pytest.mark.parametrize("interval_days", [182, 365])
def test_one_long_follow_up_does_not_extend_a_small_36_month_study(subject_count, interval_days):
    """Later scans have a known outcome only in converters, and every first scan has one."""
    scans = " ".join(f"MCI*@{day}" for day in range(0, 1000, interval_days))
    stable = {f"stable{index}": f"{scans} MCI*@1096" for index in range(subject_count)}
    converters = {f"converter{index}": f"{scans} AD@1096" for index in range(subject_count)}
    labels = label_scans(cohort_of(**converters, **stable, z=LONG_FOLLOW_UP), TASK, 36)
    assert labels.label.tolist() == [1] * subject_count + [0] * subject_count
    assert (labels.months == 0).all()
    assert (labels.weight == 1).all()


def test_weights_worked_by_hand():
    # A third of the six who attend the month-12 visit without dementia leave after it. The early
    # converter was never at risk of that, although their visit is a little later than the others'.
    cohort = cohort_of(
        early="MCI*@0 AD@380",
        late="MCI*@0 MCI@350 AD@730",
        left1="MCI*@0 MCI@360",
        left2="MCI*@0 MCI@370",
        **{f"stable{n}": "MCI*@0 MCI@365 MCI@1096" for n in range(3)},
        z=LONG_FOLLOW_UP,
    )
    assert label_scans(cohort, TASK, 36).weight.tolist() == [1, 1.5, 1.5, 1.5, 1.5]


def test_a_conversion_in_a_gap_over_the_horizon_is_divided_between_the_classes():
    cohort = cohort_of(
        case="MCI*@0 AD@730",
        control="MCI*@0 MCI@1096",
        gap="MCI*@0 MCI@180 AD@2900",
        z=LONG_FOLLOW_UP,
    )
    labels = label_scans(cohort, TASK, 36)
    early_fraction = (1095.75 - 180) / (2900 - 180)
    assert labels.subject.tolist() == ["case", "control"]
    assert labels.weight.tolist() == pytest.approx([1 + early_fraction, 2 - early_fraction], 1e-4)
    times = conversion_times(cohort).set_index("subject").loc["gap"]
    expected_months = np.array([2900, 2900 - 180, 9000 - 2900]) * 12 / 365.25
    assert times.drop("event").tolist() == pytest.approx(expected_months, abs=1e-3)
