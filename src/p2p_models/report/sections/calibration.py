"""Calibration curves and Brier scores."""

from collections.abc import Iterator
from typing import Any

import matplotlib.figure
import pandas as pd

from p2p_models.report import style
from p2p_models.report.blocks import Block, Cautions, Figure, Table, file_name, number
from p2p_models.report.content import StudyResults
from p2p_models.report.estimates import by_model, spread_out, with_interval
from p2p_models.report.source import Source, sources

TITLES = {"raw": "Uncalibrated", "calibrated": "Calibrated"}
MAX_COLUMNS = 5


def blocks(study: StudyResults) -> Iterator[Block]:
    for source in sources(study, "calibration"):
        yield source.heading
        yield from _experiment(source)


def _experiment(source: Source) -> Iterator[Block]:
    experiment = source.experiment
    warning = source.study.warning(*experiment.datasets)
    parameters, brier, curves = map(source.read, ("parameters", "brier", "curves"))
    calibrated = parameters.groupby("fold")["calibrated"].all()
    if sentences := list(_cautions(parameters, calibrated)):
        yield Cautions(sentences)
    kinds = list(TITLES) if calibrated.any() or (parameters["slope"] != 1).any() else ["raw"]
    brier, curves = (table[table["probabilities"].isin(kinds)] for table in (brier, curves))
    datasets = [name for name in experiment.datasets if name in set(curves["dataset"])]
    yield Figure(
        file_name("calibration", experiment.name),
        f"The share of test visits that are {experiment.classes[1]}, against the probability "
        "given to them, in bins of about equal size. On the diagonal, probabilities can be taken "
        "at their word. Bars are 95% intervals.",
        curves,
        warning,
        _draw(curves, datasets),
    )
    rows = pd.concat(by_model(brier[brier["dataset"] == name]) for name in datasets)
    labels = {"Dataset": rows["dataset"], "Model": map(style.model_label, rows["model"])}
    titles = rows["probabilities"].map(TITLES)
    shown = spread_out(rows, labels, titles, lambda row: with_interval(row, ".3f"))
    base_rates = rows.groupby("dataset")["base_rate_score"].first().map(number)
    yield Table(
        file_name("brier", experiment.name),
        "Brier score, the mean squared error of the probabilities: lower is better. The mean over "
        "folds, with its 95% interval. The last column gives every visit the same probability, "
        f"the share that are {experiment.classes[1]}.",
        brier,
        warning,
        shown.assign(**{"Base rate alone": shown["Dataset"].map(base_rates)}),
        n_labels=2,
    )


def _cautions(parameters: pd.DataFrame, calibrated: pd.Series) -> Iterator[str]:
    if not calibrated.all():
        yield (
            f"{(~calibrated).sum()} of {len(calibrated)} folds have too few validation people to "
            "fit Platt scaling. There a network is only shrunk towards the base rate, if it is "
            "more confident than those few subjects support."
        )
    for model, folds in parameters[parameters["slope"] == 0].groupby("model"):
        yield (
            f"In {len(folds)} of {len(calibrated)} folds, {model} is no better than chance on the "
            "validation people, so once calibrated it gives everyone the same probability."
        )


def _draw(curves: pd.DataFrame, datasets: list[str]) -> matplotlib.figure.Figure:
    models = style.model_order(curves["model"])
    columns = min(len(models), MAX_COLUMNS)
    names = [(dataset, model) for dataset in datasets for model in models]
    figure, axes = style.panels(len(names), columns, style.WIDTH / max(columns, 3), sharey=True)
    keys = {}
    for (dataset, model), ax in zip(names, axes, strict=True):
        ax.plot([0, 1], [0, 1], color=style.GREY, linewidth=0.6)
        own = curves[(curves["dataset"] == dataset) & (curves["model"] == model)]
        for kind, points in own.groupby("probabilities", sort=False):
            look: dict[str, Any] = {"color": style.BLUE if kind == "calibrated" else style.BLACK}
            ax.vlines(points["predicted"], points["ci_low"], points["ci_high"], alpha=0.3, **look)
            if kind == "raw":
                look |= {"linestyle": "--", "markerfacecolor": "white"}
            look |= {"marker": "o", "markersize": 3.5, "linewidth": 1, "label": TITLES[kind]}
            (keys[kind],) = ax.plot(points["predicted"], points["observed"], **look)
        ax.set(title=f"{model}, {dataset}", xlabel="Predicted probability")
        ax.set(xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    for ax in axes[::columns]:
        ax.set_ylabel("Observed share")
    style.legend(figure, list(keys.values()))
    return figure
