"""P2P-SA, the network of Stage A (the paper's section 3.1)."""

import torch
from torch import Tensor

from p2p_models.nn.classifier import Classifier
from p2p_models.nn.parcel_encoder import ParcelEncoder
from p2p_models.nn.parcel_scorer import ParcelScorer
from p2p_models.nn.volume_encoder import VolumeEncoder


class SingleScan[E: ParcelEncoder | VolumeEncoder](Classifier):
    """Encodes a scan's parcels and pools them by their gates, which are equal unless `scored`."""

    def __init__(self, encoder: E, parcel_dropout: float, scored: bool = True) -> None:
        super().__init__(encoder.width)
        self.encoder = encoder
        self.scorer = ParcelScorer(encoder.width, scored)
        self.parcel_dropout = parcel_dropout

    def summarise(self, patches: Tensor, log_jacobian: Tensor | None = None) -> Tensor:
        """(scans, patches, voxels) and (scans, patches) to (scans, width)."""
        kept = self.draw_kept(len(patches), patches.device) if self.training else None
        return self.scorer(self.encoder(patches, log_jacobian, kept), kept)

    def draw_kept(self, n_scans: int, device: torch.device) -> Tensor:
        """The parcels that survive parcel dropout, (scans, parcels). One always does."""
        draws = torch.rand(n_scans, self.encoder.n_parcels, device=device)
        return (draws >= self.parcel_dropout) | (draws == draws.amax(dim=1, keepdim=True))
