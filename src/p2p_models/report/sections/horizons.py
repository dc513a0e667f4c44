"""The AUC for conversion within each horizon, by length of history (the paper's Figure A6)."""

from collections.abc import Iterator

import matplotlib.figure
import pandas as pd

from p2p_models.analysis.bootstrap import MIN_PEOPLE
from p2p_models.analysis.horizons import HISTORY_STEP, HORIZONS
from p2p_models.report import style
from p2p_models.report.blocks import Block, Paragraph
from p2p_models.report.content import StudyResults
from p2p_models.report.estimates import by_model, plot_estimates, spread_out
from p2p_models.report.source import sources

TOO_FEW = f"fewer than {MIN_PEOPLE} held-out people who convert in time, or who do not"


def blocks(study: StudyResults) -> Iterator[Block]:
    for source in sources(study, "horizons"):
        yield source.heading
        auc = source.read("auc")
        if auc["mean"].isna().all():
            yield Paragraph(f"Not estimable: every horizon and history has {TOO_FEW}.")
            continue
        rows = by_model(auc[auc["history"] <= auc.dropna(subset="mean")["history"].max()])
        yield source.figure(
            "horizons",
            "How well each model's probability at a scan tells who converts within the months "
            "that follow it, against the history that it has seen. Mean over folds, with 95% "
            "intervals; the dashed line is chance. Longer histories are of other people: those "
            "who have not converted yet.",
            rows,
            _draw(rows),
        )
        labels = {
            "Model": map(style.model_label, rows["model"]),
            "History": rows["history"].map("{} months".format),
        }
        yield source.table(
            "horizons-auc",
            f"The same AUCs. Not estimable means {TOO_FEW}.",
            auc,
            spread_out(rows, labels, rows["horizon"].map("Within {} months".format)),
            n_labels=2,
        )


def _draw(auc: pd.DataFrame) -> matplotlib.figure.Figure:
    figure, axes = style.panels(len(HORIZONS), 3, 2.1, sharey=True)
    longest, models = max(auc["history"].max(), HISTORY_STEP), style.model_order(auc["model"])
    for horizon, ax in zip(HORIZONS, axes, strict=True):
        ax.set(title=f"Conversion within {horizon} months", xlabel="History (months)")
        ax.set(xlim=(-0.08 * longest, 1.08 * longest), xticks=range(0, longest + 1, HISTORY_STEP))
        keys = plot_estimates(ax, auc[auc["horizon"] == horizon], "history", models)
    for ax in axes[::3]:
        ax.set_ylabel("AUC")
    style.legend(figure, keys)
    return figure
