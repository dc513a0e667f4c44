"""MONAI, made importable under torch 2.16. Import it from here."""

from p2p_models.torchscript import restore_torchscript

restore_torchscript()

from monai import transforms
from monai.networks import nets

__all__ = ["nets", "transforms"]
