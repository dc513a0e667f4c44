"""Whether test subjects convert as often as their Cox models predict."""

import warnings

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.exceptions import ConvergenceError, ConvergenceWarning

from p2p_models.analysis.cox import MIN_EVENTS
from p2p_models.analysis.landmarks import round_to_scheduled_visits

HORIZONS = (12, 18, 24, 30, 36)  # Months after the landmark.
PROBABILITY_COLUMNS = {horizon: f"probability_{horizon}" for horizon in HORIZONS}
TERTILES = ("low", "middle", "high")
MIN_TERTILE_SIZE = 10
KEYS = ["model", "landmark"]


def compare_predicted_with_observed(risks: pd.DataFrame) -> pd.DataFrame:
    """Mean predicted and Kaplan-Meier risk by horizon, of `all` subjects and of each tertile."""
    rows = []
    for keys, landmark_risks in risks.groupby(KEYS):
        for horizon, column in PROBABILITY_COLUMNS.items():
            scored = landmark_risks.dropna(subset=column).sort_values(column, kind="stable")
            groups = {"all": scored}
            if len(scored) >= len(TERTILES) * MIN_TERTILE_SIZE:
                parts = np.array_split(np.arange(len(scored)), len(TERTILES))
                groups |= {name: scored.iloc[p] for name, p in zip(TERTILES, parts, strict=True)}
            for name, group in groups.items():
                observed = _estimate_observed_risk(group, horizon)
                rows.append((*keys, horizon, name, len(group), group[column].mean(), *observed))
    columns = ["horizon", "group", "subjects", "predicted", "observed", "ci_low", "ci_high"]
    return pd.DataFrame(rows, columns=[*KEYS, *columns])


def estimate_calibration_slopes(risks: pd.DataFrame) -> pd.DataFrame:
    """The Cox coefficient of test subjects' `risk`, stratified by fold, with a Wald interval."""
    rows = [
        (*keys, *_fit_slope(group.dropna(subset="risk"))) for keys, group in risks.groupby(KEYS)
    ]
    return pd.DataFrame(rows, columns=[*KEYS, "mean", "ci_low", "ci_high"])


def _estimate_observed_risk(group: pd.DataFrame, horizon: int) -> tuple[float, float, float]:
    """The estimate and its interval. NaN if censoring ends the follow-up before `horizon`."""
    if group.empty:
        return np.nan, np.nan, np.nan
    months = round_to_scheduled_visits(group)
    fitted = KaplanMeierFitter().fit(months, group["event"], timeline=[0, horizon])
    observed = fitted.cumulative_density_.iloc[-1, 0]
    if months.max() < horizon and observed < 1:
        return np.nan, np.nan, np.nan
    # Greenwood's variance is 0 at either end, which is no interval.
    interval = fitted.confidence_interval_cumulative_density_.iloc[-1]
    return (observed, *sorted(interval)) if 0 < observed < 1 else (observed, np.nan, np.nan)


def _fit_slope(risks: pd.DataFrame) -> tuple[float, float, float]:
    spread = risks["risk"].std()
    if risks["event"].sum() < MIN_EVENTS or not spread > 0:
        return np.nan, np.nan, np.nan
    table = risks[["fold", "months", "event"]].assign(risk=risks["risk"] / spread)
    try:
        with warnings.catch_warnings(action="error", category=ConvergenceWarning):
            fitted = CoxPHFitter().fit(table, "months", "event", strata="fold")
    except (ConvergenceError, ConvergenceWarning):  # A perfect ranking has no finite slope.
        return np.nan, np.nan, np.nan
    low, high = fitted.confidence_intervals_.loc["risk"] / spread
    return fitted.params_["risk"] / spread, low, high
