"""Any trained model's prediction at each visit."""

from pathlib import Path

import numpy as np
import pandas as pd
from safetensors import safe_open

from p2p_models.cohorts.censoring import get_weights, select_scored
from p2p_models.config.catalogue import LINEAR, LONGITUDINAL
from p2p_models.derivatives import SCAN
from p2p_models.training.linear import baseline_features, linear_probabilities, read_baseline
from p2p_models.training.selection import compute_prior_shift
from p2p_models.training.store import WEIGHTS, check_cache, read_record
from p2p_models.training.visits import cache_positions, visit_counts


def predict(
    model: str,
    folder: Path,
    rows: pd.DataFrame,
    cache: Path | None,
    volumes: pd.DataFrame,
    intensities: pd.DataFrame,
) -> pd.DataFrame:
    """`subject session n_visits label probability threshold`, for the model trained in `folder`.

    A probability is that of label 1 as trained, from the row's visit and the earlier ones in
    `rows`. The networks read `cache`, `regional` the two tables, and `metadata` further columns of
    `rows`. A `weight` column is passed on, and rows of weight 0 get no prediction.
    """
    if model in LINEAR:
        record = read_baseline(folder)
        features = baseline_features(record, rows, volumes, intensities)
        probabilities = linear_probabilities(record, features)
    elif cache is None:
        raise ValueError(f"`{model}` predicts from an embedding cache, and none was given")
    else:
        record = read_record(folder / WEIGHTS)
        probabilities = _from_cache(model, folder, rows, cache)
    table = (
        rows[SCAN]
        .reset_index(drop=True)
        .assign(
            n_visits=visit_counts(rows),
            label=rows["label"].to_numpy(),
            probability=probabilities,
            threshold=record["threshold"],
        )
    )
    return select_scored(table.assign(weight=get_weights(rows))) if "weight" in rows else table


def read_prior_shift(model: str, directory: Path, training: pd.DataFrame) -> float:
    """The change in log-odds that undoes the class weights of a model trained on `training`."""
    record = read_baseline(directory) if model in LINEAR else read_record(directory / WEIGHTS)
    # A baseline stored by release 0.1 has no settings, and predicts as it did.
    return compute_prior_shift(training, record.get("settings", {}).get("weight_classes", False))


def _from_cache(model: str, folder: Path, rows: pd.DataFrame, cache: Path) -> np.ndarray:
    check_cache(cache, folder)
    if model not in LONGITUDINAL:
        with safe_open(cache, framework="numpy") as file:
            return file.get_tensor("probabilities")[cache_positions(rows, cache)]

    # Late, as these load torch and the other models need none.
    from p2p_models.hardware import best_device
    from p2p_models.training.histories import Histories
    from p2p_models.training.inference import compute_logits, to_probabilities
    from p2p_models.training.networks import load_stage_b

    histories = Histories(rows, cache)
    logits = compute_logits(load_stage_b(folder), histories, best_device())
    return to_probabilities(logits, histories)
