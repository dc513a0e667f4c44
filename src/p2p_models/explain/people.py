"""Rollout heat maps of chosen people, for one fold's models."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from p2p_models.analysis.platt import shift_log_odds
from p2p_models.cohorts.censoring import select_scored
from p2p_models.derivatives import SCAN
from p2p_models.explain.fold import FoldModel
from p2p_models.explain.maps import patch_map
from p2p_models.explain.rollout import patch_relevance, visit_relevance
from p2p_models.explain.saliency import Pooling
from p2p_models.hardware import best_device
from p2p_models.imaging.nifti import new_image, save_image
from p2p_models.parcels.parcellation import Parcellation
from p2p_models.training.inference import inferring
from p2p_models.training.networks import load_stage_a
from p2p_models.training.scans import Scans

# Unless people are named: this many of each label, up to this visit. A scan can take a minute.
DEFAULT_PEOPLE = {0: 1, 1: 2}
DEFAULT_VISITS = 3
COLUMNS = ["model", "fold", *SCAN, "label", "age", "probability", "visit_weight", "file"]


def choose_scans(rows: pd.DataFrame, people: Sequence[str] | None, seed: int) -> pd.DataFrame:
    """The rows of `people`, or the first few of people drawn among those with the most visits.

    The draw does not know the predictions, so it favours neither right nor wrong ones.
    """
    if people is not None:
        return rows[rows["subject"].isin(people)]
    early = rows.groupby("subject").head(DEFAULT_VISITS)
    histories = early.groupby("subject")["label"].agg(["last", "size"])
    drawn = histories.sample(frac=1, random_state=seed)
    drawn = drawn.sort_values("size", ascending=False, kind="stable")
    chosen = drawn[drawn.groupby("last").cumcount() < drawn["last"].map(DEFAULT_PEOPLE)]
    return early[early["subject"].isin(chosen.index)]


class Rollouts:
    """Rollout through the encoder in the fold folder `encoder`, which sa, sl and pl share."""

    def __init__(self, encoder: Path, derivatives: Path, parcellation: Parcellation) -> None:
        self.network, self.layout = load_stage_a(encoder)
        self.derivatives, self.grid, self.device = derivatives, parcellation.grid, best_device()
        # An ablation may have taken patches out of a parcel.
        weights = torch.from_numpy(parcellation.membership[self.layout.patches])
        weights = weights * self.network.encoder.membership
        self.membership = torch.nn.functional.normalize(weights, p=1, dim=1).to(self.device)

    def through_parcels(self, rows: pd.DataFrame) -> list[Tensor]:
        """Each scan's `patch_relevance`, (patches, parcels), on the CPU."""
        encoder = self.network.encoder
        scans = Scans(rows, self.derivatives, self.layout, encoder)
        with inferring(self.network, scans, self.device) as batches:
            each = (scan for _, inputs in batches for scan in _one_by_one(inputs))
            return [patch_relevance(encoder, scan, self.membership).cpu() for scan in each]

    def write(self, rows: pd.DataFrame, models: list[FoldModel], out: Path) -> pd.DataFrame:
        """Write a volume for each model and visit of one person, and return their COLUMNS.

        The volumes explain the prediction at the last of `rows`, and `visit_weight` is r_time.
        """
        in_scans = torch.stack(self.through_parcels(rows))
        tables = []
        for held_out in models:
            weights, probabilities = _through_time(held_out, rows)
            heat = torch.einsum("vkp,vp->vk", in_scans, weights).numpy()
            names = "sub-" + rows["subject"] + "_ses-" + rows["session"]
            files = "rollout/" + names + f"_{held_out.model}.nii.gz"
            for values, file in zip(heat, files, strict=True):
                volume = patch_map(values, self.layout.patches, self.grid)
                save_image(new_image(volume, self.grid.affine, "aligned"), out / file)
            found = {"probability": probabilities, "visit_weight": weights.sum(dim=1).numpy()}
            tables.append(held_out.named(select_scored(rows.assign(**found, file=files)))[COLUMNS])
        return pd.concat(tables, ignore_index=True)


def _one_by_one(inputs: list[Tensor]) -> list[tuple[Tensor, ...]]:
    return list(zip(*(part.split(1) for part in inputs), strict=True))


def _through_time(held_out: FoldModel, rows: pd.DataFrame) -> tuple[Tensor, np.ndarray]:
    """`visit_relevance` of one person's whole history, and the probability at each visit."""
    probabilities = np.empty(len(rows))
    for places, (z, ages, lengths) in held_out.histories(rows):
        probabilities[places] = Pooling(held_out.network, z, ages, lengths).probabilities().cpu()
        if places[-1] == len(rows) - 1:
            weights = visit_relevance(held_out.network, z[-len(rows) :], ages[-len(rows) :])
    return weights.float().cpu(), shift_log_odds(probabilities, held_out.prior_shift)
