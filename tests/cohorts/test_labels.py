from unittest.mock import patch

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from p2p_models.cohorts import censoring
from p2p_models.cohorts.labels import conversion_times, eligible_scans, label_scans
from p2p_models.cohorts.read import cohort_from_rows
from p2p_models.config.tasks import OwnTask, class_names
from p2p_models.errors import StudyError
from tests.cohorts.courses import cohort_of, rows_of

MCI = "smci_vs_pmci"


def by_day(cohort, task, horizon=None, **options):
    """For each person, the label of each day's scan."""
    found = {subject: {} for subject in cohort.used.subject}
    for row in label_scans(cohort, task, horizon, **options).itertuples():
        found[row.subject][int(row.session)] = row.label
    return found


def check(cases, task, horizon=None, **options):
    cohort = cohort_of(**{name: course for name, (course, _) in cases.items()})
    assert by_day(cohort, task, horizon, **options) == {
        name: labels for name, (_, labels) in cases.items()
    }


def test_the_papers_ad_against_cn_goes_by_the_baseline_diagnosis():
    cases = {
        "control": ("NL*@0 MCI*@365 AD*@730", {0: 0, 365: 0, 730: 0}),
        "patient": ("Dementia*@0 scan@700", {0: 1, 700: 1}),
        "converter": ("MCI@0 AD*@365", {}),
        "screened": ("scan@-40 AD@0", {-40: 1}),
        "long_before": ("scan@-400 AD*@0", {0: 1}),
        "other_cause": ("OtherDementia*@0", {}),
        "unknown": ("XYZ*@0 CN*@365", {}),
        "undiagnosed": ("scan@0", {}),
    }
    check(cases, "ad_vs_cn", changed_diagnosis="keep")
    check(cases | {"control": ("NL*@0 MCI*@365 AD*@730", {0: 0})}, "ad_vs_cn")


@pytest.mark.parametrize(
    ("task", "disease"),
    [("ad_vs_cn", "AD"), ("ftd_vs_cn", "FTD"), (OwnTask(negative="CN", positive="PD"), "PD")],
)
def test_a_scan_whose_diagnosis_has_left_its_class_is_excluded(task, disease):
    cases = {
        "declines": (f"CN*@0 SMC*@365 MCI*@730 {disease}*@1095", {0: 0, 365: 0}),
        "recovers": ("CN*@0 MCI*@365 CN*@730", {0: 0, 730: 0}),
        "rediagnosed": (f"{disease}*@0 CN*@365 OtherDementia*@730", {0: 1}),
        "days_before_the_form": ("CN*@0 scan@360 MCI@365", {0: 0}),
        "long_after_the_form": ("CN*@0 MCI@365 scan@900", {0: 0}),
        "between_classes": (f"CN*@0 scan@500 {disease}@1000", {0: 0}),
        "within_the_class": ("CN*@0 scan@500 CN@1000 MCI@1500", {0: 0, 500: 0}),
    }
    check(cases, task)


def test_a_subgroup_stays_in_its_class_when_later_visits_name_only_the_diagnosis():
    cases = {
        "late": ("LMCI*@0 MCI*@365 AD*@730", {0: 1, 365: 1}),
        "early": ("EMCI*@0 MCI*@365 LMCI*@730", {0: 0, 365: 0}),
    }
    check(cases, OwnTask(negative="EMCI", positive="LMCI"))


def test_the_papers_mci_labels():
    cases = {
        "stable": ("MCI*@0 MCI*@365", {0: 0, 365: 0}),
        "converter": ("MCI*@0 MCI*@365 AD*@730 AD*@1095", {0: 1, 365: 1}),
        "converts_unscanned": ("MCI*@0 AD@1500", {0: 1}),
        "control_first": ("CN*@0 MCI*@365 AD*@730", {365: 1}),
        "never_mci": ("CN*@0 AD*@365", {}),
        "back_to_normal": ("MCI*@0 CN*@365", {0: 0, 365: 0}),
        "back_from_dementia": ("MCI*@0 AD*@365 MCI*@730", {0: 1}),
        "dementia_first": ("AD*@0 MCI*@365 MCI*@730", {}),
        "other_dementia": ("MCI*@0 OtherDementia*@365 AD*@730", {}),
        "ends_unknown": ("MCI*@0 XYZ*@365", {}),
        "unknown_between": ("MCI*@0 XYZ*@365 AD@730", {0: 1}),
    }
    check(cases, MCI)


