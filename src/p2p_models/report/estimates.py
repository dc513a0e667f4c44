"""Showing an analysis's estimates: rows with `mean`, `ci_low` and `ci_high`."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from p2p_models.analysis.cautions import CHANCE
from p2p_models.report import style
from p2p_models.report.blocks import DASH, number

METRICS = {"auc": "AUC", "balanced_accuracy": "Balanced accuracy"}
NOT_ESTIMABLE = "not estimable"
MARKERS = "osD^vP<>X"


def with_interval(row: Any, spec: str = ".2f") -> str:
    if pd.isna(row.mean):
        return NOT_ESTIMABLE
    if pd.isna(row.ci_low):
        return number(row.mean, spec)
    to = " to " if "+" in spec or row.ci_low < 0 else "–"
    return f"{number(row.mean, spec)} ({number(row.ci_low, spec)}{to}{number(row.ci_high, spec)})"


def spread_out(
    table: pd.DataFrame,
    labels: dict[str, Iterable[str]],
    columns: Iterable[str],
    cell: Callable[[Any], str] = with_interval,
) -> pd.DataFrame:
    """A cell for each row of `table`, placed by that row's `labels` and its title in `columns`.

    Rows and columns come in the order in which they first appear.
    """
    rows: dict[tuple[str, ...], dict[str, str]] = {}
    places = zip(zip(*labels.values(), strict=True), columns, table.itertuples(), strict=True)
    for names, column, row in places:
        rows.setdefault(names, dict(zip(labels, names, strict=True)))[column] = cell(row)
    return pd.DataFrame(list(rows.values())).fillna(DASH)


def by_model(table: pd.DataFrame) -> pd.DataFrame:
    """`table` in the order in which models are shown."""
    order = style.model_order(table["model"])
    return table.sort_values("model", key=lambda models: models.map(order.index), kind="stable")


def plot_estimates(ax: Axes, table: pd.DataFrame, x: str, models: list[str]) -> list[Line2D]:
    """A line of `mean` against `x` for each model, with intervals and chance. Gives the keys."""
    keys = []
    nudge = np.ptp(ax.get_xlim()) * 0.06 / len(models)  # So that intervals hide no others.
    for place, model in enumerate(models):
        own = table[table["model"] == model].sort_values(x)
        at, colour = own[x] + nudge * (place - (len(models) - 1) / 2), style.model_colour(model)
        ax.vlines(at, own["ci_low"], own["ci_high"], color=colour, linewidth=0.8, alpha=0.55)
        marker, label = MARKERS[place % len(MARKERS)], style.model_label(model)
        keys += ax.plot(at, own["mean"], color=colour, marker=marker, markersize=3.5, label=label)
    ax.axhline(CHANCE, color=style.GREY, linestyle="--", linewidth=0.8, zorder=1)
    if table["mean"].isna().all():
        mark_not_estimable(ax)
    return keys


def mark_not_estimable(ax: Axes) -> None:
    ax.text(0.5, 0.7, NOT_ESTIMABLE.capitalize(), ha="center", transform=ax.transAxes)
