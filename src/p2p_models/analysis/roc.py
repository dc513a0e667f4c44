"""ROC curves of held-out predictions."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from p2p_models.cohorts.censoring import get_weights

FALSE_POSITIVE_RATES = np.linspace(0, 1, 201)
COLUMNS = ["model", "dataset", "false_positive_rate", "true_positive_rate"]


def mean_roc(predictions: pd.DataFrame) -> pd.DataFrame:
    """Each model's curve on each dataset, averaged over the folds that have both classes.

    Sensitivity is averaged at fixed false positive rates, so the area is the mean of the folds'
    AUCs. Pooling the folds instead would rank different models' probabilities against each other.
    """
    points = []
    for names, rows in predictions.groupby(["model", "dataset"]):
        curves = [
            _interpolate_roc(fold)
            for _, fold in rows.groupby("fold")
            if fold["label"].nunique() == 2
        ]
        if curves:
            curve = [(0.0, 0.0), *zip(FALSE_POSITIVE_RATES, np.mean(curves, axis=0), strict=True)]
            points += [(*names, *point) for point in curve]
    return pd.DataFrame(points, columns=COLUMNS)


def _interpolate_roc(rows: pd.DataFrame) -> np.ndarray:
    rates = roc_curve(rows["label"], rows["probability"], sample_weight=get_weights(rows))[:2]
    return np.interp(FALSE_POSITIVE_RATES, *rates)
