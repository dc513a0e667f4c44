"""A network of the whole volume, in the place of the parcel encoder."""

import torch
from torch import Tensor, nn

from p2p_models.nn.group_norm import replace_batch_norms
from p2p_models.nn.precision import convolving
from p2p_models.nn.tokenizer import Inputs

# A patch's activations in ResNet-152 take about as much memory as this many tokens may.
TOKENS_PER_PATCH = 8


class Volumes(Inputs):
    """Puts all patches of the grid back in place. The log-Jacobian is a second channel."""

    def __init__(
        self, patch_shape: tuple[int, ...], side: int, standardise: bool, jacobian: bool
    ) -> None:
        super().__init__(torch.Size(patch_shape).numel(), side**3, standardise, jacobian)
        self.patch_shape, self.side = patch_shape, side

    def forward(self, patches: Tensor, log_jacobian: Tensor | None = None) -> Tensor:
        """(scans, patches, voxels) and (scans, patches) to (scans, channels, X, Y, Z)."""
        channels = [self.patch_scaler(patches)]
        if self.takes_jacobian:
            channels.append(self.volume_change(log_jacobian).expand_as(patches))
        blocks = torch.stack(channels, dim=1).unflatten(3, (self.side,) * 3)
        volumes = blocks.unflatten(2, self.patch_shape).permute(0, 1, 2, 5, 3, 6, 4, 7)
        return volumes.flatten(6).flatten(4, 5).flatten(2, 3)


class VolumeEncoder(nn.Module):
    """One embedding for a scan, as if the scan were one parcel."""

    n_parcels = 1

    def __init__(self, tokenizer: Volumes, network: nn.Module, width: int) -> None:
        super().__init__()
        self.tokenizer = tokenizer
        replace_batch_norms(network)
        self.network = network
        self.norm = nn.LayerNorm(width)
        self.width = width

    def set_sizes(self, training: bool) -> Tensor:
        """What a scan counts for when a batch is cut to fit in memory."""
        return torch.tensor([TOKENS_PER_PATCH * self.tokenizer.n_patches])

    def forward(
        self, patches: Tensor, log_jacobian: Tensor | None = None, kept: Tensor | None = None
    ) -> Tensor:
        """(scans, patches, voxels) to (scans, 1, width). An only parcel is always kept."""
        with convolving():
            z = self.network(self.tokenizer(patches, log_jacobian))
        return self.norm(z.float()).unsqueeze(1)
