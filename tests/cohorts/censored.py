"""MCI subjects with known conversion times, observed until they drop out or the data end."""

import numpy as np
import pandas as pd

MONTH_DAYS = 365.25 / 12
VISIT_MONTHS = np.array([0, 6, 12, 18, 24, 36, 48, 60, 72, 84, 96])
ENROLMENT_MONTHS, NEW_SCANNER_MONTH = 120, 70


def simulate_follow_up(subject_count=1500, dropout_rate=0.12, seed=0):
    """Rows of the `table` format. The data end with enrolment, and `dropout_rate` is per year.

    `true_label` is conversion within 36 months of the row, and `calendar_months` its true date.
    """
    rng = np.random.default_rng(seed)
    shape = (subject_count, len(VISIT_MONTHS))
    months = VISIT_MONTHS + (VISIT_MONTHS > 0) * rng.normal(0, 1, shape)
    calendar_months = months + rng.uniform(0, ENROLMENT_MONTHS, (subject_count, 1))
    conversion_months = rng.exponential(114, (subject_count, 1))
    dropout_months = rng.exponential(12 / dropout_rate, (subject_count, 1))
    is_attended = (months < dropout_months) & ((rng.random(shape) < 0.92) | (VISIT_MONTHS == 0))
    columns = {
        "subject": np.char.mod("S%04d", np.arange(subject_count))[:, None],
        "session": np.char.mod("M%03d", VISIT_MONTHS),
        "age": rng.uniform(60, 85, (subject_count, 1)) + months / 12,
        "diagnosis": np.where(months < conversion_months, "MCI", "AD"),
        "manufacturer": np.where(calendar_months < NEW_SCANNER_MONTH, "GE", "Siemens"),
        "true_label": conversion_months - months <= 36,
        "calendar_months": calendar_months,
    }
    is_observed = is_attended & (calendar_months < ENROLMENT_MONTHS)
    rows = pd.DataFrame({k: np.broadcast_to(v, shape)[is_observed] for k, v in columns.items()})
    days = pd.to_timedelta((rows.calendar_months * MONTH_DAYS).round(), unit="D")
    paths = "/" + rows.subject + rows.session + ".nii"
    return rows.assign(date=pd.Timestamp("2010-01-01") + days, path=paths)
