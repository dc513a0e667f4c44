"""The plan of a whole study, which the rules ask for their files and params."""

from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import Any

from p2p_models.cohorts.summary import describe
from p2p_models.config.experiment import resolve_experiments
from p2p_models.config.study import Study
from p2p_models.imaging.registration.fsl_home import require_fsl
from p2p_models.plan import layout
from p2p_models.plan.apart import check_nothing_is_written_in_datasets
from p2p_models.plan.atlas import AtlasPlan
from p2p_models.plan.backbone import BackbonePlan
from p2p_models.plan.dataset import DatasetPlan, ScanJobs
from p2p_models.plan.experiment import ExperimentPlan
from p2p_models.plan.jacobian import check_warp
from p2p_models.plan.job import Job
from p2p_models.plan.leakage import check_people_apart


class Plan:
    """Made from tables, folder listings and file hashes. A mistake raises a `StudyError`."""

    def __init__(self, study: Study) -> None:
        self.study = study
        experiments = resolve_experiments(study)
        atlases = [study.atlas, *(settings.atlas for settings in experiments.values())]
        check_nothing_is_written_in_datasets(study, atlases)
        self.datasets = {name: DatasetPlan(name, study) for name in study.datasets}
        atlas_plans = {atlas: AtlasPlan(atlas, study) for atlas in dict.fromkeys(atlases)}
        self.atlas = atlas_plans[study.atlas]
        self.atlases = {plan.key: plan for plan in atlas_plans.values()}
        self.experiments: dict[str, ExperimentPlan] = {}
        for name, settings in experiments.items():
            check_warp(settings, study)
            atlas = atlas_plans[settings.atlas]
            parent = self.experiments[settings.parent.name] if settings.parent else None
            self.experiments[name] = ExperimentPlan(settings, self.datasets, atlas, parent)
            check_people_apart(self.experiments[name])
            for product in settings.products:
                product_plan(product).check(self.experiments[name])

    @cached_property
    def n_scans_to_preprocess(self) -> int:
        return sum(len(dataset.to_preprocess) for dataset in self.datasets.values())

    def scan(self, wildcards: Any) -> ScanJobs:
        return self.datasets[wildcards.dataset].scan_jobs((wildcards.subject, wildcards.session))

    def backbone(self, wildcards: Any) -> BackbonePlan:
        """The backbone with this digest, in an experiment that has the dataset if one is named."""
        dataset = wildcards.get("dataset")
        return next(
            backbone
            for experiment in self.experiments.values()
            for backbone in experiment.backbones.values()
            if backbone.digest == wildcards.encoder
            and (dataset is None or dataset in experiment.datasets)
        )

    def trainer(self, wildcards: Any) -> ExperimentPlan:
        return self.backbone(wildcards).experiment

    def summary(self) -> str:
        tasks = {name: plan.settings.task for name, plan in self.experiments.items()}
        return "\n\n".join(
            describe(name, dataset.cohort_after_drop, self._labels_of(name), tasks)
            for name, dataset in self.datasets.items()
        )

    def cohort_files(self) -> list[str]:
        return [
            *self._of_datasets(layout.SCANS, layout.FOLDS),
            *self._of_experiments(layout.LABELS),
        ]

    def qc_files(self) -> list[str]:
        self._check_programs()  # Only now: the `cohort` target needs none.
        return [
            *self.cohort_files(),
            *self._of_datasets(layout.QC, layout.DESCRIPTION),
            # Named here so that a scan whose folder was deleted is made again.
            *(record for dataset in self.datasets.values() for record in dataset.records),
        ]

    def preprocess_files(self) -> list[str]:
        return [*self.qc_files(), *self._of_datasets(layout.VOLUMES)]

    def report_files(self) -> list[str]:
        return [
            *self.cohort_files(),
            *self._of_datasets(layout.QC, layout.VOLUMES),
            *(self.atlas.measure_files(dataset)["coverage"] for dataset in self.datasets.values()),
            *self._of_experiments(layout.PREDICTIONS, layout.METRICS, layout.FIRST_VISIT_METRICS),
            *(
                experiment.path(layout.product(product))
                for experiment in self.experiments.values()
                for product in experiment.settings.products
            ),
        ]

    @cached_property
    def report(self) -> Job:
        settings = self.study.plain("seed", "datasets", "preprocessing", "atlas", "experiments")
        datasets = [[d.tables, self.atlas.measures(d)] for d in self.datasets.values()]
        experiments = [
            [plan.metrics, *(product_plan(name).job(plan) for name in plan.settings.products)]
            for plan in self.experiments.values()
        ]
        return Job("report", after=[settings, datasets, experiments]).also(plan=self)

    def _check_programs(self) -> None:
        """Stop if preprocessing needs a program that is not installed."""
        registers = any(dataset.input != "mni" for dataset in self.study.datasets.values())
        if registers and self.study.preprocessing.registration == "fsl":
            require_fsl()

    def _labels_of(self, dataset: str) -> dict[str, Any]:
        experiments = self.experiments.items()
        return {name: plan.labels[dataset] for name, plan in experiments if dataset in plan.labels}

    def _of_datasets(self, *patterns: str) -> list[str]:
        return [plan.path(pattern) for plan in self.datasets.values() for pattern in patterns]

    def _of_experiments(self, *patterns: str) -> list[str]:
        return [plan.path(pattern) for plan in self.experiments.values() for pattern in patterns]


def product_plan(name: str) -> ModuleType:
    return import_module(f"p2p_models.plan.products.{name}")
