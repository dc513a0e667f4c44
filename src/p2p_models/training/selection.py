"""What training reads from the labels: class weights, and choices made on validation people."""

from pathlib import Path

import numpy as np
import pandas as pd

from p2p_models.cohorts.censoring import get_weights
from p2p_models.errors import StudyError

MIN_VALIDATION_PEOPLE = 10  # In each class. Fewer would choose by luck.
DEFAULT_THRESHOLD = 0.5


def split_roles(rows: pd.DataFrame, out: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The training and validation rows of the model in `out`. Test people go no further."""
    training, validation = (rows[rows["role"] == role] for role in ("train", "validation"))
    for label, n_people in enumerate(people_by_class(training)):
        if n_people == 0:
            raise StudyError(
                f"Cannot train {out}: no training person with label {label} has a scan that "
                "passed QC. See the dataset's qc.tsv for the reasons."
            )
    return training, validation


def people_by_class(rows: pd.DataFrame) -> list[int]:
    return [rows.loc[rows["label"] == label, "subject"].nunique() for label in (0, 1)]


def enough_validation(validation: pd.DataFrame) -> bool:
    return min(people_by_class(validation)) >= MIN_VALIDATION_PEOPLE


def class_weights(
    labels: np.ndarray, balance: bool, weights: np.ndarray | None = None
) -> np.ndarray:
    """A weight for each class. Times the rows' `weights`, they have a mean of 1 over `labels`."""
    totals = np.bincount(labels, weights, minlength=2)
    return len(labels) / (2 * totals if balance else np.full(2, totals.sum()))


def compute_prior_shift(training: pd.DataFrame, balance: bool) -> float:
    """What to add to the log-odds of a model trained on these rows, to undo its class weights."""
    labels = training["label"].to_numpy(np.int64)
    negative, positive = class_weights(labels, balance, get_weights(training))
    return float(np.log(negative / positive))


def auc(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The area under the ROC curve, or NaN without both classes."""
    _, negatives, positives = _sum_by_score(labels, scores, weights)
    if not negatives.any() or not positives.any():
        return np.nan
    wins = positives @ (negatives.cumsum() - negatives / 2)
    return float(wins / (negatives.sum() * positives.sum()))


def best_threshold(
    labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """The threshold with the best balanced accuracy; of equals, the one nearest to 0.5."""
    values, negatives, positives = _sum_by_score(labels, probabilities.astype(float), weights)
    candidates = np.append((values[1:] + values[:-1]) / 2, [0, DEFAULT_THRESHOLD])
    candidates = candidates[np.argsort(np.abs(candidates - DEFAULT_THRESHOLD), kind="stable")]
    # Specificity plus sensitivity less 1. Without weights it is exact, so that equals are equal.
    gains = np.append(0, np.cumsum(negatives * positives.sum() - positives * negatives.sum()))
    return float(candidates[gains[values.searchsorted(candidates)].argmax()])


def _sum_by_score(
    labels: np.ndarray, scores: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct scores in ascending order, and the weight of label 0 and of label 1 at each."""
    values, indices = np.unique(scores, return_inverse=True)
    totals = np.bincount(2 * indices + labels, weights, minlength=2 * len(values))
    return values, totals[::2], totals[1::2]


def decide(validation: pd.DataFrame, probabilities: np.ndarray, pick_threshold: bool) -> dict:
    """A model's threshold, with what a reader needs to judge it."""
    enough = enough_validation(validation)
    threshold = DEFAULT_THRESHOLD
    if pick_threshold and enough:
        labels = validation["label"].to_numpy()
        threshold = best_threshold(labels, probabilities, get_weights(validation))
    return {
        "threshold": threshold,
        "validation_people": people_by_class(validation),
        "enough_validation": enough,
    }
