"""What a killed training job needs in order to go on as if nothing had happened."""

import math
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from p2p_models.files import atomic
from p2p_models.jobs import progress
from p2p_models.training.store import CHECKPOINT
from p2p_models.training.trainer import Trainer

# Counted in time, because one epoch can outlast a cluster job and another takes a second.
SECONDS_BETWEEN = 300


@dataclass
class Run:
    """How far training has come, and its best epoch so far."""

    epoch: int = 1
    step: int = 0  # Taken in this epoch.
    train_loss: float = 0.0
    curves: list[tuple[int, float, float, float]] = field(default_factory=list)
    best_score: tuple[float, float] = (-math.inf, -math.inf)
    best_epoch: int = 0
    best_probabilities: list[float] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)


class Checkpoint:
    """`key` stands for the settings and the data. A file saved under another is ignored."""

    def __init__(self, trainer: Trainer, folder: Path, key: str) -> None:
        self.path, self.key = folder / CHECKPOINT, key
        self.parts: dict[str, Any] = {
            "network": trainer.network,
            "optimizer": trainer.optimizer,
            "schedule": trainer.schedule,
        }
        self.writes = trainer.fabric.is_global_zero
        self.saved_at = time.monotonic()

    def resume(self) -> Run | None:
        """Put the trainer back as it was saved, if it was."""
        state = torch.load(self.path, "cpu", weights_only=True) if self.path.exists() else {}
        if state.get("key") != self.key:
            return None
        for name, part in self.parts.items():
            part.load_state_dict(state[name])
        run = Run(**state["run"])
        progress.info("%s: resuming in epoch %d", self.path.parent, run.epoch)
        return run

    def save_if_due(self, run: Run) -> None:
        if self.writes and time.monotonic() - self.saved_at >= SECONDS_BETWEEN:
            state = {name: part.state_dict() for name, part in self.parts.items()}
            # Given a path, torch would report a full disk as an "iostream error".
            with atomic(self.path) as partial, partial.open("wb") as file:
                torch.save(state | {"key": self.key, "run": vars(run)}, file)
            self.saved_at = time.monotonic()
