"""Scores of held-out predictions, with intervals from a bootstrap over people.

`predictions` has a row per model, dataset, fold and visit, with the columns of predictions.tsv.
`home` is the experiment's own dataset, where each person is held out from one fold's model only.
On any other dataset, each fold's model scores everyone. A row counts by any `weight` it has.
"""

import numpy as np
import pandas as pd

from p2p_models.analysis.bootstrap import ESTIMATE, over_folds, person_weights
from p2p_models.cohorts.censoring import get_weights
from p2p_models.derivatives import SCAN

METRICS = ("auc", "balanced_accuracy", "accuracy", "f1")
COLUMNS = ["model", "dataset", "aggregation", "metric", *ESTIMATE]


def score(predictions: pd.DataFrame, home: str, seed: int) -> pd.DataFrame:
    """The table metrics.tsv. A statistic that the rows cannot give is missing."""
    _check(predictions, home)
    scores = []
    ordered = predictions.sort_values(["fold", *SCAN])
    for (model, dataset), rows in ordered.groupby(["model", "dataset"]):
        weights = person_weights(rows, seed)
        for aggregation, scored in aggregations(rows, dataset == home).items():
            for metric, values in by_fold(scored, weights).items():
                names = dict(zip(COLUMNS, (model, dataset, aggregation, metric), strict=False))
                scores.append(names | over_folds(values))
    return pd.DataFrame(scores, columns=COLUMNS)


def first_visits(predictions: pd.DataFrame) -> pd.DataFrame:
    """The predictions that were made from a single scan."""
    return predictions[predictions["n_visits"] == 1]


def _check(predictions: pd.DataFrame, home: str) -> None:
    """Refuse rows that would give a plausible score that is wrong."""
    if not np.isfinite(predictions[["probability", "threshold"]].to_numpy(float)).all():
        raise ValueError("A prediction has no finite probability or threshold.")
    if predictions.duplicated(["model", "dataset", "fold", *SCAN]).any():
        raise ValueError("A visit is predicted twice by one fold's model.")
    folds = predictions[predictions["dataset"] == home].groupby("subject")["fold"].nunique()
    if (folds > 1).any():
        raise ValueError(f"Subject {folds.idxmax()} of {home} is a test person in two folds.")


def aggregations(rows: pd.DataFrame, at_home: bool) -> dict[str, pd.DataFrame]:
    """The ways to score one model's rows: fold by fold and, away from home, as an ensemble."""
    return {"folds": rows} if at_home else {"folds": rows, "ensemble": _ensemble(rows)}


def _ensemble(rows: pd.DataFrame) -> pd.DataFrame:
    """The fold models as one: the mean of their probabilities, and of their thresholds."""
    visits = rows.groupby([*SCAN, *rows.columns.intersection(["label", "weight"])], as_index=False)
    return visits[["probability", "threshold"]].mean().assign(fold=0)


def by_fold(rows: pd.DataFrame, weights: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each metric as folds × columns of `weights`; missing where a fold lacks a class it needs."""
    folds = [statistics(fold, weights) for _, fold in rows.groupby("fold")]
    return {metric: pd.DataFrame(np.stack([f[metric] for f in folds])) for metric in METRICS}


def statistics(rows: pd.DataFrame, weights: pd.DataFrame) -> dict[str, np.ndarray]:
    """Each metric of one model's rows, under every column of `weights` at once."""
    ranked = rows.sort_values("probability")
    negative, positive = ranked[ranked["label"] == 0], ranked[ranked["label"] == 1]
    negative_weights, positive_weights = (  # visits × columns
        weights.loc[part["subject"]].to_numpy() * get_weights(part)[:, None]
        for part in (negative, positive)
    )
    negatives, positives = negative_weights.sum(axis=0), positive_weights.sum(axis=0)
    tn = negative_weights[negative["probability"] < negative["threshold"]].sum(axis=0)
    tp = positive_weights[positive["probability"] >= positive["threshold"]].sum(axis=0)

    # Mann-Whitney: a positive wins against the negatives below it, and half against its ties.
    lowest = np.zeros((len(negative) + 1, weights.shape[1]), dtype=negative_weights.dtype)
    np.cumsum(negative_weights, axis=0, out=lowest[1:])
    below = negative["probability"].searchsorted(positive["probability"], side="left")
    up_to = negative["probability"].searchsorted(positive["probability"], side="right")
    wins = (positive_weights * (lowest[below] + lowest[up_to])).sum(axis=0) / 2

    with np.errstate(invalid="ignore"):
        return {
            "auc": wins / (positives * negatives),
            "balanced_accuracy": (tp / positives + tn / negatives) / 2,
            "accuracy": (tp + tn) / (positives + negatives),
            "f1": np.where(positives > 0, 2 * tp / (tp + positives + negatives - tn), np.nan),
        }
