"""Experiments on the same scans and labels, side by side (the paper's Tables 3, A6, A7 and A9)."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from p2p_models.config.catalogue import LINEAR, NETWORKS, WHOLE_SCAN
from p2p_models.files import digest
from p2p_models.report import style
from p2p_models.report.blocks import DASH, Block, Table, file_name
from p2p_models.report.content import ExperimentResults, StudyResults
from p2p_models.report.estimates import METRICS, with_interval
from p2p_models.report.runs import records


def blocks(study: StudyResults) -> Iterator[Block]:
    alike = defaultdict(list)
    for experiment in study.experiments:
        labels = experiment.labels[["subject", "session", "label"]].to_csv(index=False)
        alike[experiment.dataset, experiment.classes, digest(labels)].append(experiment)
    for (dataset, (negative, positive), _), experiments in alike.items():
        if len(experiments) < 2:
            continue
        scores = pd.concat(_scores(experiments), ignore_index=True)
        rows = []
        for (model, name, settings), own in scores.groupby(
            ["model", "experiment", "settings"], sort=False
        ):
            cells = {METRICS[row.metric]: with_interval(row, ".3f") for row in own.itertuples()}
            rows.append({"Model": model, "Experiment": name, "Settings": settings} | cells)
        caption = (
            f"{positive} against {negative} in “{dataset}”: the mean over the same folds, with 95% "
            "intervals where there are enough people. Settings are those in which a model's "
            "experiments differ. The best of many rows looks better than it will on new people."
        )
        name = file_name("ablations", experiments[0].name)
        yield Table(name, caption, scores, study.warning(dataset), pd.DataFrame(rows), n_labels=3)


def _scores(experiments: list[ExperimentResults]) -> Iterator[pd.DataFrame]:
    """Rows of metrics.tsv with `experiment` and `settings`, by model and then by experiment."""
    for model in style.model_order(pd.concat(each.metrics["model"] for each in experiments)):
        having = [each for each in experiments if model in set(each.metrics["model"])]
        choices = [_choices(experiment, model) for experiment in having]
        shared = set.intersection(*map(set, choices))
        for place, (experiment, own) in enumerate(zip(having, choices, strict=True)):
            if model in LINEAR and own in choices[:place]:
                continue  # The same fit as in an earlier experiment.
            rows = experiment.metrics.query("model == @model and aggregation == 'folds'")
            rows = rows[(rows["dataset"] == experiment.dataset) & rows["metric"].isin(METRICS)]
            settings = ", ".join(choice for choice in own if choice not in shared)
            yield rows.assign(experiment=experiment.name, settings=settings or DASH)


def _choices(experiment: ExperimentResults, model: str) -> list[str]:
    """What the study file chose for the experiment, as far as it bears on this model."""
    choices, atlas = [f"recipe: {experiment.recipe}"], f"atlas: {experiment.atlas.name}"
    if model not in NETWORKS:
        return [*choices, atlas] if model == "regional" else choices
    backbone = NETWORKS[model].backbone
    choices.append(f"size: {experiment.size}")
    choices += [] if backbone in WHOLE_SCAN else [atlas]
    choices += [f"init_from: {experiment.init_from}"] if experiment.init_from else []
    a, own = (records(experiment, name)[0]["settings"] for name in (backbone, model))
    stages = {"stage_a": a, "stage_b": a.get("stage_b", {}) if model == backbone else own}
    ran = {f"{stage}.{k}: {v}" for stage, keys in stages.items() for k, v in keys.items()}
    return choices + [override for override in experiment.overrides if override in ran]
