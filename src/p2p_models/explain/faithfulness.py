"""The insertion experiment: margins of the reference with a scan's leading parcels restored.

Deleting those parcels instead shows little when other parcels hold the same evidence.
"""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from p2p_models.analysis.saliency import ALL_PARCELS, RANDOM, RANDOMISED_WEIGHTS
from p2p_models.cohorts.censoring import select_scored
from p2p_models.derivatives import SCAN
from p2p_models.explain.fold import FoldModel
from p2p_models.explain.saliency import Attribution, ParcelModel

COLUMNS = [*SCAN, "label", "ranking", "restored", "gain"]
RESTORED = (1, 2, 5, 10)
RANDOM_DRAWS = 5  # of each control
SUBJECTS_PER_CLASS = 25  # of each fold


def compute_insertion_effects(held_out: FoldModel, seed: int) -> pd.DataFrame:
    """`model fold subject session label ranking restored gain`, for a sample of the test subjects.

    `gain` is the increase of the reference's margin when the first `restored` parcels of a ranking
    get the subject's embeddings at every visit. No ranking depends on the label. A control has a
    row for each draw.
    """
    rng = np.random.default_rng([seed, held_out.fold])
    sample = replace(held_out, rows=_sample_subjects(held_out.rows, rng))
    gates, saliency = sample.compute_attributions(sample.network)
    # Parcels rank by their support for the side of the reference that the scan's margin is on.
    direction = np.sign(saliency.sum(axis=1, keepdims=True))
    scores = [("saliency", direction * saliency), ("gate", gates)]
    for _ in range(RANDOM_DRAWS):
        _, randomised = sample.compute_attributions(randomise_weights(sample.network, rng))
        scores += [(RANDOM, np.zeros_like(gates)), (RANDOMISED_WEIGHTS, direction * randomised)]

    parcel_count = len(sample.parcels)
    counts = [count for count in RESTORED if count < parcel_count] or [0]
    insertions = [(ALL_PARCELS, parcel_count, np.ones(gates.shape, bool))]
    for ranking, values in scores:
        ranks = _ranks(values, rng)
        insertions += [(ranking, count, ranks < count) for count in counts]

    gains = np.empty((len(insertions), len(sample.rows)))
    for indices, inputs in sample.histories(sample.rows):
        attribution = Attribution(sample.network, sample.reference, *inputs)
        for gain, (_, _, restored) in zip(gains, insertions, strict=True):
            mask = torch.from_numpy(restored[indices]).to(attribution.parcels.device)
            gain[indices] = attribution.compute_gains(mask).cpu()
    tables = (
        select_scored(sample.rows.assign(ranking=ranking, restored=count, gain=gain))[COLUMNS]
        for gain, (ranking, count, _) in zip(gains, insertions, strict=True)
    )
    return sample.named(pd.concat(tables, ignore_index=True))


def randomise_weights(network: ParcelModel, rng: np.random.Generator) -> ParcelModel:
    """A copy with Gaussian weights after the encoder. Each tensor keeps its mean and variance."""
    encoder = getattr(network, "encoder", None)
    randomised = deepcopy(network, memo={id(encoder): encoder})  # The encoder is shared.
    for name, weights in randomised.requires_grad_(False).named_parameters():
        if not name.startswith("encoder."):
            noise = weights.new_tensor(rng.standard_normal(weights.shape, np.float32))
            weights.copy_(weights.mean() + weights.std(correction=0) * noise)
    return randomised


def _sample_subjects(scan_table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    labels = scan_table.groupby("subject")["label"].max().sample(frac=1, random_state=rng)
    subjects = labels.groupby(labels).head(SUBJECTS_PER_CLASS).index
    return scan_table[scan_table["subject"].isin(subjects)]


def _ranks(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each parcel's rank in its row, with 0 for the largest. Ties are broken at random."""
    return np.lexsort((rng.random(values.shape), -values)).argsort(axis=1)
