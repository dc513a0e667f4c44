"""A fitted baseline, as its model.json holds it. Needs neither torch nor scikit-learn."""

from pathlib import Path

import numpy as np
import pandas as pd

from p2p_models.errors import StudyError
from p2p_models.files import read_json
from p2p_models.training.features import metadata_features, regional_features, schedule_features
from p2p_models.training.store import Record, checked

COEFFICIENTS = "model.json"


def read_baseline(folder: Path) -> Record:
    return checked(read_json(folder / COEFFICIENTS), folder / COEFFICIENTS)


def baseline_features(
    record: Record, rows: pd.DataFrame, volumes: pd.DataFrame, intensities: pd.DataFrame
) -> pd.DataFrame:
    if record["model"] == "schedule":
        return schedule_features(rows)
    if record["model"] == "age":
        return rows[["age"]]
    if record["model"] == "metadata":
        # Once fitted, it knows the training rows' levels. Any other counts as not recorded.
        features = metadata_features(rows)
        known = list(record.get("coefficients", features))
        return features.reindex(columns=known, fill_value=0)
    features = regional_features(rows, volumes if record["volumes"] else None, intensities)
    # A model stored by release 0.1 has no such key, and was fitted on the parcels alone.
    return features.join(schedule_features(rows)) if record.get("schedule") else features


def linear_probabilities(record: Record, features: pd.DataFrame) -> np.ndarray:
    coefficients = pd.Series(record["coefficients"])
    if set(features.columns) != set(coefficients.index):
        raise StudyError(f"The `{record['model']}` model was fitted on another atlas's parcels")
    logits = features[coefficients.index].to_numpy(float) @ coefficients.to_numpy()
    return np.exp(-np.logaddexp(0, -(logits + record["intercept"])))
