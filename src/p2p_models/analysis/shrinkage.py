"""Calibrating a Cox model for subjects whom neither it nor the networks under it were fitted on.

A network's summaries of its own training subjects encode their outcomes, so a Cox model of those
summaries is overconfident on anyone else. No penalty on that fit can detect this.
"""

import math
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter, NelsonAalenFitter
from lifelines.exceptions import ConvergenceWarning

from p2p_models.analysis.cox import fit_cox
from p2p_models.analysis.prognosis import Cox

# The standard deviation of the prior, around 0, on the log hazard ratio per standard deviation of
# the risk. It weighs as much as four conversions.
PRIOR_EFFECT = 0.5
MIN_SHRINKAGE = 0.01  # Positive, so that the ranking of subjects, and so the C-index, is kept.
MAX_LEFT_OUT_FRACTION = 0.25  # Of the subjects, in one inner fit.


def fit_calibrated_cox(
    summaries: np.ndarray, months: np.ndarray, events: np.ndarray, is_unseen: np.ndarray
) -> Cox | None:
    """`fit_cox`, with its log hazard ratios shrunk and its baseline refitted.

    `is_unseen` marks the subjects whose outcomes had no part in making the `summaries`.
    """
    cox = fit_cox(summaries, months, events)
    if cox is None:
        return None
    fitted_risks = cox.risk(summaries)
    risks = _cross_fit_risks(summaries, months, events, is_unseen)
    is_scored = ~np.isnan(risks)
    shrinkage = _estimate_shrinkage(
        risks[is_scored], months[is_scored], events[is_scored], fitted_risks.var()
    )
    times, baseline = _fit_baseline(shrinkage * fitted_risks[is_unseen], months, events)
    return replace(cox, weights=shrinkage * cox.weights, months=times, baseline=baseline)


def _cross_fit_risks(
    summaries: np.ndarray, months: np.ndarray, events: np.ndarray, is_unseen: np.ndarray
) -> np.ndarray:
    """Each unseen subject's risk under a Cox model fitted without them; NaN for the others."""
    risks = np.full(len(summaries), np.nan)
    indices = np.flatnonzero(is_unseen)
    indices = indices[np.lexsort((months[indices], events[indices]))]  # Stratifies the splits.
    split_count = math.ceil(len(indices) / len(summaries) / MAX_LEFT_OUT_FRACTION)
    for split in range(split_count):
        left_out = indices[split::split_count]
        training = (np.delete(values, left_out, axis=0) for values in (summaries, months, events))
        if cox := fit_cox(*training):
            risks[left_out] = cox.risk(summaries[left_out])
    return risks


def _estimate_shrinkage(
    risks: np.ndarray, months: np.ndarray, events: np.ndarray, training_variance: float
) -> float:
    """The posterior mode of the Cox coefficient of `risks`, between `MIN_SHRINKAGE` and 1."""
    count = len(risks)
    if not events.any() or risks.std() < 1e-8:
        return MIN_SHRINKAGE
    # Two subjects' worth of the training variance steadies that of a few subjects.
    variance = (count * risks.var() + 2 * training_variance) / (count + 1)
    # lifelines penalises the standardised coefficient, once for each subject.
    penalizer = variance / (PRIOR_EFFECT**2 * risks.var(ddof=1) * count)
    table = pd.DataFrame({"risk": risks, "months": months, "event": events})
    # Its warnings are of separation and low variance, which the prior takes care of.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = CoxPHFitter(penalizer=penalizer).fit(table, "months", "event")
    return float(np.clip(fitted.params_["risk"], MIN_SHRINKAGE, 1))


def _fit_baseline(
    risks: np.ndarray, months: np.ndarray, events: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Times, and the baseline survival under which the mean curve of `risks` is the cohort's.

    Breslow's estimate would pair each outcome with a training risk, which is overfitted.
    """
    hazard = NelsonAalenFitter().fit(months, events).cumulative_hazard_.iloc[:, 0]
    ratios = np.exp(risks) if len(risks) else np.ones(1)
    candidates = np.append(0, np.geomspace(1e-6, 1e3, 1000))
    mean_risks = -np.expm1(-np.outer(candidates, ratios)).mean(axis=1)
    baseline = np.interp(-np.expm1(-hazard.to_numpy()), mean_risks, candidates)
    return hazard.index.to_numpy(float), np.exp(-baseline)
