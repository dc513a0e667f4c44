"""The reference of saliency: the mean embedding of a fold's training controls. Needs no torch."""

from pathlib import Path

import numpy as np
import pandas as pd
from safetensors import safe_open

from p2p_models.training.visits import cache_positions


def compute_reference(control_scans: pd.DataFrame, cache: Path) -> np.ndarray:
    """The mean of the embeddings of `control_scans` in `cache`, (parcels, width)."""
    indices = cache_positions(control_scans, cache).tolist()
    with safe_open(cache, framework="numpy") as file:
        embeddings = file.get_slice("embeddings")  # Read scan by scan: a cache can be gigabytes.
        total = np.zeros(embeddings.get_shape()[1:])
        for index in indices:
            total += embeddings[index : index + 1][0]
    return (total / len(indices)).astype(np.float32)
