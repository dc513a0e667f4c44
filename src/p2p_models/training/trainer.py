"""One optimiser step, on one device or shared among several."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from p2p_models.cohorts.censoring import get_weights
from p2p_models.config.models import Training
from p2p_models.errors import StudyError
from p2p_models.nn.classifier import Classifier
from p2p_models.nn.precision import autocast
from p2p_models.training import selection
from p2p_models.training.devices import launch
from p2p_models.training.examples import Examples, fit_in_memory, load, micro_batches


def labels_of(examples: Examples) -> Tensor:
    return torch.tensor(examples.rows["label"].to_numpy(np.int64))


class Trainer:
    """AdamW under a cosine schedule, with each batch's gradient summed over micro-batches."""

    def __init__(
        self, network: Classifier, examples: Examples, settings: Training, seed: int
    ) -> None:
        self.examples, self.settings, self.seed = examples, settings, seed
        self.labels = labels_of(examples)
        scan_weights = get_weights(examples.rows)
        self.scan_weights = torch.tensor(scan_weights, dtype=torch.float32)
        weights = selection.class_weights(
            self.labels.numpy(), settings.weight_classes, scan_weights
        )
        self.class_weights = torch.tensor(weights, dtype=torch.float32)
        self.steps_per_epoch = math.ceil(len(self.labels) / settings.batch_size)
        self.fabric = launch()
        self.limit = fit_in_memory(network, self.fabric.device)
        self.network = self.fabric.setup_module(network)
        self.optimizer = torch.optim.AdamW(
            network.parameters(), settings.lr, weight_decay=settings.weight_decay, fused=True
        )
        self.schedule = torch.optim.lr_scheduler.CosineAnnealingLR(
            self.optimizer, settings.epochs * self.steps_per_epoch, settings.min_lr
        )

    def losses(self, logits: Tensor, labels: Tensor, scan_weights: Tensor) -> Tensor:
        """Each example's cross-entropy, times its own weight and its class's."""
        weights = (scan_weights * self.class_weights[labels]).to(logits.device)
        return weights * cross_entropy(
            logits,
            labels.to(logits.device),
            reduction="none",
            label_smoothing=self.settings.label_smoothing,
        )

    def steps(self, epoch: int, start: int = 0) -> Iterator[float]:
        """Take an epoch's steps from `start` on, and yield each one's share of its mean loss.

        A step's randomness follows from the seed and its number, so a resumed job repeats it.
        """
        fabric, rank = self.fabric, self.fabric.global_rank
        order = np.random.default_rng([self.seed, epoch]).permutation(len(self.labels))
        # Batches of nearly equal size, so that no step rests on a remainder of one or two.
        batches = np.array_split(order, self.steps_per_epoch)[start:]
        # A device with no share of a short batch still has to join in, with a weight of zero.
        shares = [b[rank :: fabric.world_size] if rank < len(b) else b[:1] for b in batches]
        cuts = [micro_batches(self.examples, share, self.limit) for share in shares]
        inputs = load(self.examples, [piece for pieces in cuts for piece in pieces], fabric.device)
        self.network.train()
        for step, (batch, pieces) in enumerate(zip(batches, cuts, strict=True), start):
            torch.manual_seed(np.random.default_rng([self.seed, epoch, step, rank]).integers(2**63))
            total = torch.zeros((), device=fabric.device)
            for piece in pieces:
                waits = fabric.world_size > 1 and piece is not pieces[-1]
                with fabric.no_backward_sync(self.network, enabled=waits):
                    with autocast(fabric.device):
                        logits = self.network(*next(inputs))
                    losses = self.losses(logits, self.labels[piece], self.scan_weights[piece])
                    loss = losses.sum() * (rank < len(batch))
                    # DDP averages the devices' gradients, where their sum is wanted.
                    fabric.backward(loss * fabric.world_size / len(batch))
                total += loss.detach()
            summed = float(fabric.strategy.all_reduce(total, reduce_op="sum"))
            if not math.isfinite(summed):
                raise StudyError(
                    f"The training loss is not finite in epoch {epoch}. Lower `lr`, which is "
                    f"{self.settings.lr}, or look for a scan or age that is not finite."
                )
            self.optimizer.step()
            self.optimizer.zero_grad()
            self.schedule.step()
            yield summed / len(self.labels)
