"""What age, sex, scanner and site have to do with the result (Tables A17 to A22, Figure A8)."""

from collections.abc import Iterator
from itertools import cycle, product
from typing import Any

import matplotlib.figure
import numpy as np
import pandas as pd

from p2p_models.analysis.bootstrap import MIN_PEOPLE
from p2p_models.analysis.cautions import listed
from p2p_models.analysis.metadata import AGE_BINS, SUBGROUPS
from p2p_models.report import style
from p2p_models.report.blocks import Block, Cautions, number, p_equals
from p2p_models.report.content import StudyResults
from p2p_models.report.estimates import NOT_ESTIMABLE, spread_out, with_interval
from p2p_models.report.source import Source, sources

TITLES = {
    "label": "Diagnosis",
    "age": "Age",
    "age_bin": "Age",
    "sex": "Sex",
    "manufacturer": "Manufacturer",
    "field_strength": "Field strength",
    "site": "Site",
    "auc": "AUC",
    "balanced_accuracy": "Balanced accuracy",
    "mean_absolute_error": "Mean error (years)",
    "pearson_r": "Pearson's r",
    "before": "Before residualising",
    "after": "After residualising",
    "true_positive": "True positive",
    "false_positive": "False positive",
}
LAYERS = 5
PLOTTED = ("label", "age", "sex", "manufacturer", "field_strength")
LOOKS = ((style.BLUE, "o"), (style.VERMILION, "s"), (style.GREEN, "^"), *style.SPARE)
MAX_MODELS = 5  # Columns of a table on the page; its TSV has every model.


def blocks(study: StudyResults) -> Iterator[Block]:
    for source in sources(study, "confounds"):
        yield source.heading
        yield from _embeddings(source)
        yield from _subgroups(source)


def _embeddings(source: Source) -> Iterator[Block]:
    probes, hsic = source.read("probes"), source.read("hsic")
    from_metadata = probes["features"] == "metadata"
    targets = probes["target"].map(TITLES).mask(from_metadata, "Diagnosis, from metadata alone")
    labels = {"Probe for": targets, "Score": probes["metric"].map(TITLES)}
    stages = probes["features"].mask(from_metadata, "before").map(TITLES)
    chance = spread_out(probes, labels, ["Chance"] * len(probes), lambda r: number(r.chance, ".2f"))
    yield source.table(
        "confound-probes",
        "What a linear probe reads from the parcel embeddings of held-out people, before and "
        "after a ridge regression on age, sex, manufacturer, field strength and site is taken "
        "off. The mean over folds, with its 95% interval.",
        probes,
        chance.merge(spread_out(probes, labels, stages, _probe_cell)),
        n_labels=2,
    )
    if sentences := list(_cautions(probes)):
        yield Cautions(sentences)
    yield source.table(
        "confound-hsic",
        "HSIC, a measure of any dependence between the embeddings and a confound, on each "
        "held-out person's first scan. Its size means little alone: set it against chance, which "
        "is its mean when people are shuffled. A rise after residualising is over-correction.",
        hsic,
        spread_out(
            hsic,
            {"Confound": hsic["confound"].map(TITLES)},
            hsic["features"].map(TITLES),
            lambda row: _against_chance(row.mean, row, ".4f"),
        ),
    )
    projection = source.read("projection")
    if len(first := projection[projection["fold"] == projection["fold"].min()]):
        yield source.figure(
            "embeddings",
            "One fold's held-out scans on the first two principal components of its embeddings, "
            "before residualising (top) and after (bottom). Each fold has a space of its own.",
            first,
            _draw(first.assign(label=np.take(source.experiment.classes, first["label"]))),
        )


