"""What `p2p predict` needs of an experiment."""

from pathlib import Path
from typing import Any

from p2p_models.cohorts.vocabulary import CN
from p2p_models.config.catalogue import main_model
from p2p_models.config.tasks import class_names
from p2p_models.derivatives import SCAN
from p2p_models.parcels.atlases import describe
from p2p_models.plan import layout
from p2p_models.plan.experiment import ExperimentPlan, Files
from p2p_models.plan.follow_up import follow_up
from p2p_models.plan.job import Job
from p2p_models.plan.products import calibration, explain, survival


def check(experiment: ExperimentPlan) -> None:
    """It applies to every experiment. Without a parcel model, the bundle holds no network."""


def job(experiment: ExperimentPlan) -> Job:
    settings, home = experiment.settings, experiment.home
    atlas, cox_model = describe(settings.atlas), _cox_model(experiment)
    about = {
        "experiment": experiment.name,
        "classes": class_names(settings.task),
        "conversion": settings.task == "smci_vs_pmci",
        "horizon_months": settings.horizon_months,
        "models": experiment.parcel_models,
        "folds": len(experiment.folds),
        "cox_model": cox_model,
        "dataset": home.name,
        "simulated": home.generated,
        "input": home.settings.input,
        "preprocessing": home.study.preprocessing,
        "atlas": atlas.name,
    }
    cox = Path(experiment.path(layout.product("survival")), "cox", cox_model or "")
    return Job(
        "bundle",
        after=[calibration.job(experiment), cox_model and survival.job(experiment)],
        about=about,
        atlas_terms=". ".join(filter(None, (atlas.licence, atlas.citation))),
        networks={
            model: [experiment.model_folder(model, fold) for fold in experiment.folds]
            for model in _networks(experiment)
        },
        cox=[cox / f"fold-{fold}.json" for fold in experiment.folds] if cox_model else [],
        labels=experiment.labels[home.name],
        trained_on=_trained_on(experiment),
        controls=_controls(experiment),
        reference_scans=[explain.select_training_controls(experiment, k) for k in experiment.folds],
    )


def files(experiment: ExperimentPlan) -> Files:
    networks, folds = _networks(experiment), experiment.folds
    return {
        "networks": [experiment.model_file(model, fold) for model in networks for fold in folds],
        "caches": [experiment.embeddings(k, experiment.home.name) for k in folds if networks],
        "parcellation": experiment.atlas.file,
        "metrics": experiment.path(layout.METRICS),
        "calibration": experiment.path(layout.product("calibration")),
        "survival": [experiment.path(layout.product("survival"))] if _cox_model(experiment) else [],
        "training_qc": [dataset.path(layout.QC) for dataset in experiment.trained_on],
        **experiment.measured_files(experiment.home.name),
    }


def _networks(experiment: ExperimentPlan) -> list[str]:
    """The models, and the encoder that they all read."""
    models = experiment.parcel_models
    return list(dict.fromkeys(["sa", *models])) if models else []


def _cox_model(experiment: ExperimentPlan) -> str | None:
    """The model whose Cox models it takes. Only a model of histories has them."""
    models = [model for model in experiment.parcel_models if model in experiment.longitudinal]
    return main_model(models) if models and "survival" in experiment.settings.products else None


def _trained_on(experiment: ExperimentPlan) -> list[dict[str, Any]]:
    """The scans behind its weights, its ancestors' too, each with their dataset's QC table."""
    learnt = []
    if _cox_model(experiment):  # These also learn from the scans whose label is unknown.
        learnt.append((experiment.home, follow_up(experiment)["scans"]))
    link: ExperimentPlan | None = experiment
    while link:
        learnt.append((link.home, link.tasks[link.home.name].histories))
        link = link.parent
    return [{"scans": scans[SCAN], "qc": dataset.path(layout.QC)} for dataset, scans in learnt]


def _controls(experiment: ExperimentPlan) -> dict[str, Any]:
    """The dataset's CN scans or, if it has none, those of the task's first class."""
    used, labels = experiment.home.used, experiment.labels[experiment.home.name]
    group, scans = CN, used[used["diagnosis"] == CN]
    if scans.empty:
        group, scans = class_names(experiment.settings.task)[0], labels[labels["label"] == 0]
    return {"group": group, "scans": scans[["subject", "session", "age"]]}
