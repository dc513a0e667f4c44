"""Grouping images into visits, and choosing one T1 for each."""

from collections.abc import Sequence

import pandas as pd

from p2p_models.cohorts.timeline import YEAR
from p2p_models.cohorts.vocabulary import each, natural_key

# ADNI1's 1.5 T and 3 T scans of one visit can be weeks apart; its closest visits, three months.
SAME_VISIT_DAYS = 60
REPEAT = "another T1 of the same visit is used"
# The last tie-breakers, for one file that a table lists twice.
DETAILS = ["age", "site", "manufacturer", "field_strength"]


def sessions_of(records: pd.DataFrame) -> pd.Series:
    """Each record's `session` or, if it has none, a label such as 20110304 or age70p50.

    Capped ages aside, that depends on the record's own date or age alone, so no other scan can
    rename its files.
    """
    by_age = each(records.age, lambda age: f"age{age:.2f}".replace(".", "p"))
    by_date = each(records.date, lambda date: f"{date:%Y%m%d}")
    by_age = by_age.where(records.session.isna() & by_date.isna())
    # Equal capped ages do not imply one visit, so those records are numbered by file name.
    is_shared = by_age.notna() & records.assign(key=by_age).duplicated(["subject", "key"], False)
    capped = records[is_shared & (records.age_capped == 1)]
    if len(capped):
        names = each(capped.source, natural_key).fillna("~" + capped.index.to_series().astype(str))
        numbers = names.groupby(capped.subject).transform(lambda n: n.factorize(sort=True)[0] + 1)
        by_age[capped.index] += "n" + numbers.astype(str)
    return records.session.where(records.session.notna(), by_date.where(by_date.notna(), by_age))


def choose_scans(
    images: pd.DataFrame, preference: Sequence[str], sessions_are_visits: bool
) -> pd.DataFrame:
    """`images` with a `session` each, and a `reason` on all but the best candidate of a visit.

    A candidate's `chosen_row` is the index of that best one, and its `priority` is 0 for the best.
    """
    images = images.assign(session=sessions_of(images))
    candidates = images[images.reason.isna()].sort_values(["subject", "years"])
    follows = candidates.groupby("subject").years.diff() * YEAR <= SAME_VISIT_DAYS
    candidates = candidates.assign(
        group=candidates.session if sessions_are_visits else (~follows).cumsum(),
        name=each(candidates.source, natural_key),
    ).sort_values([*preference, "years", "name", "source", "image_id", *DETAILS])
    repeats = candidates.duplicated(["subject", "group"])
    images.loc[candidates.index[repeats], "reason"] = REPEAT
    by_visit = candidates.assign(row=candidates.index).groupby(["subject", "group"], dropna=False)
    return images.assign(chosen_row=by_visit.row.transform("first"), priority=by_visit.cumcount())
