"""The baselines without a network: logistic regressions on `features`."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler

from p2p_models.cohorts.censoring import get_weights, select_scored
from p2p_models.config.models import Recipe, decisions
from p2p_models.files import write_json
from p2p_models.training.features import SCHEDULE_FEATURES, has_volumes
from p2p_models.training.linear import COEFFICIENTS, baseline_features, linear_probabilities
from p2p_models.training.selection import class_weights, decide, split_roles
from p2p_models.training.store import Record, stamped

PENALTIES = (1000.0, 100.0, 10.0, 1.0, 0.1)  # Ridge strengths.
DEFAULT_PENALTY = 1.0
INNER_FOLDS = 5
# In `regional`, these features are scaled up, and so penalised less. A penalty that suits hundreds
# of parcel features would shrink the effect of age to nothing.
SCHEDULE_SCALE = 10.0


def fit_baseline(
    model: str,
    rows: pd.DataFrame,
    volumes: pd.DataFrame,
    intensities: pd.DataFrame,
    recipe: Recipe,
    out: Path,
) -> None:
    """Fit one of the `LINEAR` models on one fold's `rows`, and write `out`/model.json."""
    training, validation = split_roles(rows, out)
    rules = decisions(recipe)
    record: Record = {
        "model": model,
        "volumes": model == "regional" and has_volumes(training, volumes),
        "schedule": model == "regional",
    }
    features = baseline_features(record, training, volumes, intensities)
    features, training = features[get_weights(training) > 0], select_scored(training)
    labels, scan_weights = training["label"].to_numpy(np.int64), get_weights(training)
    weights = scan_weights * class_weights(labels, rules["weight_classes"], scan_weights)[labels]
    scaler = StandardScaler().fit(features.to_numpy(float))
    if record["schedule"]:
        scaler.scale_[features.columns.isin(SCHEDULE_FEATURES)] /= SCHEDULE_SCALE
    x = scaler.transform(features.to_numpy(float))

    penalty = _choose_penalty(x, labels, weights, _inner_folds(training))
    fitted = _regression(penalty).fit(x, labels, weights)
    coefficients = fitted.coef_[0] / scaler.scale_  # In the features' own units.
    record |= {
        "penalty": penalty,
        "intercept": float(fitted.intercept_[0] - coefficients @ scaler.mean_),
        "coefficients": dict(zip(features.columns, coefficients.tolist(), strict=True)),
    }
    held_out = baseline_features(record, validation, volumes, intensities)
    probabilities = linear_probabilities(record, held_out)[get_weights(validation) > 0]
    record |= decide(select_scored(validation), probabilities, rules["pick_threshold"])
    record["settings"] = rules
    write_json(stamped(record), out / COEFFICIENTS)


def _regression(penalty: float) -> LogisticRegression:
    return LogisticRegression(alpha=penalty, max_iter=2000)


def _inner_folds(training: pd.DataFrame) -> np.ndarray:
    """Each row's fold. People are dealt out in turn, class by class."""
    people = training.groupby("subject")["label"].mean().sort_values(kind="stable").index
    return people.get_indexer(training["subject"]) % INNER_FOLDS


def _choose_penalty(
    x: np.ndarray, labels: np.ndarray, weights: np.ndarray, folds: np.ndarray
) -> float:
    """The penalty with the least cross-validated loss among the training people."""
    splits = [folds == fold for fold in np.unique(folds)]
    if any(len(np.unique(labels[~held])) < 2 for held in splits):
        return DEFAULT_PENALTY

    def loss(penalty: float) -> float:
        probabilities = np.empty(len(labels))
        for held in splits:
            fitted = _regression(penalty).fit(x[~held], labels[~held], weights[~held])
            probabilities[held] = fitted.predict_proba(x[held])[:, 1]
        return log_loss(labels, probabilities, sample_weight=weights)

    return min(PENALTIES, key=loss)
