"""Which scans a task uses, and their labels (the paper's section 4.1)."""

import numpy as np
import pandas as pd

from p2p_models.cohorts.censoring import (
    assign_strata,
    compute_censoring_weights,
    drop_trailing_scans,
    select_scored,
)
from p2p_models.cohorts.cohort import Cohort
from p2p_models.cohorts.horizon import assign_horizon_labels, is_horizon_in_data
from p2p_models.cohorts.timeline import YEAR
from p2p_models.cohorts.vocabulary import AD, CN, FTD, MCI, each, group_name
from p2p_models.config.tasks import BASELINE_TASKS, ChangedDiagnosis, OwnTask, Task
from p2p_models.errors import StudyError, stop_on

# A scan this close before the first dementia visit is part of that visit, whatever its row says.
CONVERSION_VISIT_DAYS = 30


def label_scans(
    cohort: Cohort,
    task: Task,
    horizon_months: float | None,
    changed_diagnosis: ChangedDiagnosis = "exclude",
) -> pd.DataFrame:
    """`subject session label age months` of the task's scans, by subject and then time.

    `months` counts from the subject's first eligible scan. `horizon_months` matters only to
    `smci_vs_pmci`, where it adds the column `weight`, and where None gives the paper's labels.
    """
    stop_on(cohort.missing)
    scans = task_scans(cohort, task, horizon_months, changed_diagnosis)
    return select_scored(select_histories(scans)).reset_index(drop=True)


def select_histories(scans: pd.DataFrame) -> pd.DataFrame:
    """The rows of `task_scans` that the models read, with the columns of `label_scans`.

    With a horizon, an unlabelled scan before a labelled one stays, with a weight of 0. Only
    converters have such scans, so a history without them would reveal the outcome.
    """
    columns = ["subject", "session", "label", "age", "months"]
    if "weight" not in scans:
        return scans[columns].dropna(subset="label").astype({"label": int}).reset_index(drop=True)
    is_read = scans.label.notna()[::-1].groupby(scans.subject).cummax()[::-1]
    return scans.loc[is_read, [*columns, "weight"]].reset_index(drop=True)


def eligible_scans(cohort: Cohort, task: Task) -> pd.DataFrame:
    """As `label_scans`, without the label: every scan that some setting of the task could use."""
    scans = task_scans(cohort, task, None, "keep")
    if task != "smci_vs_pmci":
        scans = scans.dropna(subset=["label"])
    return scans[["subject", "session", "age", "months"]].reset_index(drop=True)


def conversion_times(cohort: Cohort) -> pd.DataFrame:
    """`subject months event` of the subjects with an eligible MCI scan, on those scans' clock.

    The time is that of the first AD dementia visit (event 1), or else of the last visit free of
    dementia (event 0). It lies `gap_months` after the last dementia-free visit, and
    `remaining_months` before the end of the data.
    """
    first = task_scans(cohort, "smci_vs_pmci", None).drop_duplicates("subject")
    exit_years = first.conversion.fillna(first.clear)
    times = first[["subject"]].assign(
        months=12 * (exit_years - first.years).clip(lower=0),
        event=first.conversion.notna().astype(int),
        gap_months=12 * (exit_years - first.clear),
        remaining_months=12 * (_get_data_end(cohort, first.subject) - exit_years),
    )
    return times.round(3).reset_index(drop=True)


def task_scans(
    cohort: Cohort,
    task: Task,
    horizon_months: float | None,
    changed_diagnosis: ChangedDiagnosis = "exclude",
) -> pd.DataFrame:
    """The used scans that the task could take, with `months`, and a `label` where it is known."""
    scans = cohort.used.dropna(subset=["age", "years"])
    # On the timeline a scan stands at its clinical visit, whichever came a few days first.
    scans = scans.assign(when=scans.visit_years.fillna(scans.years))
    if task == "smci_vs_pmci":
        scans = _by_conversion(scans, cohort.visits)
        if horizon_months is not None:
            scans = _label_by_horizon(scans, cohort, horizon_months)
    else:
        groups = BASELINE_TASKS[task] if isinstance(task, str) else task
        scans = _by_baseline(scans, cohort.visits, groups, changed_diagnosis)
    start = scans.groupby("subject").years.transform("min")
    return scans.assign(months=(12 * (scans.years - start)).round(3))


def baselines(visits: pd.DataFrame) -> pd.DataFrame:
    """Each person's first clinical visit, by subject."""
    return visits.drop_duplicates("subject").set_index("subject")


def mci_courses(visits: pd.DataFrame) -> pd.DataFrame:
    """By subject, for people who have MCI before any dementia, and in their own `years`:

    - `onset`: the first MCI visit.
    - `clear`: the last CN or MCI visit before any dementia.
    - `conversion`: the first dementia visit, if that dementia is AD.
    - `stable`: whether the last visit of all is such a clear one.
    """
    demented = each(visits.diagnosis, lambda name: name in (AD, FTD) or "DEMENTIA" in name).eq(True)
    before = demented.groupby(visits.subject).cumsum() == 0
    clear = before & visits.diagnosis.isin([CN, MCI])
    first_dementia = baselines(visits[demented])
    courses = pd.DataFrame({"onset": baselines(visits[before & (visits.diagnosis == MCI)]).years})
    return courses.assign(
        clear=visits[clear].groupby("subject").years.max().reindex(courses.index),
        conversion=first_dementia.years[first_dementia.diagnosis == AD].reindex(courses.index),
        stable=clear.groupby(visits.subject).last().reindex(courses.index).astype(bool),
    )


