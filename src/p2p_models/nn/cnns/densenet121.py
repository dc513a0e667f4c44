"""MONAI's 3D DenseNet-121. `small` and `tiny` have fewer and narrower layers."""

from p2p_models.nn.monai_compat import nets

# The stem's features, the growth rate, and each block's layers.
SIZES = {
    "base": (64, 32, (6, 12, 24, 16)),
    "small": (32, 16, (2, 4, 4, 4)),
    "tiny": (8, 8, (1, 1, 1, 1)),
}


def build(channels: int, width: int, size: str) -> nets.DenseNet:
    return nets.DenseNet(3, channels, width, *SIZES[size])
