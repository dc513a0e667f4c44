"""The methods, what to cite, the software's versions, and what each stage cost."""

import platform
from collections.abc import Iterator

import pandas as pd

from p2p_models.analysis.cautions import listed
from p2p_models.report import credits, style
from p2p_models.report.blocks import DASH, Block, Heading, Paragraph, Table, file_name
from p2p_models.report.content import ExperimentResults, StudyResults
from p2p_models.report.prose import Prose
from p2p_models.report.runs import records

HYPERPARAMETERS = {
    "layers": "Layers",
    "heads": "Heads",
    "epochs": "Epochs",
    "batch_size": "Batch",
    "lr": "Learning rate",
}
PACKAGES = ("parcel2progression", "nibabel", "numpy", "pandas", "scipy", "matplotlib")
STAGES = {
    "mask": "Conversion, brain mask and bias field",
    "register": "Registration and QC measures",
    "qc": "QC table",
    "measures": "Regional measures",
    "stage_a": "Training, Stage A",
    "embed": "Embedding",
    "stage_b": "Training, Stage B",
}


def blocks(study: StudyResults) -> Iterator[Block]:
    prose = Prose(study)
    for dataset in study.datasets:
        yield Paragraph(" ".join(prose.preprocessing(dataset)))
    for experiment in study.experiments:
        yield Paragraph(" ".join(prose.experiment(experiment)))
    if study.experiments:
        yield Paragraph(" ".join(prose.statistics()))
    runner = prose.cite("Snakemake", credits.SNAKEMAKE)
    works = list(dict.fromkeys([*prose.works, *_resources(study)]))
    packages = [*PACKAGES, *prose.packages, *(name for work in works for name in work.packages)]
    software = [f"{name} {credits.installed_version(name)}" for name in dict.fromkeys(packages)]
    yield Paragraph(
        f"The workflow ran in {runner}. Software, as installed when this report was built: Python "
        f"{platform.python_version()}, {listed(software)}."
    )
    if trained := [experiment for experiment in study.experiments if experiment.networks]:
        yield _hyperparameters(trained)
    yield Heading("Citations and licences")
    yield _citations(works)
    if len(study.stage_times):
        yield Heading("Time taken")
        yield _times(study.stage_times)


def _resources(study: StudyResults) -> Iterator[credits.Work]:
    if any(dataset.phantom for dataset in study.datasets):
        return
    for atlas in (study.atlas, *(experiment.atlas for experiment in study.experiments)):
        name = f"The atlas “{atlas.name}”. {atlas.source}"
        yield credits.Work(name, atlas.citation, atlas.licence)
    if any("explain" in experiment.products for experiment in study.experiments):
        yield credits.NIIVUE


def _citations(works: list[credits.Work]) -> Table:
    rows = [(work.name, work.reference or DASH, work.licence or DASH) for work in works]
    table = pd.DataFrame(rows, columns=["Resource", "Cite", "Licence"])
    caption = "What this study used. Each cohort's data agreement says how to acknowledge its data."
    return Table(file_name("citations"), caption, table, "", table, n_labels=3)


def _hyperparameters(experiments: list[ExperimentResults]) -> Table:
    rows = []
    for experiment in experiments:
        for model in style.model_order(experiment.networks):
            folds = records(experiment, model)
            settings = folds[0]["settings"]
            # As in predictions.tsv. A record's threshold is on the scale of the class weights.
            scored = experiment.predictions[experiment.predictions["model"] == model]
            thresholds = scored.groupby("fold")["threshold"].first()
            rows.append(
                {"Experiment": experiment.name, "Model": model}
                | {title: str(settings.get(key, DASH)) for key, title in HYPERPARAMETERS.items()}
                | {"Epoch used": ", ".join(str(fold["epoch"]) for fold in folds)}
                | {"Threshold": ", ".join(f"{value:.2f}" for value in thresholds) or DASH}
            )
    table = pd.DataFrame(rows)
    caption = (
        "The networks. The last two columns give each fold's choice, in which its test people had "
        "no part."
    )
    return Table(file_name("training"), caption, table, "", table, n_labels=2)


def _times(times: pd.DataFrame) -> Table:
    total = ("All", times["jobs"].sum(), times["seconds"].sum(), times["peak_mb"].max())
    shown = pd.DataFrame(
        {
            "Stage": STAGES.get(stage, stage.capitalize()),
            "Jobs": f"{jobs:,}",
            "Time": _duration(seconds),
            "Mean for a job": _duration(seconds / jobs),
            "Peak memory": f"{peak_mb / 1000:.1f} GB",
        }
        for stage, jobs, seconds, peak_mb in [*times.itertuples(index=False), total]
    )
    caption = (
        "The elapsed time of each stage's jobs, added up, whichever run they were part of. Jobs "
        "that ran side by side took less by the clock. Memory is that of the largest job."
    )
    return Table(file_name("times"), caption, times, "", shown)


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"
