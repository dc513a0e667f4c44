"""Each network's size and arithmetic, against its accuracy (the paper's Table A4 and Figure 1B)."""

from collections.abc import Iterator

import matplotlib.figure
import pandas as pd
from matplotlib.ticker import EngFormatter, NullFormatter

from p2p_models.report import style
from p2p_models.report.blocks import Block, number
from p2p_models.report.content import ExperimentResults, StudyResults
from p2p_models.report.estimates import MARKERS, by_model, with_interval
from p2p_models.report.source import sources

AXES = {"flops": "FLOPs of a prediction", "parameters": "Parameters"}


def blocks(study: StudyResults) -> Iterator[Block]:
    for source in sources(study, "costs"):
        experiment = source.experiment
        if not experiment.networks:
            continue
        accuracy = _accuracy(experiment)
        costs = by_model(source.read("costs").merge(accuracy))
        shown = pd.DataFrame(
            {
                "Model": style.model_label(row.model),
                "Parameters\n(millions)": number(row.parameters / 1e6, ",.2f"),
                "GFLOPs,\none scan": number(row.flops_one_scan / 1e9, ",.1f"),
                "Scans in a\nlong history": str(row.visits),
                "GFLOPs,\nlong history": number(row.flops / 1e9, ",.1f"),
                "Balanced accuracy": with_interval(row, ".3f"),
            }
            for row in costs.itertuples()
        )
        caption = (
            f"The networks at size {experiment.size}, each with the encoder that it needs. FLOPs "
            "count matrix products, attention and convolutions, with a multiply-add as two."
        )
        yield source.heading
        yield source.table("costs", caption, costs, shown)
        if len(costs) > 1 and costs["mean"].notna().any():
            regional = accuracy.set_index("model")["mean"]["regional"]
            caption = (
                f"Balanced accuracy on the held-out people of “{experiment.dataset}”, with 95% "
                "intervals where there are enough people. FLOPs are those of the long history. "
                "The dashed line is regional, which has no network."
            )
            yield source.figure("costs-accuracy", caption, costs, _draw(costs, regional))


def _accuracy(experiment: ExperimentResults) -> pd.DataFrame:
    scores = experiment.metrics.query("aggregation == 'folds' and metric == 'balanced_accuracy'")
    home = scores[scores["dataset"] == experiment.dataset]
    return home[["model", "metric", "mean", "ci_low", "ci_high"]]


def _draw(costs: pd.DataFrame, regional: float) -> matplotlib.figure.Figure:
    figure, axes = style.panels(len(AXES), len(AXES), 3.0, sharey=True)
    for (column, title), ax in zip(AXES.items(), axes, strict=True):
        for place, row in enumerate(costs.to_dict("records")):
            x, colour = row[column], style.model_colour(row["model"])
            ax.vlines(x, row["ci_low"], row["ci_high"], color=colour, linewidth=0.8, alpha=0.55)
            marker, label = MARKERS[place % len(MARKERS)], style.model_label(row["model"])
            ax.plot(x, row["mean"], marker, color=colour, markersize=6, label=label)
        ax.axhline(regional, color=style.model_colour("regional"), linestyle="--", linewidth=1)
        # Over a decade, so that the axis always has a labelled tick.
        limits = costs[column].min() / 3.5, costs[column].max() * 3.5
        ax.set(xlabel=title, xscale="log", xlim=limits)
        ax.xaxis.set(major_formatter=EngFormatter(), minor_formatter=NullFormatter())
        ax.grid(axis="y")
    axes[0].set_ylabel("Balanced accuracy")
    axes[-1].legend(loc="center left", bbox_to_anchor=(1.02, 0.5))
    return figure
