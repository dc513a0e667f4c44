"""Gathering the files of a finished plan for its report."""

from pathlib import Path

from p2p_models.config.models import stage_a, stage_b
from p2p_models.config.tasks import class_names
from p2p_models.files import read_tsv
from p2p_models.parcels.atlases import describe
from p2p_models.plan import layout
from p2p_models.plan.atlas import AtlasPlan
from p2p_models.plan.dataset import DatasetPlan
from p2p_models.plan.experiment import ExperimentPlan
from p2p_models.plan.study import Plan
from p2p_models.plan.timings import stage_times
from p2p_models.report.content import DatasetResults, ExperimentResults, StudyResults


def read_results(plan: Plan) -> StudyResults:
    return StudyResults(
        seed=plan.study.seed,
        preprocessing=plan.study.preprocessing,
        atlas=describe(plan.study.atlas),
        datasets=[_dataset(dataset, plan.atlas) for dataset in plan.datasets.values()],
        experiments=[_experiment(plan.experiments[name]) for name in plan.study.experiments],
        stage_times=stage_times(plan),
    )


def _dataset(dataset: DatasetPlan, atlas: AtlasPlan) -> DatasetResults:
    return DatasetResults(
        name=dataset.name,
        format=dataset.settings.format,
        settings=dataset.settings,
        scans=read_tsv(dataset.path(layout.SCANS)),
        qc=read_tsv(dataset.path(layout.QC)),
        volumes=read_tsv(dataset.path(layout.VOLUMES)),
        coverage=read_tsv(atlas.measure_files(dataset)["coverage"]),
        derivatives=dataset.derivatives,
    )


def _experiment(experiment: ExperimentPlan) -> ExperimentResults:
    settings = experiment.settings
    return ExperimentResults(
        name=experiment.name,
        dataset=settings.dataset,
        classes=class_names(settings.task),
        horizon_months=settings.horizon_months,
        changed_diagnosis=None if settings.task == "smci_vs_pmci" else settings.changed_diagnosis,
        recipe=settings.recipe,
        size=settings.size,
        init_from=settings.parent.name if settings.parent else None,
        atlas=describe(settings.atlas),
        labels=read_tsv(experiment.path(layout.LABELS)),
        predictions=read_tsv(experiment.path(layout.PREDICTIONS)),
        metrics=read_tsv(experiment.path(layout.METRICS)),
        first_visit_metrics=read_tsv(experiment.path(layout.FIRST_VISIT_METRICS)),
        products={name: Path(experiment.path(layout.product(name))) for name in settings.products},
        overrides=_overrides(experiment),
        fold_folders={
            model: [experiment.model_folder(model, fold) for fold in experiment.folds]
            for model in experiment.fitted
        },
    )


def _overrides(experiment: ExperimentPlan) -> tuple[str, ...]:
    """The hyperparameters that are not the recipe's and the size's, inherited ones too."""
    settings, resolution = experiment.settings, experiment.home.study.preprocessing.resolution
    presets = {
        "stage_a": stage_a(settings.recipe, settings.size, resolution, {}).plain(),
        "stage_b": stage_b(settings.recipe, settings.size, {}).plain(),
    }
    return tuple(
        f"{stage}.{key}: {value}"
        for stage, preset in presets.items()
        for key, value in getattr(settings, stage).plain().items()
        if value != preset[key]
    )
