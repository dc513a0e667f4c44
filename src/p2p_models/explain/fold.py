"""One fold's trained model, with the held-out people whom it is asked about."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from torch import Tensor

from p2p_models.cohorts.censoring import select_scored
from p2p_models.derivatives import SCAN
from p2p_models.explain.saliency import Attribution, ParcelModel
from p2p_models.hardware import best_device
from p2p_models.training.histories import Histories
from p2p_models.training.inference import inferring
from p2p_models.training.networks import load_stage_a, load_stage_b
from p2p_models.training.store import check_cache, read_record


@dataclass(frozen=True, eq=False)
class FoldModel:
    model: str  # sa, sl or pl
    fold: int
    folder: Path
    cache: Path
    # The fold's test scans that passed QC, by subject and then time. Those without a label are
    # only part of later histories.
    rows: pd.DataFrame
    reference: np.ndarray  # from `compute_reference`
    prior_shift: float = 0.0  # in log-odds; undoes the class weights

    @cached_property
    def network(self) -> ParcelModel:
        check_cache(self.cache, self.folder)
        return load_stage_a(self.folder)[0] if self.model == "sa" else load_stage_b(self.folder)

    @cached_property
    def parcels(self) -> list[str]:
        return read_record(self.cache)["parcels"]

    def histories(
        self, rows: pd.DataFrame, network: ParcelModel | None = None
    ) -> Iterator[tuple[np.ndarray, list[Tensor]]]:
        """Batches of (indices in `rows`, Stage B's inputs), with the network set up for them."""
        examples = Histories(rows, self.cache)
        with inferring(network or self.network, examples, best_device()) as batches:
            yield from batches

    def named(self, table: pd.DataFrame) -> pd.DataFrame:
        """`table` after the columns `model` and `fold`."""
        return table.assign(model=self.model, fold=self.fold)[["model", "fold", *table]]

    def compute_attributions(self, network: ParcelModel) -> tuple[np.ndarray, np.ndarray]:
        """The gates and the saliency of `network` for every test visit, each (visits, parcels)."""
        gates, saliency = np.empty((2, len(self.rows), len(self.parcels)), np.float32)
        for indices, inputs in self.histories(self.rows, network):
            attribution = Attribution(network, self.reference, *inputs)
            gates[indices] = attribution.compute_gates().cpu()
            saliency[indices] = attribution.compute_saliency().cpu()
        return gates, saliency

    def saliency(self) -> pd.DataFrame:
        """`model fold subject session parcel gate saliency` for every labelled test visit."""
        gates, saliency = self.compute_attributions(self.network)
        table = self.rows[SCAN].merge(pd.DataFrame({"parcel": self.parcels}), how="cross")
        table = table.assign(gate=gates.ravel(), saliency=saliency.ravel())
        return self.named(table.merge(select_scored(self.rows)[SCAN]))
