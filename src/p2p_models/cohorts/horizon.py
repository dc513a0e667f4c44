"""Whether conversion happens within a horizon. All times are in months after the scan."""

import numpy as np
from numpy.typing import ArrayLike

# A scheduled visit may be this early or late, and still be the visit at the horizon.
VISIT_WINDOW_MONTHS = 3.0
# The end of the data is compared to the nearest month: three years can be 1,095 or 1,096 days.
HALF_MONTH = 0.5


def assign_horizon_labels(
    clear_months: ArrayLike, conversion_months: ArrayLike, horizon_months: float
) -> np.ndarray:
    """1 if dementia is diagnosed by the visit at the horizon, 0 if it is ruled out, else NaN.

    `clear_months` is the last dementia-free visit, and `conversion_months` the first AD visit or
    NaN. The outcome is also unknown if the horizon lies in a gap between the two.
    """
    window = min(VISIT_WINDOW_MONTHS, horizon_months / 2)
    is_case = np.asarray(conversion_months) <= horizon_months + window
    is_control = np.asarray(clear_months) >= horizon_months - window
    return np.select([is_case, is_control], [1, 0], np.nan)


def is_horizon_in_data(data_end_months: ArrayLike, horizon_months: float) -> np.ndarray:
    """Where it is not, a conversion could be observed, but its absence could not."""
    return np.asarray(data_end_months) >= horizon_months - HALF_MONTH