def _by_baseline(
    scans: pd.DataFrame, visits: pd.DataFrame, groups: OwnTask, changed_diagnosis: ChangedDiagnosis
) -> pd.DataFrame:
    """Every scan from baseline on, labelled by the group of the subject's baseline diagnosis."""
    negative, positive = (set(map(group_name, g)) for g in (groups.negative, groups.positive))
    if both := negative & positive:
        raise StudyError(f"A task has {', '.join(sorted(both))} as both negative and positive.")
    baseline = baselines(visits).reindex(scans.subject).set_axis(scans.index)
    labels = dict.fromkeys(negative, 0) | dict.fromkeys(positive, 1)
    label = baseline.group.map(labels).fillna(baseline.diagnosis.map(labels))
    if changed_diagnosis == "exclude":
        label = label.mask(_has_left_class(scans, visits, labels))
    return scans.assign(label=label)[scans.when >= baseline.years]


def _has_left_class(scans: pd.DataFrame, visits: pd.DataFrame, labels: dict[str, int]) -> pd.Series:
    """Whether each scan's diagnosis is outside the class of its subject's baseline.

    A scan with no diagnosis is judged by the visit before it and the visit after it.
    """
    label = visits.group.map(labels).fillna(visits.diagnosis.map(labels))
    baseline = baselines(visits.assign(label=label)).reindex(visits.subject).set_axis(visits.index)
    # Follow-up visits often say only MCI where the baseline says LMCI.
    is_in_class = (label == baseline.label) | (visits.group == baseline.diagnosis)
    visits = visits.assign(is_in_class=is_in_class)
    pairs = scans.rename_axis("scan_index").reset_index()[["scan_index", "subject", "when"]]
    pairs = pairs.assign(scan_diagnosis=scans.diagnosis.to_numpy()).merge(visits, on="subject")
    offset = pairs.years - pairs.when
    previous = offset.where(offset <= 0).groupby(pairs.scan_index).transform("max")
    following = offset.where(offset >= 0).groupby(pairs.scan_index).transform("min")
    is_relevant = np.where(
        pairs.scan_diagnosis.notna(),
        (pairs.diagnosis == pairs.scan_diagnosis) & (offset.fillna(0) == 0),
        (offset == previous) | (offset == following),
    )
    return pd.Series(
        scans.index.isin(pairs.scan_index[is_relevant & ~pairs.is_in_class]), scans.index
    )


def _by_conversion(scans: pd.DataFrame, visits: pd.DataFrame) -> pd.DataFrame:
    """The scans from the first MCI visit until dementia, with the paper's labels where known."""
    scans = scans.join(mci_courses(visits).reindex(scans.subject).set_axis(scans.index))
    converts = scans.conversion.notna()
    to_conversion = scans.conversion - scans.years
    in_time = np.where(
        converts,
        (scans.when < scans.conversion) & (to_conversion * YEAR > CONVERSION_VISIT_DAYS),
        scans.when <= scans.clear,
    )
    no_dementia = scans.diagnosis.isna() | scans.diagnosis.isin([CN, MCI])
    return scans.assign(
        label=np.select([converts, scans.stable.eq(True)], [1, 0], np.nan),
        clear_months=12 * (scans.clear - scans.years).clip(lower=0),
        conversion_months=12 * to_conversion,
    )[(scans.when >= scans.onset) & in_time & no_dementia]


def _label_by_horizon(scans: pd.DataFrame, cohort: Cohort, horizon_months: float) -> pd.DataFrame:
    """Replace each `label` by the outcome at the horizon, and add `stratum` and `weight`."""
    scans = scans.assign(
        label=assign_horizon_labels(scans.clear_months, scans.conversion_months, horizon_months),
        calendar_years=scans.years + scans.subject.map(cohort.start_years).astype(float),
    )
    data_end_months = 12 * (_get_data_end(cohort, scans.subject) - scans.years)
    in_data = scans[is_horizon_in_data(data_end_months, horizon_months)]
    scans["stratum"] = assign_strata(drop_trailing_scans(in_data))
    scans["label"] = scans.label.where(scans.stratum.notna())
    return scans.assign(weight=compute_censoring_weights(scans, horizon_months))


def _get_data_end(cohort: Cohort, subjects: pd.Series) -> pd.Series:
    """The end of the data, in each subject's `years`.

    It is the date of the dataset's last visit or the length of its longest follow-up, whichever
    comes first. Without dates, it is the latter.
    """
    visits = cohort.visits
    last_date = (visits.years + visits.subject.map(cohort.start_years).astype(float)).max()
    return np.fmin(last_date - subjects.map(cohort.start_years).astype(float), visits.years.max())
