"""Cohorts from a short notation: "MCI@0 scan@-20 AD*@365".

Each word is a clinical visit, a scan, or (with *) both on one row, and its day.
"""

import pandas as pd

from p2p_models.cohorts.read import cohort_from_rows


def rows_of(courses):
    rows = []
    for subject, course in courses.items():
        for word in course.split():
            what, day = word.split("@")
            scanned = what == "scan" or what.endswith("*")
            rows.append(
                {
                    "subject": subject,
                    "session": f"{'' if scanned else 'visit'}{day}",
                    "path": f"/{subject}/{day}.nii" if scanned else None,
                    "date": pd.Timestamp("2010-01-01") + pd.Timedelta(int(day), "D"),
                    "age": 70 + int(day) / 365.25,
                    "diagnosis": None if what == "scan" else what.removesuffix("*"),
                }
            )
    return pd.DataFrame(rows)


def cohort_of(**courses):
    return cohort_from_rows(rows_of(courses))
