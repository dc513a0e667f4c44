"""The paper's Table 1, beside a study's own scores on the same cohort and task."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from p2p_models.analysis.cautions import listed
from p2p_models.derivatives import SCAN
from p2p_models.files import read_tsv
from p2p_models.report import style
from p2p_models.report.blocks import Table, file_name, number
from p2p_models.report.content import ExperimentResults, StudyResults
from p2p_models.report.estimates import METRICS

TABLE_1 = Path(__file__).with_suffix(".tsv")  # in per cent, as printed
# The paper's name for each model. Its rows "(FT)" and "(Inf.)" start from the task `SOURCE`.
ROWS = {
    "sa": "P2P-SA",
    "sl": "P2P-SL",
    "pl": "P2P-PL",
    "sl_e2e": "P2P-SL (e2e)",
    "resnet152": "3D ResNet-152",
    "densenet121": "3D DenseNet-121",
    "vit": "3D ViT",
    "densenet_gru": "3D DenseNet+GRU",
    "densenet_lt": "3D DenseNet+LT",
    "vit_lt": "3D ViT+LT",
}
# The paper's cohorts and classes, and how many scans each has in its Table A1.
SCANS = {
    ("adni", "CN", "AD"): 5627,
    ("adni", "sMCI", "pMCI"): 5308,
    ("aibl", "CN", "AD"): 1084,
    ("miriad", "CN", "AD"): 708,
    ("nifd", "CN", "FTD"): 962,
}
SOURCE = ("adni", "CN", "AD")


def tables(study: StudyResults, experiment: ExperimentResults, dataset: str) -> Iterator[Table]:
    """One table, or none if the paper did not score these models in this way on this cohort."""
    task = _task(study, experiment, dataset)
    paper = read_tsv(TABLE_1)
    paper = paper[(paper["cohort"] == task[0]) & (paper["positive"] == task[2])].set_index("row")
    ours = experiment.metrics.query("dataset == @dataset and aggregation == 'folds'")
    rows = {model: _row(study, experiment, dataset, model) for model in set(ours["model"])}
    models = style.model_order(model for model, row in rows.items() if row in paper.index)
    if task not in SCANS or not models:
        return
    ours = ours.set_index(["model", "metric"])
    data = pd.DataFrame(
        {"model": model, "published_row": rows[model], "metric": metric}
        | ours.loc[(model, metric), ["mean", "std"]].to_dict()
        | {"published_mean": round(paper.loc[rows[model], metric] / 100, 4)}
        | {"published_std": round(paper.loc[rows[model], f"{metric}_std"] / 100, 4)}
        for model in models
        for metric in METRICS
    )
    shown = {
        model: {"Model": style.model_label(model), "Row in the paper": rows[model]}
        for model in models
    }
    for row in data.itertuples():
        shown[row.model] |= {
            f"{METRICS[row.metric]},\nthis study": _spread(row.mean, row.std),
            f"{METRICS[row.metric]},\npublished": _spread(row.published_mean, row.published_std),
        }
    scored = experiment.predictions.query("dataset == @dataset").groupby(SCAN)
    caption = (
        f"“{dataset}” beside the paper, as mean ± standard deviation over folds. The published "
        "figures are copied from its Table 1, not computed here. It had "
        f"{SCANS[task]:,} scans and its own folds, and this study scored {scored.ngroups:,}."
    )
    if dataset != experiment.dataset:
        caption += " The paper tested its best ADNI checkpoint, and this study every fold's model."
    if differences := list(_differences(study, experiment)):
        caption += f" Unlike the paper, this study used {listed(differences)}."
    warning = ""
    if experiment.horizon_months is not None:
        warning = (
            f"The labels differ: pMCI is dementia within {experiment.horizon_months:g} months "
            "here, and at any time in the paper. Set horizon_months: null for its labels."
        )
    name = file_name("published", experiment.name, dataset)
    yield Table(name, caption, data, warning, pd.DataFrame(shown.values()), n_labels=2)


def _task(study: StudyResults, experiment: ExperimentResults, name: str) -> tuple[str, str, str]:
    dataset = study.dataset(name)
    known = any(dataset.format == cohort for cohort, _, _ in SCANS)
    cohort = dataset.format if known or dataset.simulated else dataset.settings.cohort or ""
    return cohort.lower(), *experiment.classes


def _row(study: StudyResults, experiment: ExperimentResults, dataset: str, model: str) -> str:
    """The name that the paper would give to a model that was trained and tested like this."""
    row, parent = ROWS.get(model), study.parent(experiment)
    home = _task(study, experiment, experiment.dataset)
    if parent and (home == SOURCE or _task(study, parent, parent.dataset) != SOURCE):
        return ""
    if dataset != experiment.dataset:
        return f"{row} (Inf.)" if home == SOURCE else ""
    return f"{row} (FT)" if parent and model == "sa" else row or ""


def _differences(study: StudyResults, experiment: ExperimentResults) -> Iterator[str]:
    settings, home = study.preprocessing, study.dataset(experiment.dataset).settings
    for key, ours, theirs in (
        ("recipe", experiment.recipe, "paper"),
        ("changed_diagnosis", experiment.changed_diagnosis or "keep", "keep"),
        ("size", experiment.size, "base"),
        ("atlas", experiment.atlas.name, "harvard-oxford"),
        ("folds", home.folds, 5),
        ("input", home.input, "raw"),
        ("brain_extraction", settings.brain_extraction, "synthstrip"),
        ("registration", settings.registration, "fsl"),
        ("resolution", settings.resolution, 1),
    ):
        if ours != theirs:
            yield f"{key}: {ours}"
    yield from experiment.overrides
    fine_tuned = experiment.init_from or _task(study, experiment, experiment.dataset) == SOURCE
    if not fine_tuned and {"sl", "pl"} & set(experiment.networks):
        yield "longitudinal models on an encoder that did not start from ADNI's"


def _spread(mean: float, std: float) -> str:
    return f"{number(mean)} ± {number(std)}"