def test_a_scan_stands_at_its_clinical_visit_whichever_came_first():
    cases = {
        "screening": ("scan@-35 MCI@0 AD@730", {-35: 1}),
        "days_before_the_form": ("MCI*@0 scan@360 AD@365", {0: 1}),
        "months_before_the_form": ("MCI*@0 scan@265 AD@365", {0: 1}),
        "nearer_to_mci": ("MCI@0 scan@100 AD@365", {100: 1}),
        "midway": ("MCI*@0 MCI@200 scan@300 AD@400", {0: 1}),
        "old_diagnosis_on_its_row": ("MCI*@0 MCI*@360 AD@365", {0: 1}),
        "after_the_last_form": ("MCI*@0 MCI@365 scan@380 scan@900", {0: 0, 380: 0}),
    }
    check(cases, MCI)


def test_the_gap_to_the_diagnosis_is_recorded():
    scans = cohort_of(p="scan@-35 MCI@0 scan@360 AD@365 scan@900").scans
    assert scans.diagnosis.tolist()[:2] == ["MCI", "AD"]
    assert scans.gap_days.tolist()[:2] == [35, 5]
    assert scans.note.tolist() == ["", "", "no diagnosis within 180 days"]


def test_a_horizon_labels_each_visit_and_leaves_unknown_outcomes_out():
    cases = {
        "late": ("MCI*@0 MCI*@730 MCI*@1200 AD@1826", {0: 0, 730: 1, 1200: 1}),
        "followed": ("MCI*@0 MCI*@365 MCI*@1095", {0: 0}),
        "lost": ("MCI*@0 MCI*@900", {}),
        "gap": ("MCI*@0 MCI@180 AD@2900", {}),
        "recent": ("MCI*@2500 AD@2800", {}),
        "other_dementia": ("MCI*@0 MCI*@1095 FTD@1400", {0: 0}),
    }
    check(cases, MCI, horizon=36)


def test_an_undated_dementia_visit_never_leaves_a_person_stable():
    rows = rows_of({"p": "MCI*@0 MCI*@365 AD@730"})
    rows.loc[2, ["date", "age"]] = None
    cohort = cohort_from_rows(rows)
    assert label_scans(cohort, MCI, None).empty
    assert cohort.notes == ("Diagnoses with no date or age, and so no place on the timeline: 1.",)


def test_an_undated_visit_that_could_change_the_baseline_is_noted():
    rows = rows_of({"a": "MCI@0 AD*@365", "b": "AD@0 AD*@365", "c": "MCI@0 AD*@365"})
    rows.loc[[0, 2], ["date", "age"]] = None
    cohort = cohort_from_rows(rows)
    assert by_day(cohort, "ad_vs_cn") == {"a": {365: 1}, "b": {365: 1}, "c": {}}
    assert ["may be their baseline" in note for note in cohort.scans.note] == [True, False, False]


def test_a_person_with_no_dated_visit_has_no_doubtful_baseline():
    rows = rows_of({"a": "AD*@0", "b": "CN*@0"})
    rows.loc[0, ["date", "age"]] = None
    assert not cohort_from_rows(rows).scans.note.str.contains("baseline").any()


def test_the_clock_starts_at_the_first_eligible_scan():
    cohort = cohort_of(
        a="CN*@0 MCI*@365 MCI*@730 AD@1826",
        b="MCI@0 MCI*@365 MCI@730 FTD*@1095",
        c="MCI@0 scan@20",
        d="CN*@0 CN@3000",
    )
    eligible = eligible_scans(cohort, MCI)
    assert eligible.subject.tolist() == ["a", "a", "b", "c"]
    assert eligible.months.tolist() == pytest.approx([0, 12, 0, 0], abs=0.05)
    labels = label_scans(cohort, MCI, 36)
    assert labels.drop(columns=["label", "weight"]).equals(eligible[1:2].reset_index(drop=True))
    times = conversion_times(cohort)
    assert (times.subject.tolist(), times.event.tolist()) == (["a", "b", "c"], [1, 0, 0])
    assert times.months.tolist() == pytest.approx([48, 12, 0], abs=0.05)
    assert eligible_scans(cohort, "ad_vs_cn").subject.tolist() == ["a", "a", "a", "d"]


