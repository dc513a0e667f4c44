"""Gate weights, and each parcel's signed contribution to the class-1 margin.

The margin is the logit of class 1 minus that of class 0. Saliency is its integrated gradient
(Sundararajan et al., 2017) along the line from the reference embedding to the scan's embedding.
"""

import numpy as np
import torch
from torch import Tensor

from p2p_models.nn.longitudinal import Longitudinal, ParcelLevel, ScanLevel
from p2p_models.nn.single_scan import SingleScan

ParcelModel = SingleScan | Longitudinal
# Gauss-Legendre orders. The next one is used while the integration error exceeds the tolerance.
NODE_COUNTS = (16, 64, 256)
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 0.002, 1e-4


class Pooling:
    """A batch of predictions, as a function of the parcel vectors that the network pools.

    The inputs are those of Stage B: histories laid end to end. `sa` sees each one's last visit.
    `parcels` is what the scorer is given: (visits, parcels, width) for `sl`, which pools each
    visit, and (histories, parcels, width) for the others.
    """

    def __init__(self, network: ParcelModel, z: Tensor, ages: Tensor, lengths: Tensor) -> None:
        self.network = network.requires_grad_(False)
        self._ages, self._lengths = ages, lengths
        # The number of rows of `parcels` that each history has.
        self.row_counts = lengths if isinstance(network, ScanLevel) else torch.ones_like(lengths)
        with torch.no_grad():
            if isinstance(network, ScanLevel):
                self.parcels = z
            elif isinstance(network, ParcelLevel):
                self.parcels = network.trajectories(z, ages, lengths)
            else:
                self.parcels = z[lengths.cumsum(0) - 1]

    def probabilities(self) -> Tensor:
        """Of class 1, (histories)."""
        return self.compute_margins(self.parcels).double().sigmoid()

    def compute_gates(self) -> Tensor:
        """The gates w at each history's last visit, (histories, parcels)."""
        return self.network.scorer.gates(self.parcels[self.row_counts.cumsum(0) - 1])

    def compute_margins(self, parcels: Tensor) -> Tensor:
        """The margins, (histories), with `parcels` substituted for `self.parcels`."""
        if isinstance(self.network, ScanLevel):
            logits = self.network(parcels, self._ages, self._lengths)
        else:
            logits = self.network.classify(self.network.scorer(parcels))
        return logits[:, 1] - logits[:, 0]


class Attribution(Pooling):
    """Compares each history with one that has `reference` (parcels, width) at the same ages."""

    def __init__(
        self, network: ParcelModel, reference: np.ndarray, z: Tensor, ages: Tensor, lengths: Tensor
    ) -> None:
        super().__init__(network, z, ages, lengths)
        reference_z = z.new_tensor(reference).expand_as(z)
        self._baseline = Pooling(network, reference_z, ages, lengths).parcels
        self._baseline_margins = self.compute_margins(self._baseline)

    def compute_margins(self, parcels: Tensor) -> Tensor:
        """In float32, because the rounding error of bfloat16 exceeds the tolerance."""
        with torch.autocast(parcels.device.type, enabled=False):
            return super().compute_margins(parcels)

    def compute_gains(self, restored: Tensor) -> Tensor:
        """The margins minus the reference's, with only the `restored` (histories, parcels) kept."""
        restored = restored.repeat_interleave(self.row_counts, dim=0)
        margins = self.compute_margins(self.parcels.where(restored[..., None], self._baseline))
        return margins - self._baseline_margins

    def compute_saliency(self) -> Tensor:
        """(histories, parcels). A row sums to the margin minus the reference's margin."""
        expected_sums = self.compute_margins(self.parcels) - self._baseline_margins
        saliency = self._integrate_gradients(NODE_COUNTS[0])
        for node_count in NODE_COUNTS[1:]:
            errors = (saliency.sum(dim=1) - expected_sums).abs()
            converged = errors <= RELATIVE_TOLERANCE * saliency.abs().sum(1) + ABSOLUTE_TOLERANCE
            if converged.all():
                break
            # Converged rows are kept, so that no row depends on the others in its batch.
            saliency = saliency.where(converged[:, None], self._integrate_gradients(node_count))
        return saliency

    @torch.enable_grad()
    def _integrate_gradients(self, node_count: int) -> Tensor:
        difference = self.parcels - self._baseline
        mean_gradient = torch.zeros_like(difference)
        for node, weight in zip(*np.polynomial.legendre.leggauss(node_count), strict=True):
            point = self._baseline.add(difference, alpha=(node + 1) / 2).requires_grad_()
            with torch.autocast(point.device.type, enabled=False):  # For the backward pass too.
                (gradient,) = torch.autograd.grad(self.compute_margins(point).sum(), point)
            mean_gradient.add_(gradient, alpha=weight / 2)
        by_history = (mean_gradient * difference).sum(dim=2).split(self.row_counts.tolist())
        return torch.stack([visits.sum(dim=0) for visits in by_history])


def histories_so_far(z: Tensor, ages: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Stage B's inputs for one person: the history up to each of their visits."""
    lengths = torch.arange(1, len(z) + 1, device=z.device)
    visits = torch.cat([torch.arange(length) for length in lengths.tolist()])
    return z[visits], ages[visits], lengths


def explain_visits(
    network: ParcelModel, z: Tensor, ages: Tensor, reference: np.ndarray
) -> np.ndarray:
    """The saliency, (visits, parcels), of one subject's predictions.

    `z` (visits, parcels, width) and `ages` (visits) are in order of time. Row t explains the
    prediction from visit t and the earlier ones.
    """
    attribution = Attribution(network, reference, *histories_so_far(z, ages))
    return attribution.compute_saliency().cpu().numpy()
