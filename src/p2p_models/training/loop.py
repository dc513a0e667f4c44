"""The one training loop: any `Classifier` on any `Examples`."""

import logging
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from p2p_models.cohorts.censoring import get_weights
from p2p_models.config.models import Training
from p2p_models.files import digest, write_tsv
from p2p_models.jobs import progress
from p2p_models.nn.classifier import Classifier
from p2p_models.training import selection
from p2p_models.training.checkpoint import Checkpoint, Run
from p2p_models.training.examples import Examples, select_scored_examples
from p2p_models.training.inference import compute_logits, to_probabilities
from p2p_models.training.store import Record
from p2p_models.training.trainer import Trainer, labels_of

log = logging.getLogger(__name__)

PROGRESS_LINES = 3  # Epochs shown on the terminal. The log has them all.


def fit(
    network: Classifier,
    training: Examples,
    validation: Examples,
    settings: Training,
    seed: int,
    out: Path,
    key: str = "",
    prepare: Callable[[], None] = lambda: None,
) -> Record:
    """Train `network`, leave it at its chosen epoch, and write `out`/curves.tsv.

    The chosen epoch has the best validation AUC, and of equals the lowest loss. With too few
    validation people it is the last. Returns the settings and the choices made, for the record.

    It resumes a checkpoint in `out` that has the same settings, seed, rows and `key`, which
    stands for everything else: the images, the starting weights and the code.

    `prepare` does slow work on the network's state before the first step. All processes call it
    at once, so that none waits for another, and a resumed job does not call it again.
    """
    rows = [examples.rows.to_csv(index=False) for examples in (training, validation)]
    training, validation = map(select_scored_examples, (training, validation))
    trainer = Trainer(network, training, settings, seed)
    checkpoint = Checkpoint(trainer, out, digest(key, settings.plain(), seed, rows))
    run = checkpoint.resume()
    if run is None:
        run = Run()
        prepare()
    while run.epoch <= settings.epochs:
        for loss in trainer.steps(run.epoch, run.step):
            run.step += 1
            run.train_loss += loss
            checkpoint.save_if_due(run)
        _end_epoch(run, trainer, network, validation)
        if trainer.fabric.is_global_zero:
            _tell(out, settings.epochs, *run.curves[-1])
    trainer.fabric.barrier()
    if not trainer.fabric.is_global_zero:
        raise SystemExit(0)  # The first process alone writes the results.

    network.load_state_dict(run.best_weights)
    columns = ["epoch", "train_loss", "validation_loss", "validation_auc"]
    write_tsv(pd.DataFrame(run.curves, columns=columns), out / "curves.tsv")
    probabilities = np.array(run.best_probabilities)
    decision = selection.decide(validation.rows, probabilities, settings.pick_threshold)
    return {"settings": settings.plain(), "seed": seed, "epoch": run.best_epoch, **decision}


def _end_epoch(run: Run, trainer: Trainer, network: Classifier, validation: Examples) -> None:
    """Score the epoch, keep its weights if they are the ones to choose, and move on."""
    labels, weights = labels_of(validation), get_weights(validation.rows)
    logits = compute_logits(network, validation, trainer.fabric.device)
    probabilities = to_probabilities(logits, validation)
    loss = trainer.losses(logits, labels, torch.tensor(weights, dtype=torch.float32)).mean().item()
    auc = selection.auc(labels.numpy(), probabilities, weights)
    run.curves.append((run.epoch, run.train_loss, loss, auc))
    choosing = selection.enough_validation(validation.rows)
    if (auc, -loss) > run.best_score if choosing else run.epoch == trainer.settings.epochs:
        run.best_score, run.best_epoch = (auc, -loss), run.epoch
        run.best_probabilities = probabilities.tolist()
        run.best_weights = {k: v.to("cpu", copy=True) for k, v in network.state_dict().items()}
    run.epoch, run.step, run.train_loss = run.epoch + 1, 0, 0.0


def _tell(out: Path, epochs: int, epoch: int, train_loss: float, _: float, auc: float) -> None:
    shown = epoch * PROGRESS_LINES // epochs > (epoch - 1) * PROGRESS_LINES // epochs
    line = f"{out}: epoch {epoch} of {epochs}, training loss {train_loss:.3f}"
    if not math.isnan(auc):
        line += f", validation AUC {auc:.2f}"
    (progress if shown else log).info(line)