def test_a_task_of_the_users_own():
    cohort = cohort_of(a="Control*@0", b="pd*@0 DLB*@365", c="DLB*@0", d="AD*@0", e="ATR*@0")
    task = OwnTask(negative="cn", positive=["PD", "dlb"])
    assert by_day(cohort, task) == {"a": {0: 0}, "b": {0: 1, 365: 1}, "c": {0: 1}, "d": {}, "e": {}}
    assert class_names(task) == ("cn", "PD+dlb")
    assert label_scans(cohort, "atr_vs_cn", None).subject.tolist() == ["a", "e"]
    with pytest.raises(StudyError, match="CN as both"):
        label_scans(cohort, OwnTask(negative="NL", positive="Control"), None)


@pytest.mark.parametrize(
    ("negative", "positive", "expected"),
    [
        ("CN", "LMCI", {"a": 0, "b": 0, "d": 1}),
        ("emci", "L-MCI", {"c": 0, "d": 1}),
        ("CN", "SMC", {"a": 0, "b": 1}),
        ("CN", "MCI", {"a": 0, "b": 0, "c": 1, "d": 1, "e": 1}),
    ],
)
def test_a_task_that_names_a_subgroup_takes_only_that_subgroup(negative, positive, expected):
    cohort = cohort_of(a="CN*@0", b="SMC*@0", c="EMCI*@0", d="lmci*@0", e="MCI*@0")
    labels = label_scans(cohort, OwnTask(negative=negative, positive=positive), None)
    assert dict(zip(labels.subject, labels.label, strict=True)) == expected


def plain_labels(visits, horizon):
    """Of one person's (diagnosis, scanned) visits, which are 400 days apart."""
    names = [name for name, _ in visits]
    end = next((i for i, name in enumerate(names) if name in ("AD", "FTD")), len(names))
    labels = {}
    for i in range(names.index("MCI") if "MCI" in names[:end] else end, end):
        converts = end < len(names) and names[end] == "AD"
        if horizon is None:
            label = 1 if converts else 0 if end == len(names) else None
        elif converts and (end - i) * 400 / 30.44 <= horizon + 3:
            label = 1
        else:
            label = 0 if (end - 1 - i) * 400 / 30.44 >= horizon - 3 else None
        if visits[i][1] and label is not None:
            labels[400 * i] = label
    return labels


VISIT = st.tuples(st.sampled_from(["MCI", "MCI", "MCI", "CN", "AD", "FTD"]), st.booleans())
PERSON = st.lists(VISIT, min_size=1, max_size=7).filter(lambda v: any(scan for _, scan in v))


@given(
    st.lists(PERSON, min_size=4, max_size=12), st.sampled_from([None, 24, 36]), st.integers(0, 99)
)
def test_mci_labels_agree_with_a_plain_loop_in_any_order_of_rows(people, horizon, seed):
    courses = {
        f"p{number}": " ".join(
            f"{name}{'*' * scan}@{400 * i}" for i, (name, scan) in enumerate(visits)
        )
        for number, visits in enumerate(people)
    }
    rows = rows_of(courses | {"end": "CN*@0 CN@9000"})
    cohort = cohort_from_rows(rows.sample(frac=1, random_state=seed).assign(extra=seed))
    expected = {f"p{number}": plain_labels(visits, horizon) for number, visits in enumerate(people)}
    with patch.object(censoring, "MIN_RETENTION", 0):  # Tested with the weights.
        assert by_day(cohort, MCI, horizon) == expected | {"end": {}}
    pd.testing.assert_frame_equal(cohort.scans, cohort_from_rows(rows).scans, check_exact=True)
