"""The TorchScript functions that deepbet and MONAI call, and that torch 2.16 made private."""

import torch
from torch.jit._script import interface
from torch.jit._serialization import load


def restore_torchscript() -> None:
    """Export `torch.jit.load` and `torch.jit.interface` again."""
    vars(torch.jit).update(load=load, interface=interface)
