"""The processes that train: one for each of the job's GPUs, or one on the CPU."""

import torch
from lightning.fabric import Fabric
from lightning.fabric.plugins.environments import LightningEnvironment
from lightning.fabric.strategies import DDPStrategy

from p2p_models.hardware import best_device


def n_devices() -> int:
    # torch also counts GPUs that it cannot use, such as those with too old a driver.
    return torch.cuda.device_count() if best_device().type == "cuda" else 1


def launch() -> Fabric:
    """With several devices, this runs the job's script again for each of the others.

    Fabric handles no signal, so a time-out's SIGTERM ends the job at once, as a failure.
    """
    devices = n_devices()
    ddp = DDPStrategy(find_unused_parameters=True, broadcast_buffers=False)
    # Left to itself, Lightning takes a SLURM job's other tasks for peers of this one. Its mixed
    # precision is not used either, since that rounds the inputs, ages included.
    fabric = Fabric(
        accelerator=best_device().type,
        devices=devices,
        strategy=ddp if devices > 1 else "auto",
        plugins=[LightningEnvironment()],
    )
    if devices > 1:  # Each process inherits the whole job's limit, which also counts its loaders.
        torch.set_num_threads(max(1, torch.get_num_threads() // devices))
    fabric.launch()
    return fabric
