"""Textbook survival statistics, written as loops, as independent answers."""

import numpy as np
from scipy.stats import CensoredData, ecdf


def estimate_survival(months, events):
    """scipy's Kaplan-Meier estimate."""
    return ecdf(CensoredData.right_censored(months, ~np.asarray(events, bool))).sf


def compute_uno_auc(months, events, risks, horizon):
    """Uno et al. (2007), for data without ties between event and censoring times."""
    remaining = estimate_survival(months, ~np.asarray(events, bool))
    concordant = total = 0.0
    for case_months, event, case_risk in zip(months, events, risks, strict=True):
        if event and case_months <= horizon:
            weight = 1 / remaining.evaluate(case_months)
            for control_risk in np.asarray(risks)[np.asarray(months) > horizon]:
                concordant += weight * (
                    (case_risk > control_risk) + (case_risk == control_risk) / 2
                )
                total += weight
    return concordant / total
