"""How well probabilities match what happens, before and after calibration."""

import numpy as np
import pandas as pd

from p2p_models.analysis.bootstrap import (
    ESTIMATE,
    estimate,
    over_folds,
    person_weights,
    resampled_mean,
)
from p2p_models.analysis.platt import calibrate
from p2p_models.cohorts.censoring import get_weights

# The column that holds each kind of probability.
KINDS = {"raw": "probability", "calibrated": "calibrated_probability"}
PEOPLE_PER_BIN, MIN_BINS, MAX_BINS = 10, 2, 10
NAMES = ["model", "dataset", "probabilities"]


def calibration_tables(
    predictions: pd.DataFrame, parameters: pd.DataFrame, seed: int
) -> dict[str, pd.DataFrame]:
    """The product's tables. `parameters` has `model fold slope intercept calibrated`."""
    lines = predictions[["model", "fold"]].merge(parameters, how="left", validate="many_to_one")
    calibrated = calibrate(predictions["probability"], *lines[["slope", "intercept"]].to_numpy().T)
    is_changed = lines["calibrated"] | (lines["slope"] != 1)
    predictions = predictions.assign(
        calibrated_probability=np.where(is_changed, calibrated, predictions["probability"])
    )
    scores, bins = [], []
    for dataset, everyone in predictions.groupby("dataset"):
        weights = person_weights(everyone, seed)
        for model, rows in everyone.groupby("model"):
            for kind, column in KINDS.items():
                names = dict(zip(NAMES, (model, dataset, kind), strict=True))
                scored = rows.assign(probability=rows[column])
                scores.append(names | _brier(scored, weights))
                bins += [names | point for point in _curve(scored, weights)]
    return {
        "parameters": parameters,
        "predictions": predictions,
        "brier": pd.DataFrame(scores, columns=[*NAMES, *ESTIMATE, "base_rate_score"]),
        "curves": pd.DataFrame(bins),
    }


def _brier(rows: pd.DataFrame, weights: pd.DataFrame) -> dict[str, float]:
    """Beside it, the score of giving everyone their fold's share of label 1."""
    folds = [fold for _, fold in rows.groupby("fold")]
    by_fold = [_resample_mean((f["probability"] - f["label"]) ** 2, f, weights) for f in folds]
    share = np.array([np.average(fold["label"], weights=get_weights(fold)) for fold in folds])
    return over_folds(np.stack(by_fold)) | {"base_rate_score": (share * (1 - share)).mean()}


def _curve(rows: pd.DataFrame, weights: pd.DataFrame) -> list[dict[str, float]]:
    """The folds pooled, in bins of about equal size. Equal probabilities share a bin."""
    n_bins = np.clip(rows["subject"].nunique() // PEOPLE_PER_BIN, MIN_BINS, MAX_BINS)
    places = (rows["probability"].rank(method="min") - 1) * n_bins // len(rows)
    points = []
    for _, own in rows.groupby(places.to_numpy()):
        observed = estimate(_resample_mean(own["label"], own, weights))
        size = {"people": own["subject"].nunique(), "predictions": len(own)}
        predicted = np.average(own["probability"], weights=get_weights(own))
        means = {"predicted": predicted, "observed": observed.pop("mean")}
        points.append(size | means | observed)
    return points


def _resample_mean(values: pd.Series, rows: pd.DataFrame, weights: pd.DataFrame) -> np.ndarray:
    return resampled_mean(values, rows["subject"], weights, get_weights(rows))
