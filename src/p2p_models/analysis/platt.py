"""Platt scaling: a logistic regression of the label on a model's log-odds. Needs numpy alone."""

import numpy as np
from numpy.typing import ArrayLike

UNCHANGED = (1.0, 0.0)  # The slope and intercept that leave probabilities as they are.
EDGE = 1e-15  # Keeps the log-odds of 0 and 1 finite.
MAX_STEPS = 200


def calibrate(probabilities: ArrayLike, slope: ArrayLike, intercept: ArrayLike) -> np.ndarray:
    """The probabilities whose log-odds are `slope` times those given, plus `intercept`."""
    return _expit(np.asarray(slope) * _logit(probabilities) + np.asarray(intercept))


def shift_log_odds(probabilities: ArrayLike, shift: float) -> np.ndarray:
    """Add `shift` to the log-odds. Unlike `calibrate`, it clips nothing, so it makes no ties."""
    values = np.asarray(probabilities, float)
    with np.errstate(divide="ignore", over="ignore"):
        return 1 / (1 + np.exp(-shift) * (1 - values) / values) if shift else values


def fit_platt(
    labels: np.ndarray,
    probabilities: np.ndarray,
    people: list[int],
    weights: np.ndarray | None = None,
) -> tuple[float, float]:
    """The slope and intercept of the greatest likelihood. `people` counts those of each label.

    Platt's targets stop short of 0 and 1, so that a few people who are told apart perfectly give
    no certainty. The slope is never negative: calibration does not turn a ranking round.
    """
    weights = np.ones(len(labels)) if weights is None else weights
    targets = np.where(labels == 1, (people[1] + 1) / (people[1] + 2), 1 / (people[0] + 2))
    design = np.column_stack([_logit(probabilities), np.ones(len(labels))])

    def loss(line: np.ndarray) -> float:
        return weights @ (np.logaddexp(0, design @ line) - targets * (design @ line))

    flat = line = np.array([0.0, _logit(np.average(targets, weights=weights))])
    if np.ptp(design[:, 0]) == 0:
        return 0.0, float(flat[1])
    for _ in range(MAX_STEPS):  # Newton's method, with steps halved until they descend.
        fitted = _expit(design @ line)
        curvature = design.T * (weights * fitted * (1 - fitted)) @ design
        step = np.linalg.lstsq(curvature, design.T @ (weights * (fitted - targets)))[0]
        while loss(line - step) > loss(line):
            step /= 2
        line = line - step
        if np.abs(step).max() < 1e-10:
            break
    slope, intercept = line if line[0] > 0 else flat
    return float(slope), float(intercept)


def _logit(probabilities: ArrayLike) -> np.ndarray:
    clipped = np.clip(np.asarray(probabilities, float), EDGE, 1 - EDGE)
    return np.log(clipped) - np.log1p(-clipped)


def _expit(log_odds: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -log_odds))
