"""The vector that a trained model classifies a history by, for analyses that model it afresh."""

from pathlib import Path

import numpy as np
import pandas as pd

from p2p_models.config.catalogue import LINEAR
from p2p_models.hardware import best_device
from p2p_models.training.examples import ExampleSubset
from p2p_models.training.histories import Histories
from p2p_models.training.inference import inferring
from p2p_models.training.linear import baseline_features, read_baseline
from p2p_models.training.networks import load_stage_b
from p2p_models.training.store import check_cache
from p2p_models.training.visits import positions


def summarise(
    model: str,
    folder: Path,
    rows: pd.DataFrame,
    ends: pd.DataFrame,
    cache: Path | None,
    volumes: pd.DataFrame,
    intensities: pd.DataFrame,
) -> np.ndarray:
    """(ends, features): the summary of each history in `rows` that ends at a scan of `ends`.

    That of a longitudinal network is the input of its head, and a baseline's is its features.
    """
    places = positions(ends, rows, "the eligible scans")
    if not len(places):
        return np.empty((0, 0))
    if model in LINEAR:
        record = read_baseline(folder)
        return baseline_features(record, rows, volumes, intensities).to_numpy(float)[places]
    if cache is None:
        raise ValueError(f"`{model}` summarises an embedding cache, and none was given")
    check_cache(cache, folder)
    distinct, repeats = np.unique(places, return_inverse=True)
    network = load_stage_b(folder)
    with inferring(
        network, ExampleSubset(Histories(rows, cache), distinct), best_device()
    ) as batches:
        pieces = [network.summarise(*inputs).float().cpu().numpy() for _, inputs in batches]
    return np.concatenate(pieces)[repeats]
