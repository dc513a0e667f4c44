"""bfloat16 matrix products where the hardware has them, and float32 elsewhere."""

import torch

from p2p_models.hardware import has_bfloat16


def compute_dtype(device: torch.device) -> torch.dtype:
    return torch.bfloat16 if has_bfloat16(device) else torch.float32


def autocast(device: torch.device) -> torch.autocast:
    """The context in which the networks run. Their inputs and weights stay float32."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


def convolving() -> torch.autocast:
    """The context of a convolutional network: float32 on a CPU, and no change on a GPU.

    oneDNN's bfloat16 weight gradients are garbage for some small volumes, such as 2³ under a 3³
    kernel (torch 2.13, AVX-512).
    """
    return torch.autocast("cpu", enabled=False)
