"""Which scans failed QC, the measures behind that, the worst pictures, and parcel coverage."""

from collections.abc import Iterator
from math import isfinite

import matplotlib.figure
import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from p2p_models.analysis import quality
from p2p_models.derivatives import ScanFiles, scan_name
from p2p_models.imaging.measures import LIMITS
from p2p_models.parcels.coverage import compare_groups
from p2p_models.report import style
from p2p_models.report.blocks import (
    Block,
    Cautions,
    Figure,
    Gallery,
    Heading,
    Paragraph,
    Picture,
    Table,
    counted,
    file_name,
    number,
    p_value,
)
from p2p_models.report.content import DatasetResults, StudyResults

GALLERY_SIZE = 9  # failed scans, and as many that passed


def blocks(study: StudyResults) -> Iterator[Block]:
    for dataset in study.datasets:
        if dataset.phantom:
            continue
        checked = quality.checked_scans(dataset.scans, dataset.qc)
        warning = study.warning(dataset.name)
        failed = checked["failed"].sum()
        yield Heading(f"Dataset “{dataset.name}”")
        yield Paragraph(
            f"{failed:,} of {counted(len(checked), 'scan')} failed QC. "
            "A scan that fails reaches no model."
        )
        if sentences := list(quality.failure_cautions(checked, dataset.name, study.seed)):
            yield Cautions(sentences)
        if failed:
            yield _failures(checked, dataset.name, warning, study.seed)
        yield from _measures(checked, dataset.name, warning)
        yield from _galleries(checked, dataset)
        yield from _coverage(checked, dataset, study)


def _failures(checked: pd.DataFrame, dataset: str, warning: str, seed: int) -> Table:
    table = quality.failures_by_diagnosis(checked, seed).set_index("diagnosis")
    table = table.loc[style.group_order(table.index)].reset_index()
    shown = {
        "Diagnosis": table["diagnosis"],
        "Scans": table["scans"].map("{:,}".format),
        "Failed": table["failed"].map("{:,}".format),
        "Share": table["share"].map("{:.1%}".format),
    }
    caption = "QC failures by the diagnosis at the visit."
    if pd.notna(p := table["p_value"].iloc[0]):
        caption += f" The p-value of a permutation test over people is {p_value(p)}."
    return Table(file_name("qc-failures", dataset), caption, table, warning, pd.DataFrame(shown))


def _measures(checked: pd.DataFrame, dataset: str, warning: str) -> Iterator[Block]:
    ranges = quality.measure_ranges(checked, list(LIMITS))
    if ranges.empty:
        return
    limits = [LIMITS[measure] for measure in ranges["measure"]]
    ranges[["low_limit", "high_limit"]] = [(limit.low, limit.high) for limit in limits]
    shown = pd.DataFrame(
        {
            "Measure": ranges["measure"],
            "Passes at": [_passes_at(limit.low, limit.high) for limit in limits],
            "Scans": ranges["count"].map("{:,}".format),
            "Lowest": ranges["min"].map("{:.4g}".format),
            "Median": ranges["median"].map("{:.4g}".format),
            "Highest": ranges["max"].map("{:.4g}".format),
        }
    )
    caption = "The QC measures and their fixed limits, over every scan that got far enough."
    yield Table(file_name("qc-ranges", dataset), caption, ranges, warning, shown)
    if varying := list(ranges.loc[ranges["min"] < ranges["max"], "measure"]):
        yield Figure(
            file_name("qc-measures", dataset),
            "The measures that vary, one dot per scan. A dashed line is a limit, where one is "
            "within the range of the scans.",
            checked[["subject", "session", "diagnosis", "failed", *varying]],
            warning,
            _draw_measures(checked, varying),
        )


def _passes_at(low: float, high: float) -> str:
    return f"{low:g} to {high:g}" if isfinite(high) else f"{low:g} or more"