def _subgroups(source: Source) -> Iterator[Block]:
    subgroups, gaps = source.read("subgroups"), source.read("gaps")
    negative, positive = source.experiment.classes
    for metric, scores in subgroups.groupby("metric"):
        rows = _arranged(scores, "level", [*AGE_BINS, *sorted(set(scores["level"]) - {*AGE_BINS})])
        labels = {
            "Group": rows["confound"].map(TITLES),
            "Subgroup": rows["level"],
            f"People:\n{negative}, {positive}": map(
                "{:,}, {:,}".format, rows["people_0"], rows["people_1"]
            ),
        }
        yield source.table(
            f"subgroups-{metric}",
            f"{TITLES[metric]} by subgroup: the mean over folds, with its 95% interval. “probe” "
            f"is the linear probe for the diagnosis. It takes {MIN_PEOPLE} people of each class.",
            scores,
            spread_out(rows, labels, rows["model"]),
            n_labels=2,
        )
    rows = _arranged(gaps, "rate", ["true_positive", "false_positive"])
    yield source.table(
        "odds-gaps",
        "Equalised-odds gaps: the largest difference between subgroups in a rate, with the folds "
        "pooled. Small groups differ by luck, so chance is the gap when people are shuffled.",
        gaps,
        spread_out(
            rows,
            {"Group": rows["confound"].map(TITLES), "Rate": rows["rate"].map(TITLES)},
            rows["model"],
            lambda row: _against_chance(row.gap, row, ".2f"),
        ),
        n_labels=2,
    )


def _arranged(table: pd.DataFrame, within: str, order: list[str]) -> pd.DataFrame:
    """The rows that the page shows, by confound, then by the column `within`, then by model."""
    models = [*style.model_order(set(table["model"]) - {"probe"})[:MAX_MODELS], "probe"]
    orders = {"confound": list(SUBGROUPS), within: order, "model": models}
    shown = table[table["model"].isin(models)]
    return shown.sort_values(list(orders), key=lambda names: names.map(orders[names.name].index))


def _probe_cell(row: Any) -> str:
    return NOT_ESTIMABLE if pd.isna(row.mean) else f"{with_interval(row)}, {row.verdict}"


def _against_chance(value: float, row: Any, spec: str) -> str:
    if pd.isna(value):
        return NOT_ESTIMABLE
    return f"{value:{spec}} (chance {row.chance:{spec}}, {p_equals(row.p_value)})"


def _cautions(probes: pd.DataFrame) -> Iterator[str]:
    over = probes["target"][probes["verdict"] == "over-corrected"].unique()
    if len(over):
        yield (
            f"After residualising, the probe for {listed(TITLES[name].lower() for name in over)} "
            "is clearly worse than chance. That is over-correction, not success: the embeddings "
            "still depend on it, in reverse."
        )
    label = probes.query("target == 'label' and metric == 'auc'").set_index("features")
    if label.loc["metadata", "verdict"] == "above chance":
        yield (
            "Age, sex, scanner and site predict the diagnosis with no image "
            f"(AUC {label.loc['metadata', 'mean']:.2f}), so a model can gain by reading them."
        )


def _draw(projection: pd.DataFrame) -> matplotlib.figure.Figure:
    names = [name for name in PLOTTED if projection[name].notna().any()]
    figure, axes = style.panels(2 * len(names), len(names), 2.1, sharex=True, sharey=True)
    dots = style.dots(len(projection) // 2)
    for name, pair in zip(names, axes.reshape(2, -1).T, strict=True):
        for stage, ax in zip(("before", "after"), pair, strict=True):
            scans = projection[projection["features"] == stage]
            if name == "age":
                size = dots["markersize"] ** 2
                look = {"s": size, "linewidths": 0, "rasterized": dots["rasterized"]}
                ages = ax.scatter("component_1", "component_2", c="age", data=scans, **look)
                continue
            levels = style.group_order(scans[name].dropna())
            looks = list(zip(levels, cycle(LOOKS)))
            # In layers, so that the last level does not hide the others.
            for layer, (level, (colour, marker)) in product(range(LAYERS), looks):
                own = scans[scans[name] == level][layer::LAYERS]
                look = dots | {"color": colour, "marker": marker, "alpha": 0.7}
                ax.plot(
                    own["component_1"], own["component_2"], label=None if layer else level, **look
                )
        top, bottom = pair
        top.set_title(TITLES[name])
        bottom.set_xlabel("Component 1")
        if name == "age":
            bar = bottom.inset_axes((0.1, -0.46, 0.8, 0.05))
            figure.colorbar(ages, cax=bar, orientation="horizontal", label="Years")
        else:
            place = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.34), "ncols": 2}
            bottom.legend(fontsize="small", handletextpad=0, columnspacing=0.3, **place)
    for ax, when in zip(axes[:: len(names)], ("Before", "After"), strict=True):
        ax.set_ylabel(f"{when} residualising\nComponent 2")
    return figure
