"""Running every fold's networks of a bundle: arrays in, arrays out.

`z` is one person's embeddings, (folds, visits, parcels, width), and `ages` is (visits).
"""

import numpy as np
import pandas as pd
import torch
from safetensors.numpy import load_file

from p2p_models.derivatives import ScanFiles
from p2p_models.explain.saliency import ParcelModel, explain_visits, histories_so_far
from p2p_models.hardware import best_device
from p2p_models.nn.precision import autocast
from p2p_models.nn.single_scan import SingleScan
from p2p_models.prediction.bundle import REFERENCE, Bundle, network_folder
from p2p_models.training.inference import inferring
from p2p_models.training.networks import load_stage_a, load_stage_b
from p2p_models.training.scans import Scans
from p2p_models.training.store import WEIGHTS, read_record


class Networks:
    """On the GPU if there is one."""

    def __init__(self, bundle: Bundle) -> None:
        self._device, self._folds = best_device(), range(bundle.manifest.folds)
        self._encoders = [
            load_stage_a(bundle.folder / network_folder("sa", k)) for k in self._folds
        ]
        self._networks: dict[tuple[str, int], ParcelModel] = {}
        self.thresholds: dict[tuple[str, int], float] = {}  # by model and fold
        for model in bundle.manifest.models:
            for fold in self._folds:
                folder = bundle.folder / network_folder(model, fold)
                network = self._encoders[fold][0] if model == "sa" else load_stage_b(folder)
                self._networks[model, fold] = network.to(self._device)
                self.thresholds[model, fold] = read_record(folder / WEIGHTS)["threshold"]
        self._references = None  # (folds, parcels, width)
        if REFERENCE in bundle.manifest.files:
            self._references = load_file(bundle.folder / REFERENCE)["embeddings"]

    def embed(self, files: ScanFiles) -> np.ndarray:
        """(folds, parcels, width) of one preprocessed scan."""
        rows = pd.DataFrame({"subject": [files.subject], "session": [files.session]})
        z = []
        for network, layout in self._encoders:
            scans = Scans(rows, files.root, layout, network.encoder)
            with inferring(network, scans, self._device) as batches:
                z += [network.encoder(*inputs).cpu().numpy() for _, inputs in batches]
        return np.concatenate(z)

    def predict(
        self, model: str, fold: int, z: np.ndarray, ages: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The probability as trained at each visit, and the summary that the last is read from."""
        network, inputs = self._networks[model, fold], self._inputs(z[fold], ages)
        with torch.no_grad(), autocast(self._device):
            if isinstance(network, SingleScan):
                summaries = network.scorer(inputs[0])
            else:
                summaries = network.summarise(*histories_so_far(*inputs))
            logits = network.classify(summaries).cpu().double()
        return logits.softmax(dim=1)[:, 1].numpy(), summaries[-1].float().cpu().numpy()

    def saliency(self, model: str, z: np.ndarray, ages: np.ndarray) -> np.ndarray:
        """(visits, parcels), as a mean over folds. NaN if the bundle has no reference."""
        if self._references is None:
            return np.full(z.shape[1:3], np.nan)
        by_fold = [
            explain_visits(self._networks[model, fold], *self._inputs(z[fold], ages), reference)
            for fold, reference in enumerate(self._references)
        ]
        return np.mean(by_fold, axis=0, dtype=float)

    def _inputs(self, z: np.ndarray, ages: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        years = torch.tensor(ages, dtype=torch.float32, device=self._device)
        return torch.from_numpy(z).to(self._device), years