def _draw_measures(checked: pd.DataFrame, measures: list[str]) -> matplotlib.figure.Figure:
    diagnoses = style.group_order(checked["diagnosis"])
    figure, axes = style.panels(
        len(measures), min(len(measures), 4), 0.7 + 0.3 * len(diagnoses), sharey=True
    )
    spread = np.random.default_rng(0).uniform(-0.28, 0.28, len(checked))
    y = checked["diagnosis"].map(diagnoses.index) + spread
    failed = checked["failed"]
    kinds = {"passed": (~failed, "o", style.BLUE), "failed": (failed, "X", style.VERMILION)}
    for measure, ax in zip(measures, axes, strict=True):
        for rows, marker, colour in kinds.values():
            look = style.dots(rows.sum())
            ax.plot(checked[measure][rows], y[rows], marker=marker, color=colour, **look)
        for limit in (LIMITS[measure].low, LIMITS[measure].high):
            if checked[measure].min() < limit < checked[measure].max():
                ax.axvline(limit, color=style.BLACK, linestyle="--", linewidth=1)
        ax.set_xlabel(measure)
        ax.locator_params(axis="x", nbins=4)
    axes[0].set_yticks(range(len(diagnoses)), diagnoses)
    axes[0].set_ylim(len(diagnoses) - 0.5, -0.5)
    keys = [Line2D([], [], ls="", marker=m, color=c, label=k) for k, (_, m, c) in kinds.items()]
    style.legend(figure, keys)
    return figure


def _galleries(checked: pd.DataFrame, dataset: DatasetResults) -> Iterator[Gallery]:
    def picture(scan: pd.Series) -> Picture:
        jpeg = ScanFiles(dataset.derivatives, scan.subject, scan.session).picture
        fit = f"template_correlation {number(scan.template_correlation)}"
        text = scan.reason if pd.notna(scan.reason) else fit
        title = f"{scan_name(scan.subject, scan.session)} ({scan.diagnosis})"
        return Picture(title, text, jpeg if jpeg.exists() else None)

    key = "Yellow outlines the template's brain and white matter, and red any brain mask."
    for title, scans in (
        ("Failed scans, worst first.", quality.worst_failed(checked, GALLERY_SIZE)),
        (
            "The scans that passed with the poorest fit.",
            quality.worst_passed(checked, GALLERY_SIZE),
        ),
    ):
        if len(scans):
            yield Gallery(f"{title} {key}", [picture(scan) for scan in scans.itertuples()])


def _coverage(
    checked: pd.DataFrame, dataset: DatasetResults, study: StudyResults
) -> Iterator[Table]:
    conversions = (
        experiment.labels
        for experiment in study.experiments
        if (experiment.dataset, experiment.classes) == (dataset.name, quality.CONVERSION)
    )
    groups = quality.clinical_groups(checked, next(conversions, None))
    table = compare_groups(dataset.coverage, groups)
    if table.empty:
        return
    shown = pd.DataFrame(_coverage_row(rows) for _, rows in table.groupby("measure", sort=False))
    caption = (
        f"How the scans that passed QC cover the parcels of {study.atlas.name}, as mean ± standard "
        "deviation. The test takes one value per person. These measures exclude nobody."
    )
    yield Table(
        file_name("coverage", dataset.name), caption, table, study.warning(dataset.name), shown
    )


def _coverage_row(measure: pd.DataFrame) -> dict[str, str]:
    groups = measure.set_index("group").loc[style.group_order(measure["group"])]
    largest = groups["mean"].max()
    spec = ",.0f" if largest > 1000 else ".2f" if largest > 10 else ".4f"
    cells = {
        f"{row.Index}\n{counted(row.n_scans, 'scan')}": (
            f"{number(row.mean, spec)} ± {number(row.std, spec)}"
        )
        for row in groups.itertuples()
    }
    first = groups.iloc[0]
    return {"Measure": first["measure"], **cells, "Kruskal-Wallis\np": p_value(first["p_value"])}
