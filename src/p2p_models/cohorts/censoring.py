"""Inverse probability of censoring weights: labelled scans also represent those lost to follow-up.

`scans` has `label`, NaN where the outcome is unknown, with `clear_months` and `conversion_months`
as in `cohorts.horizon`.
"""

import numpy as np
import pandas as pd

from p2p_models.cohorts.horizon import VISIT_WINDOW_MONTHS

# Below this probability of follow-up to the horizon, a few scans would carry all of the weight.
MIN_RETENTION = 0.2
MIN_STRATUM_SCANS = 20
# The least reduction in the sum of squares for which a stratum is split: a chi-squared above 10.
MIN_SPLIT_GAIN = 2.5
# This many censored scans after the last stable one show that follow-up ends there.
MIN_TRAILING_CENSORED = 10


def get_weights(scans: pd.DataFrame) -> np.ndarray:
    """Each row's `weight`. Only a task with a horizon has that column; otherwise it is 1."""
    return scans["weight"].to_numpy(float) if "weight" in scans else np.ones(len(scans), np.int32)


def select_scored(scans: pd.DataFrame) -> pd.DataFrame:
    """Drop the rows of weight 0, which have no label and are only part of later rows' histories."""
    return scans[scans["weight"] > 0].astype({"label": int}) if "weight" in scans else scans


def drop_trailing_scans(scans: pd.DataFrame) -> pd.DataFrame:
    """Drop the scans that are later than every stable one, in the subject's time or by date.

    Only a converter could get a label there. `assign_strata` needs a larger cohort to detect that.
    """
    for column in ("years", "calendar_years"):
        last_stable_years = scans.loc[scans["label"] == 0, column].max()
        is_trailing = scans[column] > last_stable_years + VISIT_WINDOW_MONTHS / 12
        if _is_censored(scans[is_trailing]).sum() >= MIN_TRAILING_CENSORED:
            scans = scans[~is_trailing]
    return scans


def assign_strata(scans: pd.DataFrame) -> pd.Series:
    """A stratum of similar follow-up for each scan, or NaN if its retention is too low.

    A regression tree predicts follow-up to the horizon from what is known at the scan. So it also
    finds the end of the data where dates are absent or shifted, or where one site ends early.
    """
    # Imported late: it takes a second, and only a task with a horizon needs it.
    from sklearn.tree import DecisionTreeRegressor

    is_retained = (scans["label"] == 0).to_numpy()
    is_fitted = is_retained | _is_censored(scans)
    if is_fitted.sum() < MIN_STRATUM_SCANS:
        return pd.Series(0.0, scans.index)
    columns = ["years", "calendar_years", "age", "field_strength", "manufacturer"]
    features = pd.get_dummies(scans[columns], columns=["manufacturer"]).to_numpy(float)
    tree = DecisionTreeRegressor(
        min_samples_leaf=MIN_STRATUM_SCANS,
        min_impurity_decrease=MIN_SPLIT_GAIN / is_fitted.sum(),
        random_state=0,
    ).fit(features[is_fitted], is_retained[is_fitted])
    strata = pd.Series(tree.apply(features), scans.index, float)
    return strata.where(tree.predict(features) >= MIN_RETENTION)


def compute_censoring_weights(scans: pd.DataFrame, horizon_months: float) -> pd.Series:
    """Each scan's weight within its `stratum`; 0 without a label or a stratum."""
    weights = pd.Series(0.0, scans.index)
    for _, stratum in scans.groupby("stratum"):
        weights[stratum.index] = _compute_stratum_weights(stratum, horizon_months)
    return weights.round(4)  # They enter job digests.


def estimate_retention(months: np.ndarray, is_observed: np.ndarray) -> np.ndarray:
    """The Kaplan-Meier probability of not being censored before each of `months`."""
    times, indices = np.unique(months, return_inverse=True)
    censored = np.bincount(indices, ~is_observed)
    at_risk = len(months) - np.sort(months).searchsorted(times, side="right") + censored
    return np.append(1.0, np.cumprod(1 - censored / np.maximum(at_risk, 1)))[indices]


def _is_censored(scans: pd.DataFrame) -> np.ndarray:
    return (scans["label"].isna() & scans["conversion_months"].isna()).to_numpy()


def _compute_stratum_weights(scans: pd.DataFrame, horizon_months: float) -> np.ndarray:
    labels, clear, conversion = scans[["label", "clear_months", "conversion_months"]].to_numpy().T
    is_observed = ~_is_censored(scans)
    # A converter was at risk of dropping out after their last dementia-free visit, and not after
    # the next. The midpoint keeps that order when visits scatter around their scheduled month.
    exit_months = np.where(np.isnan(conversion), clear, (clear + conversion) / 2)
    exit_months[labels == 0] = np.inf
    weights = is_observed / estimate_retention(exit_months, is_observed)

    # A conversion in a gap that spans the horizon has no label. Its weight goes to both classes,
    # in proportion to the part of the gap on each side.
    in_gap = is_observed & np.isnan(labels)
    early_fraction = ((horizon_months - clear) / (conversion - clear))[in_gap]
    for label, fraction in enumerate((1 - early_fraction, early_fraction)):
        if (in_class := labels == label).any():
            weights[in_class] *= 1 + weights[in_gap] @ fraction / weights[in_class].sum()
    return np.where(in_gap, 0, weights)
