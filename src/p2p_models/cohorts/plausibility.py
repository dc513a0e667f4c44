"""Detecting placeholders and typos in dates and ages, which would reorder a subject's visits."""

from dataclasses import replace

import pandas as pd

from p2p_models.cohorts.cohort import Download
from p2p_models.cohorts.timeline import as_years, set_clock, stack_records
from p2p_models.cohorts.vocabulary import MAX_AGE
from p2p_models.errors import abridged, stop_on

MAX_GAP_YEARS = 25
MAX_SPAN_YEARS = 40  # OASIS-3 follows some subjects for over 30 years.
MIN_PUBLIC_AGE = 18  # Every supported public cohort is of adults.
IMPLAUSIBLE_TIME = "implausible date or age"


def validate_times(download: Download) -> Download:
    """Return `download` without implausible times, or raise `StudyError` if it is user-written.

    An image with such a time is excluded, a clinical visit is removed, and a note lists both.
    """
    records = stack_records(download.images, download.visits)
    causes = _find_outlying_times(records, download.earliest_date)
    min_age = 0 if download.is_user_written else MIN_PUBLIC_AGE
    people = _discard_implausible_births(download.people, records, causes.notna(), min_age)
    ages = set_clock(records[causes.isna()], get_subject_attributes(people).birth).age
    for index, age in ages[(ages <= min_age) | (ages > MAX_AGE)].items():
        causes[index] = f"it gives an age of {age:.1f}, outside {min_age} to {MAX_AGE} years"

    causes = causes.dropna()
    messages = _describe_records(records.loc[causes.index]) + f": {IMPLAUSIBLE_TIME}: " + causes
    messages = abridged([f"{message}." for message in messages.unique()])
    if download.is_user_written:
        stop_on(messages)

    images, image_count = download.images, len(download.images)
    is_implausible = pd.Series(records.index.isin(causes.index))
    is_excluded = is_implausible[:image_count]
    return replace(
        download,
        images=images.assign(
            reason=images.reason.mask(is_excluded & images.reason.isna(), IMPLAUSIBLE_TIME),
            date=images.date.mask(is_excluded),
            age=images.age.mask(is_excluded),
        ),
        visits=download.visits[~is_implausible[image_count:].to_numpy()],
        people=people,
        notes=[*download.notes, *(f"Excluded: {message}" for message in messages)],
    )


def get_subject_attributes(people: pd.DataFrame) -> pd.DataFrame:
    """By subject, the first value of each column in order of `rank` and `date`."""
    return people.sort_values(list(people)).groupby("subject").first()


def _find_outlying_times(records: pd.DataFrame, earliest_date: pd.Timestamp | None) -> pd.Series:
    """For each record, why its time does not fit the cohort or the subject's other records."""
    causes = pd.Series(None, index=records.index, dtype=object)
    if earliest_date is not None:
        is_outside = (records.date < earliest_date) | (records.date > pd.Timestamp.now())
        causes[is_outside] = f"its date is before {earliest_date:%Y} or in the future"
    timed = records[causes.isna()]
    timed = timed.assign(years=set_clock(timed, pd.Series(dtype=float)).years)
    timed = timed.dropna(subset="years").sort_values(["subject", "years"], kind="stable")
    is_after_gap = timed.groupby("subject").years.diff() > MAX_GAP_YEARS
    is_suspect = timed.subject.isin(timed.subject[is_after_gap | (timed.years > MAX_SPAN_YEARS)])

    if not is_suspect.any():
        return causes

    # The reference record is in the subject's largest cluster, and typical of the dataset.
    time = as_years(timed.date).fillna(timed.age)
    deviation = (time - time.groupby(timed.date.isna()).transform("median")).abs()
    timed = timed.assign(cluster=is_after_gap.cumsum(), deviation=deviation)[is_suspect]
    timed["size"] = timed.groupby(["subject", "cluster"]).years.transform("nunique")
    ranked = timed.sort_values(["size", "deviation"], ascending=[False, True])
    ranked = ranked.assign(description=_describe_records(ranked))
    reference = ranked.groupby("subject")[["years", "cluster", "description"]].transform("first")
    distance = (ranked.years - reference.years).abs()
    cluster_years = ranked.groupby(["subject", "cluster"]).years
    is_too_long = cluster_years.transform("max") - cluster_years.transform("min") > MAX_SPAN_YEARS
    is_outlier = (ranked.cluster != reference.cluster) | (
        is_too_long & (distance > MAX_SPAN_YEARS / 2)
    )
    for index in ranked.index[is_outlier]:
        causes[index] = f"it is {distance[index]:.0f} years from {reference.description[index]}"
    return causes


def _discard_implausible_births(
    people: pd.DataFrame, records: pd.DataFrame, is_outlier: pd.Series, min_age: float
) -> pd.DataFrame:
    """Unset each `birth` that is implausible, so that the subject's next row supplies it."""
    keys = ["subject", "date"]
    outlier_keys = pd.MultiIndex.from_frame(records.loc[is_outlier, keys].dropna())
    from_outlier = pd.MultiIndex.from_frame(people[keys]).isin(outlier_keys)
    median_time = as_years(records.date[~is_outlier]).groupby(records.subject).median()
    age = people.subject.map(median_time).astype(float) - people.birth
    return people.assign(birth=people.birth.mask(from_outlier | (age <= min_age) | (age > MAX_AGE)))


def _describe_records(records: pd.DataFrame) -> pd.Series:
    location = records.origin.where(records.origin.notna(), records.source)
    descriptions = [
        f"{origin if pd.notna(origin) else 'a visit'} (subject {subject})"
        for origin, subject in zip(location, records.subject, strict=True)
    ]
    return pd.Series(descriptions, index=records.index, dtype=object)
