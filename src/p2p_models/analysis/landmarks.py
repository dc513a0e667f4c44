"""Who is at risk of conversion at each landmark, and for how long they are followed."""

import numpy as np
import pandas as pd

from p2p_models.analysis.prognosis import GRACE_MONTHS, LANDMARKS
from p2p_models.cohorts.horizon import VISIT_WINDOW_MONTHS

STATUSES = ("converted", "censored", "converted_before", "no_follow_up", "no_scan")


def landmark_people(scans: pd.DataFrame, times: pd.DataFrame) -> pd.DataFrame:
    """`landmark subject session months event status`, for each landmark and person of `times`.

    `scans` has `subject session months`, and `times` has `subject months event` on the same clock.
    `session` is the last scan that the landmark takes. The result's `months` run from the later
    of that scan and the landmark, to conversion or censoring.
    """
    if not times["event"].isin([0, 1]).all() or not np.isfinite(times["months"]).all():
        raise ValueError("Each person needs a finite time, and an event of 0 or 1.")
    tables = []
    for landmark in LANDMARKS:
        taken = scans[scans["months"] <= landmark + GRACE_MONTHS]
        latest = taken.sort_values("months", kind="stable").groupby("subject").last()
        people = times.join(latest, on="subject", rsuffix="_scan")
        months = people["months"] - np.fmax(people["months_scan"].astype(float), landmark)
        converts, ended = people["event"] == 1, months <= 0
        status = np.select(
            [ended & converts, ended, people["session"].isna(), converts],
            ["converted_before", "no_follow_up", "no_scan", "converted"],
            "censored",
        )
        tables.append(people.assign(landmark=landmark, months=months.round(3), status=status))
    columns = ["landmark", "subject", "session", *times.columns.drop("subject"), "status"]
    return pd.concat(tables, ignore_index=True)[columns]


def at_risk(people: pd.DataFrame) -> pd.DataFrame:
    """The rows of `landmark_people` that a Cox model is fitted or scored on."""
    followed = people["status"].isin(["converted", "censored"])
    return people[followed].drop(columns="status").reset_index(drop=True)


def round_to_scheduled_visits(rows: pd.DataFrame) -> np.ndarray:
    """`months`, with each visit within the window of month 6, 12, 18 and so on moved to that month.

    Otherwise a survival curve read at a horizon omits the conversions of that visit's later half.
    As in `concordance.dynamic_auc`, rows without `gap_months` have exact times, which are kept.
    """
    months = rows["months"].to_numpy(float)
    if "gap_months" not in rows:
        return months
    step = 2 * VISIT_WINDOW_MONTHS
    return np.where(months > VISIT_WINDOW_MONTHS, step * np.ceil(months / step - 0.5), months)


def count_people(people: pd.DataFrame) -> pd.DataFrame:
    """`landmark at_risk`, then the number of people with each status."""
    counts = pd.crosstab(people["landmark"], people["status"])
    counts = counts.reindex(index=LANDMARKS, columns=STATUSES, fill_value=0)
    counts.insert(0, "at_risk", counts["converted"] + counts["censored"])
    return counts.rename_axis(index="landmark", columns=None).reset_index()
