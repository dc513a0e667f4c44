"""Each experiment's scores beside the baselines', and what to distrust in them."""

from collections.abc import Iterator

import matplotlib.figure
import pandas as pd
from matplotlib.lines import Line2D

from p2p_models.analysis.cautions import CHANCE, listed, people_per_class, score_cautions
from p2p_models.analysis.quality import checked_scans, failure_cautions
from p2p_models.derivatives import SCAN
from p2p_models.files import read_tsv
from p2p_models.report import published, style
from p2p_models.report.blocks import (
    DASH,
    Block,
    Cautions,
    Figure,
    Heading,
    Paragraph,
    Table,
    counted,
    file_name,
)
from p2p_models.report.content import ExperimentResults, StudyResults
from p2p_models.report.estimates import METRICS, with_interval
from p2p_models.report.runs import describe_missing_jacobian, untuned_cautions

AGGREGATIONS = {"folds": "Mean over folds", "ensemble": "Ensemble"}
# Each set of visits' shift from its model's row in the figure, and how its dot is filled.
VISITS = {"all visits": (-0.16, None), "first visits": (0.16, "white")}


def blocks(study: StudyResults) -> Iterator[Block]:
    for experiment in study.experiments:
        negative, positive = experiment.classes
        tables = (experiment.metrics, experiment.first_visit_metrics)
        scores = pd.concat(
            [table.assign(visits=visits) for visits, table in zip(VISITS, tables, strict=True)]
        )
        yield Heading(f"Experiment “{experiment.name}”: {positive} against {negative}")
        yield Paragraph(_question(experiment))
        yield _table(study, experiment, scores, experiment.dataset)
        if sentences := list(_cautions(study, experiment)):
            yield Cautions(sentences)
        yield from published.tables(study, experiment, experiment.dataset)
        plotted = scores[(scores["aggregation"] == "folds") & scores["metric"].isin(METRICS)]
        yield Figure(
            file_name("intervals", experiment.name),
            "Mean over folds, with its 95% interval where there are enough people for one. "
            "The dashed line is chance.",
            plotted,
            study.warning(*experiment.datasets),
            _draw(plotted, experiment.datasets),
        )
        for dataset in experiment.datasets[1:]:
            yield _table(study, experiment, scores, dataset)
            yield from published.tables(study, experiment, dataset)


def _question(experiment: ExperimentResults) -> str:
    text = (
        f"Trained on “{experiment.dataset}”. Each visit is predicted from that scan and the "
        "earlier ones, by a model that never saw the person."
    )
    if experiment.horizon_months is not None:
        text += (
            f" A visit is {experiment.classes[1]} if dementia follows within "
            f"{experiment.horizon_months:g} months. Visits whose horizon passes the end of the "
            "data are left out, and the others are weighted for drop-out."
        )
    return text


def _cautions(study: StudyResults, experiment: ExperimentResults) -> Iterator[str]:
    if warning := study.warning(*experiment.datasets):
        yield warning
    differences = read_tsv(experiment.products["comparisons"] / "differences.tsv")
    for name in experiment.datasets:
        yield from score_cautions(
            experiment.predictions, experiment.metrics, differences, name, experiment.classes
        )
        dataset = study.dataset(name)
        yield from failure_cautions(checked_scans(dataset.scans, dataset.qc), name, study.seed)
    yield from untuned_cautions(experiment)
    yield from describe_missing_jacobian(study, experiment)


def _table(
    study: StudyResults, experiment: ExperimentResults, scores: pd.DataFrame, dataset: str
) -> Table:
    scores = scores[scores["dataset"] == dataset]
    cells = {
        (row.aggregation, row.model, row.metric, row.visits): with_interval(row, ".3f")
        for row in scores.dropna(subset="mean").itertuples()
    }
    shown = pd.DataFrame(
        {"Scored as": title, "Model": style.model_label(model)}
        | {
            f"{name},\n{visits}": cells.get((aggregation, model, metric, visits), DASH)
            for visits in VISITS
            for metric, name in METRICS.items()
        }
        for aggregation, title in AGGREGATIONS.items()
        for model in style.model_order(scores.loc[scores["aggregation"] == aggregation, "model"])
    )
    rows = experiment.predictions[experiment.predictions["dataset"] == dataset]
    people = people_per_class(rows, experiment.classes)
    visits = counted(rows.groupby(SCAN).ngroups, "visit")
    tested = f"{listed(f'{n:,} {name}' for name, n in people.items())} people, {visits}"
    folds = counted(rows["fold"].nunique(), "fold")
    if dataset == experiment.dataset:
        caption = f"Held-out people of “{dataset}” ({tested}): the mean over {folds}."
        shown = shown.iloc[:, 1:]
    else:
        caption = (
            f"Tested on “{dataset}” ({tested}): the mean score of the models of {folds}, and the "
            "score of their mean probability."
        )
    if scores["ci_low"].notna().any():
        caption += " In brackets, 95% intervals."
    if (scores["metric"].isin(METRICS) & (scores["ci_low"] == scores["ci_high"])).any():
        caption += " One of no width means that all resamples agree, not that the score is certain."
    if rows.groupby("subject")["label"].nunique().max() > 1:
        caption += f" Someone with visits of both classes is counted as {experiment.classes[1]}."
    name = file_name("scores", experiment.name, dataset)
    warning = study.warning(experiment.dataset, dataset)
    return Table(name, caption, scores, warning, shown, 1 if dataset == experiment.dataset else 2)


def _draw(scores: pd.DataFrame, datasets: list[str]) -> matplotlib.figure.Figure:
    models = style.model_order(scores["model"])
    height = 0.75 + 0.3 * len(models)
    figure, axes = style.panels(len(METRICS) * len(datasets), 2, height, sharex=True, sharey=True)
    for dataset, pair in zip(datasets, axes.reshape(-1, 2), strict=True):
        for (metric, name), ax in zip(METRICS.items(), pair, strict=True):
            own = scores[(scores["dataset"] == dataset) & (scores["metric"] == metric)]
            for row in own.itertuples():
                shift, fill = VISITS[row.visits]
                y, colour = models.index(row.model) + shift, style.model_colour(row.model)
                ax.plot([row.ci_low, row.ci_high], [y, y], color=colour, linewidth=1.5)
                ax.plot(row.mean, y, "o", color=colour, markerfacecolor=fill, clip_on=False)
            ax.axvline(CHANCE, color=style.GREY, linestyle="--", linewidth=1, zorder=1)
            ax.set(xlabel=name, title=dataset)
            ax.tick_params(labelbottom=True, left=False)
            ax.grid(axis="x")
    lowest = min([CHANCE, *scores["mean"].dropna(), *scores["ci_low"].dropna()])
    axes[0].set(xlim=(max(lowest - 0.05, 0), 1.005), ylim=(len(models) - 0.5, -0.5))
    axes[0].set_yticks(range(len(models)), map(style.model_label, models))
    keys = [
        Line2D([], [], marker="o", color=style.GREY, markerfacecolor=fill, label=visits)
        for visits, (_, fill) in VISITS.items()
    ]
    style.legend(figure, keys)
    return figure
