"""Each model's ROC curve, averaged over folds."""

from collections.abc import Iterator

import matplotlib.figure
import pandas as pd

from p2p_models.analysis.roc import mean_roc
from p2p_models.report import style
from p2p_models.report.blocks import Block, Figure, Heading, file_name
from p2p_models.report.content import StudyResults

# Colour is never the only difference between two lines.
DASHES = ("-", (0, (5, 1.5)), (0, (5, 1.5, 1, 1.5)), (0, (2.5, 1.5)), ":")


def blocks(study: StudyResults) -> Iterator[Block]:
    for experiment in study.experiments:
        roc = mean_roc(experiment.predictions)
        if len(roc):
            yield Heading(f"Experiment “{experiment.name}”")
            datasets = [name for name in experiment.datasets if name in set(roc["dataset"])]
            yield Figure(
                file_name("roc", experiment.name),
                f"ROC curves for {experiment.classes[1]} over all test visits, averaged over "
                "folds. The diagonal is chance.",
                roc,
                study.warning(*experiment.datasets),
                _draw(roc, datasets),
            )


def _draw(roc: pd.DataFrame, datasets: list[str]) -> matplotlib.figure.Figure:
    columns = 3 if len(datasets) < 3 else 4  # The last panel holds the key.
    figure, (*axes, key) = style.panels(len(datasets) + 1, columns, 8.2 / columns)
    models = style.model_order(roc["model"])
    keys = {}
    for dataset, ax in zip(datasets, axes, strict=True):
        ax.plot([0, 1], [0, 1], color=style.GREY, linewidth=0.6)
        for model, curve in roc[roc["dataset"] == dataset].groupby("model"):
            (keys[model],) = ax.plot(
                curve["false_positive_rate"],
                curve["true_positive_rate"],
                color=style.model_colour(model),
                linestyle=DASHES[models.index(model) % len(DASHES)],
                label=style.model_label(model),
            )
        ax.set(xlabel="1 − specificity", ylabel="Sensitivity", title=dataset)
    key.legend(handles=[keys[model] for model in models], loc="center left", borderaxespad=0)
    key.set_axis_off()
    return figure
