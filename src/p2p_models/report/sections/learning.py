"""How each network learned: its loss and validation AUC by epoch."""

from collections.abc import Iterator
from typing import Any

import matplotlib.figure
import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from p2p_models.analysis.cautions import CHANCE
from p2p_models.report import style
from p2p_models.report.blocks import Block, Figure, Heading, file_name
from p2p_models.report.content import StudyResults
from p2p_models.report.runs import learning_curves

MODELS_IN_A_ROW = 3
TRAINING: dict[str, Any] = {"color": style.GREY, "linestyle": "--", "linewidth": 1}
VALIDATION: dict[str, Any] = {"color": style.BLUE, "marker": ".", "markersize": 4, "linewidth": 1}


def blocks(study: StudyResults) -> Iterator[Block]:
    for experiment in (each for each in study.experiments if each.networks):
        yield Heading(f"Experiment “{experiment.name}”")
        curves = learning_curves(experiment)
        yield Figure(
            file_name("learning", experiment.name),
            "Learning curves, one line per fold. A validation loss that climbs while the "
            "training loss falls is a sign of overfitting.",
            curves,
            study.warning(experiment.dataset),
            _draw(curves),
        )


def _draw(curves: pd.DataFrame) -> matplotlib.figure.Figure:
    models = style.model_order(curves["model"])
    columns = min(len(models), MODELS_IN_A_ROW)
    rows = -(-len(models) // columns)
    figure, axes = style.panels(2 * rows * columns, columns, 1.9, sharey="row")
    pairs = axes.reshape(rows, 2, columns).swapaxes(1, 2).reshape(-1, 2)
    for spare in pairs[len(models) :].flat:
        spare.remove()
    for model, (loss, auc) in zip(models, pairs, strict=False):
        loss.sharex(auc)
        loss.tick_params(labelbottom=False)
        own = curves[curves["model"] == model]
        if own["validation_auc"].isna().all():
            auc.text(0.5, 0.5, "Too few validation people", ha="center", transform=auc.transAxes)
        for _, fold in own.groupby("fold"):
            loss.plot(fold["epoch"], fold["train_loss"], **TRAINING)
            loss.plot(fold["epoch"], fold["validation_loss"], **VALIDATION)
            auc.plot(fold["epoch"], fold["validation_auc"], **VALIDATION)
        loss.set_title(style.model_label(model))
        auc.axhline(CHANCE, color=style.GREY, linewidth=0.6)
        auc.set_xlabel("Epoch")
        auc.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    for loss, auc in pairs[::columns]:
        loss.set(ylabel="Loss", ylim=(0, None))
        auc.set(ylabel="Validation AUC", ylim=(None, 1.02))
    style.legend(
        figure,
        [
            Line2D([], [], label="training", **TRAINING),
            Line2D([], [], label="validation", **VALIDATION),
        ],
    )
    return figure
