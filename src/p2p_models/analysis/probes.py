"""Linear probes: what can be read off a fold's embeddings in people that the probe never saw.

`features` is (rows, features), with a mean variance of about 1. `training` marks the rows to fit
on, and the others are scored, under every column of the bootstrap's `weights`.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge

from p2p_models.analysis.bootstrap import MIN_PEOPLE, resampled_mean
from p2p_models.analysis.metrics import statistics
from p2p_models.cohorts.censoring import get_weights

# The ridge penalties, as priors: the variance that the features together add to the log-odds,
# and that they add to age, relative to what they leave unexplained.
LOG_ODDS_VARIANCE, AGE_VARIANCE = 10.0, 1.0


class Score(NamedTuple):
    values: np.ndarray  # Under each column of weights.
    chance: np.ndarray | float  # What a probe that reads nothing would get.


def class_probabilities(
    rows: pd.DataFrame, target: str, features: np.ndarray, training: np.ndarray
) -> pd.DataFrame:
    """The held-out rows × classes. Empty unless two classes have enough training people."""
    people = rows[training].groupby(target)["subject"].nunique()
    known = rows[target].isin(people.index[people >= MIN_PEOPLE]).to_numpy()
    fitted, tested = known & training, known & ~training
    if min(rows[target][part].nunique() for part in (fitted, tested)) < 2:
        return pd.DataFrame()
    weights = _per_person(rows[fitted])
    totals = weights.groupby(rows[target]).transform("sum")
    balanced = weights / totals * weights.sum() / rows[target][fitted].nunique()
    probe = LogisticRegression(alpha=features.shape[1] / LOG_ODDS_VARIANCE, max_iter=1000)
    probe.fit(features[fitted], rows[target][fitted], balanced)
    return pd.DataFrame(probe.predict_proba(features[tested]), rows.index[tested], probe.classes_)


def score_classes(
    rows: pd.DataFrame, target: str, probabilities: pd.DataFrame, weights: pd.DataFrame, auc: bool
) -> dict[str, Score]:
    """Balanced accuracy and, if asked, the mean AUC of each class against the rest."""
    if probabilities.empty:
        return {}
    rows = rows.loc[probabilities.index]
    right = probabilities.idxmax(axis=1) == rows[target]
    recalls, aucs = [], []
    for level, own in rows.groupby(target):
        recalls.append(resampled_mean(right[own.index], own["subject"], weights, get_weights(own)))
        if auc:
            label = (rows[target] == level).astype(int)
            against = rows.assign(label=label, probability=probabilities[level], threshold=0.5)
            aucs.append(statistics(against, weights)["auc"])
    scores = {"balanced_accuracy": Score(_over_classes(recalls), 1 / probabilities.shape[1])}
    return scores | ({"auc": Score(_over_classes(aucs), 0.5)} if auc else {})


def score_age(
    rows: pd.DataFrame, features: np.ndarray, training: np.ndarray, weights: pd.DataFrame
) -> dict[str, Score]:
    """The mean absolute error in years, beside that of guessing the mean, and Pearson's r."""
    age, parts = rows["age"].to_numpy(float), (training, ~training)
    if any(rows["subject"][part].nunique() < MIN_PEOPLE or not np.ptp(age[part]) for part in parts):
        return {}
    shares = _per_person(rows[training])
    probe = Ridge(features.shape[1] / AGE_VARIANCE).fit(features[training], age[training], shares)
    usual = np.average(age[training], weights=shares)
    guess, truth = probe.predict(features[~training]) - usual, age[~training] - usual
    mean = partial(resampled_mean, subjects=rows["subject"][~training], weights=weights)

    def covariance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return mean(a * b) - mean(a) * mean(b)

    with np.errstate(invalid="ignore", divide="ignore"):
        r = covariance(guess, truth) / np.sqrt(covariance(guess, guess) * covariance(truth, truth))
    return {
        "mean_absolute_error": Score(mean(abs(guess - truth)), mean(abs(truth))),
        "pearson_r": Score(np.where(np.isfinite(r), r, np.nan), 0.0),
    }


def _per_person(rows: pd.DataFrame) -> pd.Series:
    """Weights that add up to 1 for each person, whose scans are far from independent."""
    return 1 / rows.groupby("subject")["subject"].transform("size")


def _over_classes(values: list[np.ndarray]) -> np.ndarray:
    """A class that a resample lacks is left out of its mean."""
    return pd.DataFrame(np.stack(values)).mean().to_numpy()
