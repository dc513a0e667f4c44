"""Shrinking a network's log-odds where there are too few validation subjects for Platt scaling."""

import numpy as np
import pandas as pd
from scipy.special import logit, softmax

from p2p_models.analysis.platt import EDGE, UNCHANGED
from p2p_models.cohorts.censoring import get_weights

# An effect is a log odds ratio per standard deviation of the network's log-odds. Its prior is
# exponential: most likely 0, with this mean, which is an AUC of about 0.75.
PRIOR_MEAN_EFFECT = 1.0
EFFECTS = np.linspace(0, 12, 601)


def fit_logit_shrinkage(predictions: pd.DataFrame, base_rate: float) -> tuple[float, float]:
    """A slope in (0, 1], and the intercept that makes it shrink towards `base_rate`.

    `predictions` has the validation visits' `subject label probability`; each subject counts once.
    The slope gives the posterior mean effect, unless the network claims less than that.
    """
    centre = logit(base_rate)
    deviations = logit(predictions["probability"].to_numpy(float).clip(EDGE, 1 - EDGE)) - centre
    if not deviations.any():
        return UNCHANGED
    visit_counts = predictions.groupby("subject")["label"].transform("size").to_numpy()
    censoring_weights = get_weights(predictions)
    weights = censoring_weights / censoring_weights.mean() / visit_counts
    spread = np.sqrt(np.average(deviations**2, weights=weights))
    log_odds = centre + np.outer(EFFECTS, deviations / spread)
    losses = (np.logaddexp(0, log_odds) - predictions["label"].to_numpy() * log_odds) @ weights
    slope = min(1.0, softmax(-losses - EFFECTS / PRIOR_MEAN_EFFECT) @ EFFECTS / spread)
    return float(slope), float((1 - slope) * centre)
