"""Which parcels the predictions rest on, for the cohort and for chosen people."""

from pathlib import Path

import pandas as pd

from p2p_models.cohorts.vocabulary import bids_label
from p2p_models.config.catalogue import PARCEL_MODELS
from p2p_models.config.tasks import class_names
from p2p_models.derivatives import SCAN
from p2p_models.errors import StudyError, suggest
from p2p_models.plan import layout
from p2p_models.plan.experiment import ExperimentPlan, Files
from p2p_models.plan.job import Job


def check(experiment: ExperimentPlan) -> None:
    where = f"experiments.{experiment.name}"
    if ablations := _unexplained(experiment):
        raise StudyError(
            f"{where}.analyses: `explain` follows attention inside the atlas's parcels and over "
            f"whole histories, to their means. It cannot do so with {', '.join(ablations)}."
        )
    if not experiment.parcel_models:
        raise StudyError(
            f"{where}.analyses: `explain` reads the gates of a parcel model. "
            f"Add one of {', '.join(PARCEL_MODELS)} to its models."
        )
    home = experiment.home
    labelled = set(home.without_dropped(experiment.labels[home.name])["subject"])
    for subject in _people(experiment) or ():
        if subject not in labelled:
            raise StudyError(
                f"{where}.explain.people: '{subject}' has no labelled scan in "
                f"'{experiment.home.name}'. {suggest(subject, sorted(labelled))}"
            )


def job(experiment: ExperimentPlan) -> Job:
    home, models = experiment.home, experiment.parcel_models
    folds = [
        {
            "rows": experiment.get_history_rows(fold).query("role == 'test'"),
            "training_rows": experiment.rows(fold).query("role == 'train'"),
            "controls": select_training_controls(experiment, fold),
            "encoder": experiment.model_folder("sa", fold),
            "cache": Path(experiment.embeddings(fold, home.name)),
            "folders": {model: experiment.model_folder(model, fold) for model in models},
        }
        for fold in experiment.folds
    ]
    return Job(
        "explain",
        after=[
            [experiment.embed(fold, home.name) for fold in experiment.folds],
            [experiment.trained(model, fold) for model in models for fold in experiment.folds],
        ],
        folds=folds,
        derivatives=home.derivatives,
        classes=class_names(experiment.settings.task),
        people=_people(experiment),
        seed=home.study.seed,
    )


def files(experiment: ExperimentPlan) -> Files:
    home, models, folds = experiment.home, experiment.parcel_models, experiment.folds
    networks = dict.fromkeys(("sa", *models))
    return {
        "qc": home.path(layout.QC),
        "parcellation": experiment.atlas.file,
        "networks": [experiment.model_file(model, fold) for model in networks for fold in folds],
        "caches": [experiment.embeddings(fold, home.name) for fold in folds],
        "truth": [home.path(layout.TRUTH)] if home.settings.format == "phantom" else [],
    }


def select_training_controls(experiment: ExperimentPlan, fold: int) -> pd.DataFrame:
    """The scans whose mean embedding is the fold's reference for saliency."""
    return experiment.rows(fold).query("role == 'train' and label == 0")[SCAN]


def _unexplained(experiment: ExperimentPlan) -> list[str]:
    """The settings under which rollout would not be what the paper defines."""
    needed: dict[str, dict[str, str | None]] = {"stage_a": {"grouping": "atlas", "pooling": "mean"}}
    if {"sl", "pl"} & set(experiment.models):
        needed["stage_b"] = {"temporal": "transformer", "pooling": "mean", "max_visits": None}
    return [
        f"{stage}.{key}: {value}"
        for stage, keys in needed.items()
        for key, value in getattr(experiment.settings, stage).plain(*keys).items()
        if value != keys[key]
    ]


def _people(experiment: ExperimentPlan) -> list[str] | None:
    """As labels, so that an ID may be written as in the user's table or as in a file's name."""
    named = experiment.settings.explain.people
    return None if named is None else sorted({bids_label(name, "sub") for name in named})
