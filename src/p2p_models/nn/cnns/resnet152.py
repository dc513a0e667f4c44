"""MONAI's 3D ResNet-152. `small` and `tiny` have fewer and narrower layers."""

from p2p_models.nn.monai_compat import nets

# Each stage's blocks, and the first stage's planes.
SIZES = {"base": ([3, 8, 36, 3], 64), "small": ([2, 2, 2, 2], 16), "tiny": ([1, 1, 1, 1], 4)}


def build(channels: int, width: int, size: str) -> nets.ResNet:
    blocks, planes = SIZES[size]
    return nets.ResNet(
        "bottleneck",
        blocks,
        [planes * 2**stage for stage in range(len(blocks))],
        n_input_channels=channels,
        conv1_t_stride=2,  # As in He et al. MONAI's default of 1 takes eight times the memory.
        num_classes=width,
    )
