"""Calibrating every model of every fold, on that fold's validation people."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from p2p_models.analysis.logit_shrinkage import fit_logit_shrinkage
from p2p_models.analysis.platt import UNCHANGED, fit_platt
from p2p_models.cohorts.censoring import get_weights, select_scored
from p2p_models.training.rows import passed
from p2p_models.training.scoring import predict_folds, read_prior_shifts
from p2p_models.training.selection import enough_validation, people_by_class


def fit_calibration(job: Mapping[str, Any], files: Mapping[str, Any]) -> pd.DataFrame:
    """`model fold slope intercept calibrated prior_shift`, from the plan's validation `predict`."""
    parameters = []
    for number, fold in enumerate(job["folds"]):
        lines = dict.fromkeys(fold["folders"], UNCHANGED)
        enough = enough_validation(passed(fold["rows"], files["qc"]))
        if enough:
            for model, rows in predict_folds({**job, "folds": [fold]}, files).groupby("model"):
                labels, probabilities = rows["label"].to_numpy(), rows["probability"].to_numpy()
                lines[model] = fit_platt(
                    labels, probabilities, people_by_class(rows), get_weights(rows)
                )
        else:
            lines |= _shrink_networks({**job, "folds": [fold]}, files)
        shifts = read_prior_shifts(fold, files)
        parameters += [(model, number, *lines[model], enough, shifts[model]) for model in lines]
    columns = ["model", "fold", "slope", "intercept", "calibrated", "prior_shift"]
    return pd.DataFrame(parameters, columns=columns)


def _shrink_networks(
    job: Mapping[str, Any], files: Mapping[str, Any]
) -> dict[str, tuple[float, float]]:
    """Each network's slope and intercept in the job's one fold. Baselines have a ridge penalty."""
    (fold,) = job["folds"]
    if select_scored(passed(fold["rows"], files["qc"])).empty:
        return {}
    training = select_scored(passed(fold["training_rows"], files["home_qc"]))
    base_rate = float(np.average(training["label"], weights=get_weights(training)))
    predictions = predict_folds(job, files)
    return {
        model: fit_logit_shrinkage(predictions[predictions["model"] == model], base_rate)
        for model in fold["caches"]
    }
