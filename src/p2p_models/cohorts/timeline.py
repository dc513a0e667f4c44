"""Each person's clock, and which clinical visit a scan belongs to."""

import numpy as np
import pandas as pd

from p2p_models.cohorts.vocabulary import CN, MCI

YEAR = 365.25  # days
MAX_DAYS = 100_000  # A larger day count overflows a date, and is implausible either way.


def as_years(dates: pd.Series) -> pd.Series:
    """Dates as years since 1970."""
    return (dates - pd.Timestamp("1970-01-01")).dt.days / YEAR


def on_day(days: pd.Series) -> pd.Series:
    """Day counts as dates, for cohorts that give none. Day 0 is 0 `as_years`."""
    return pd.to_datetime(days.astype(float).clip(-MAX_DAYS, MAX_DAYS), unit="D")


def get_exact_ages(records: pd.DataFrame) -> pd.Series:
    """`age`, but missing where `age_capped` marks it as a lower bound."""
    return records.age.mask(records.age_capped == 1) if "age_capped" in records else records.age


def births(records: pd.DataFrame) -> pd.Series:
    """Each subject's birth, `as_years`, from their earliest record with a `date` and an `age`."""
    known = records.dropna(subset=["date", "age"]).sort_values(["date", "age"])
    return (as_years(known.date) - known.age).groupby(known.subject).first()


def stack_records(images: pd.DataFrame, visits: pd.DataFrame) -> pd.DataFrame:
    """The time columns of `images` and then of `visits`, with each row's `origin` or `source`."""
    columns = ["subject", "visit", "date", "age", "age_capped", "origin"]
    records = pd.DataFrame({name: np.concatenate([images[name], visits[name]]) for name in columns})
    return records.assign(source=images.source.reset_index(drop=True))


def set_clock(records: pd.DataFrame, birth: pd.Series) -> pd.DataFrame:
    """`age` and `years` since the person's first record, from each record's `date` or `age`.

    Dates are the better clock, as ages are often rounded. `birth`, by subject, links the two.
    A capped age gives no time. `is_lower_bound` is true for each `age` that rests on one.
    """
    subject, calendar, exact_age = records.subject, as_years(records.date), get_exact_ages(records)
    born = subject.map(birth).astype(float)
    born = born.fillna(subject.map(births(records.assign(age=exact_age))).astype(float))
    dated = calendar.notna().groupby(subject).transform("any")
    time = calendar.fillna(exact_age + born).where(dated.astype(bool), exact_age)
    years = time - time.groupby(subject).transform("min")
    # A subject's only visit with an age is at time 0, whatever that age is.
    visit_count = records.visit.where(records.age.notna()).groupby(subject).transform("nunique")
    is_untimed = time.groupby(subject).transform("count") == 0
    years = years.mask(is_untimed & (visit_count == 1) & records.age.notna(), 0.0)

    age = exact_age.fillna((calendar - born).round(3))
    latest_birth = (calendar - records.age).groupby(subject).transform("min")
    lower_bound = (calendar - latest_birth).round(3).fillna(records.age)
    return pd.DataFrame(
        {
            "age": age.fillna(lower_bound),
            "years": years.round(6),
            "is_lower_bound": age.isna() & lower_bound.notna(),
        }
    )


def discard_anonymized_dates(records: pd.DataFrame) -> pd.Series:
    """`date`, but missing for each subject who has one anonymised date on all their visits.

    Two sessions on one day can be real. The date counts as anonymised if their ages differ, if it
    is 1 January, or if it is on all the visits of another subject too.
    """
    dated = records.assign(age=get_exact_ages(records)).dropna(subset="date").groupby("subject")
    counts = dated[["date", "session", "age"]].nunique()
    counts = counts[(counts.date == 1) & ((counts.session > 1) | (counts.age > 1))]
    date = dated.date.first().reindex(counts.index)
    ages_differ = (counts.session > 1) & (counts.age > 1)
    is_anonymized = ages_differ | date.dt.is_year_start | date.duplicated(keep=False)
    return records.date.mask(records.subject.isin(counts.index[is_anonymized]))


def nearest(times: pd.DataFrame, visits: pd.DataFrame, days: float) -> pd.DataFrame:
    """For each of `times`, the row of the same subject's `visits` nearest in `years`.

    The result has the index of `times`, and is empty where no visit lies within `days`. Of two
    visits equally near, the later is taken: it is the one that may show dementia.
    """
    left = times[["subject", "years"]].dropna()
    right = visits.dropna(subset=["years"])
    # merge_asof gives a tie to the lower key, so time runs backwards here.
    left = left.assign(day=-(left.years * YEAR).round(2)).sort_values("day")
    right = right.assign(day=-(right.years * YEAR).round(2)).sort_values("day", kind="stable")
    matched = pd.merge_asof(
        left[["subject", "day"]].astype({"subject": object}),
        right.astype({"subject": object}),
        on="day",
        by="subject",
        direction="nearest",
        tolerance=days + 0.5,
    )
    return matched.drop(columns="day").set_axis(left.index).reindex(times.index)


def merge_visits(visits: pd.DataFrame) -> pd.DataFrame:
    """One row per diagnosed visit, in order. Rows that disagree give a diagnosis "A OR B"."""
    visits = visits.dropna(subset=["diagnosis"])
    visits = visits.assign(key=visits.visit.fillna(visits.years.astype(str)))
    visits = visits.sort_values(["diagnosis", "years", "group"])
    visits = visits.drop_duplicates(["subject", "key", "diagnosis"])
    disputed = visits[visits.duplicated(["subject", "key"], keep=False)]
    both = disputed.groupby(["subject", "key"]).diagnosis.transform(" OR ".join)
    visits.loc[disputed.index, "diagnosis"] = visits.loc[disputed.index, "group"] = both
    visits = visits.drop_duplicates(["subject", "key"])
    # Ages in whole years can put two visits at one time. The milder diagnosis then comes first.
    visits = visits.assign(stage=visits.diagnosis.map({CN: 0, MCI: 1}))
    ordered = visits.sort_values(["subject", "years", "stage", "diagnosis", "key"])
    return ordered[["subject", "visit", "years", "diagnosis", "group"]].reset_index(drop=True)


def match_visits(images: pd.DataFrame, visits: pd.DataFrame, days: int) -> pd.DataFrame:
    """Each image's `diagnosis` and `visit_years`: of the visit it names, or else the nearest."""
    keys = ["subject", "visit"]
    named = images[keys].merge(visits.dropna(subset=keys), on=keys, how="left", validate="m:1")
    named = named.set_axis(images.index)[["diagnosis", "years"]]
    unnamed = named.diagnosis.isna()
    near = nearest(images[unnamed], visits, days)
    return pd.DataFrame(
        {
            "diagnosis": named.diagnosis.astype(object).mask(unnamed, near.diagnosis),
            "visit_years": named.years.mask(unnamed, near.years),
        }
    )
