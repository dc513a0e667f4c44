"""The paper's other ψ: a 3D DenseNet that sees one patch at a time."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from p2p_models.nn.cnns import densenet121
from p2p_models.nn.group_norm import replace_batch_norms
from p2p_models.nn.precision import convolving

CHUNK = 1024  # Patches whose activations exist at once. At `base`, each has half a megabyte.


class PatchDenseNet(nn.Module):
    def __init__(self, side: int, width: int, size: str) -> None:
        super().__init__()
        self.side = side
        self.network = densenet121.build(1, width, size)
        # One group, since the deep layers have a single voxel to take statistics from.
        replace_batch_norms(self.network, max_groups=1)
        layers: Any = self.network.features
        # The stem and the first transition leave one voxel of 8³, and nothing more to pool.
        layers.transition2.pool = layers.transition3.pool = nn.Identity()
        # Without a bias, the first norm would hide how bright the patch is.
        layers.conv0.bias = nn.Parameter(torch.randn(layers.conv0.out_channels))

    def forward(self, patches: Tensor) -> Tensor:
        """(scans, patches, voxels) to (scans, patches, width)."""
        cubes = patches.reshape(-1, 1, self.side, self.side, self.side)
        with convolving():
            tokens = [
                checkpoint(self.network, part, use_reentrant=False)
                if self.training
                else self.network(part)
                for part in cubes.split(CHUNK)
            ]
        return torch.cat(tokens).unflatten(0, patches.shape[:2])
