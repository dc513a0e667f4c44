"""From what any reader found to a cohort: one T1 per visit, with its age and diagnosis."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from p2p_models.cohorts import vocabulary
from p2p_models.cohorts.cohort import Cohort, Download
from p2p_models.cohorts.folders import describe_names
from p2p_models.cohorts.plausibility import get_subject_attributes, validate_times
from p2p_models.cohorts.sessions import DETAILS, choose_scans
from p2p_models.cohorts.sources import list_sources, note_kind_changes
from p2p_models.cohorts.timeline import (
    YEAR,
    as_years,
    match_visits,
    merge_visits,
    set_clock,
    stack_records,
)
from p2p_models.cohorts.vocabulary import each

SCAN_COLUMNS = [
    *["subject", "session", "source", "age", "diagnosis", "status", "reason", "note"],
    *["sex", "site", "manufacturer", "field_strength"],
    *["years", "visit_years", "gap_days", "axes", "image_id"],
]


def assemble(download: Download, meanings: Mapping[str, str], match_days: int) -> Cohort:
    """`meanings` translates the dataset's own diagnosis values, and overrules the format's."""
    download = validate_times(download)
    meanings = {**download.meanings, **meanings}
    people = download.people.assign(sex=each(download.people.sex, vocabulary.sex_name))
    by_person = people.groupby("subject")
    people = get_subject_attributes(people)
    images = _with_standard_names(download.images, people)
    has_image = download.visits.subject.isin(images.subject.dropna())
    visits = download.visits[has_image]
    unscanned = describe_names(
        "Subjects with visits but no scan", download.visits.subject[~has_image]
    )
    stated = vocabulary.translated(visits.diagnosis, meanings)
    visits = visits.assign(
        diagnosis=each(stated, vocabulary.diagnosis_name), group=each(stated, vocabulary.group_name)
    )
    images, visits = _on_one_clock(images, visits, people.birth)
    start_years = _get_start_years(images, visits)
    untimed = (visits.diagnosis.notna() & visits.years.isna()).sum()
    notes = [f"Diagnoses with no date or age, and so no place on the timeline: {untimed}."]

    visits = merge_visits(visits)
    scans = choose_scans(images, download.preference, download.sessions_are_visits)
    scans = note_kind_changes(scans)
    scans = scans.join(match_visits(scans, visits, match_days))
    doubts = {
        "the tables disagree on this person's sex": people.index[by_person.sex.nunique() > 1],
        "this person has an undated diagnosis, which may be their baseline": _undated(visits),
    }
    scans = scans.assign(
        status=np.where(scans.reason.isna(), "used", "excluded"),
        reason=scans.reason.where(scans.reason.notna(), ""),
        note=_notes(scans, match_days, doubts).where(scans.reason.isna(), ""),
        gap_days=((scans.visit_years - scans.years) * YEAR).round() + 0.0,  # no -0.0
        order=each(scans.session, vocabulary.natural_key),
    ).sort_values(["subject", "years", "order", "source", "image_id", "status", *DETAILS])
    return Cohort(
        scans[SCAN_COLUMNS].reset_index(drop=True),
        visits.drop(columns="visit"),
        (*download.notes, *unscanned, *(notes if untimed else [])),
        tuple(download.missing),
        list_sources(scans),
        start_years=start_years,
    )


def _with_standard_names(images: pd.DataFrame, people: pd.DataFrame) -> pd.DataFrame:
    site = images.subject.map(people.site)
    return images.assign(
        sex=images.subject.map(people.sex).astype(object),
        site=each(images.site.where(images.site.notna(), site), vocabulary.tidy),
        manufacturer=each(images.manufacturer, vocabulary.manufacturer_name),
        field_strength=vocabulary.nominal_tesla(images.field_strength),
    )


def _on_one_clock(
    images: pd.DataFrame, visits: pd.DataFrame, birth: pd.Series
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both tables, with `age` and `years` filled in from either's dates and ages."""
    clock = set_clock(stack_records(images, visits), birth)
    split = len(images)
    return (
        images.assign(**clock[:split].set_axis(images.index)),
        visits.assign(**clock[split:].set_axis(visits.index)),
    )


def _get_start_years(*tables: pd.DataFrame) -> pd.Series:
    """`Cohort.start_years`, from each subject's earliest dated record."""
    records = pd.concat(
        table[["subject", "years"]].assign(start=as_years(table.date) - table.years)
        for table in tables
    )
    return records.dropna().sort_values(["years", "start"]).groupby("subject").start.first()


def _undated(visits: pd.DataFrame) -> pd.Index:
    """The people with a diagnosis of unknown time that is not that of their first timed visit."""
    timed = visits.years.notna()
    first = visits.subject.map(visits[timed].groupby("subject").diagnosis.first())
    return pd.Index(visits.subject[~timed & first.notna() & (visits.diagnosis != first)])


def _notes(scans: pd.DataFrame, match_days: int, doubts: Mapping[str, pd.Index]) -> pd.Series:
    """The reader's remark on each scan, what the scan lacks, and the `doubts` about its person."""
    timed = scans[scans.reason.isna() & scans.years.notna()]
    tied = timed.index[timed.duplicated(["subject", "years"], keep=False)]
    remarks = {
        "age unknown, so no label": scans.age.isna(),
        "age is a lower bound": scans.is_lower_bound,
        "time unknown, so no label": scans.age.notna() & scans.years.isna(),
        "at the same time as another session, so ordered by name": scans.index.isin(tied),
        f"no diagnosis within {match_days} days": scans.diagnosis.isna(),
        "diagnosis outside the built-in tasks": scans.diagnosis.notna()
        & ~scans.diagnosis.isin(vocabulary.SPELLINGS),
        **{doubt: scans.subject.isin(people) for doubt, people in doubts.items()},
    }
    notes = scans.note.where(scans.note.notna(), "")
    for remark, applies in remarks.items():
        notes = notes.mask(applies, notes + "; " + remark)
    return notes.str.removeprefix("; ")
