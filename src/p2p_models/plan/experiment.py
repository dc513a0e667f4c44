"""The jobs that train and score one experiment."""

from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from p2p_models.analysis.metadata import CATEGORIES, with_metadata
from p2p_models.cohorts.censoring import select_scored
from p2p_models.cohorts.folds import check_folds
from p2p_models.config.catalogue import (
    ALWAYS_SCORED,
    LINEAR,
    LONGITUDINAL,
    NETWORKS,
    PARCEL_MODELS,
)
from p2p_models.config.experiment import Experiment
from p2p_models.errors import StudyError
from p2p_models.plan import layout
from p2p_models.plan.atlas import AtlasPlan
from p2p_models.plan.backbone import BackbonePlan
from p2p_models.plan.dataset import DatasetPlan
from p2p_models.plan.job import Job
from p2p_models.plan.task import task_plan

Files = dict[str, str | list[str]]


class ExperimentPlan:
    def __init__(
        self,
        settings: Experiment,
        datasets: dict[str, DatasetPlan],
        atlas: AtlasPlan,
        parent: "ExperimentPlan | None",
    ) -> None:
        self.name = settings.name
        self.settings = settings
        self.datasets = {name: datasets[name] for name in settings.datasets}
        self.home = datasets[settings.dataset]
        self.atlas = atlas
        self.parent = parent
        self.folds = range(self.home.settings.folds)
        self.models = tuple(dict.fromkeys([*settings.models, *ALWAYS_SCORED]))
        self.longitudinal = [model for model in self.models if model in LONGITUDINAL]
        self.linear = [model for model in self.models if model in LINEAR]
        self.backbones = {model: BackbonePlan(model, self) for model in settings.backbones}
        self.tasks = {
            name: task_plan(
                dataset, settings.task, settings.horizon_months, settings.changed_diagnosis
            )
            for name, dataset in self.datasets.items()
        }
        self.labels = {name: task.labels for name, task in self.tasks.items()}
        home_labels = self.home.without_dropped(self.labels[self.home.name])
        check_folds(home_labels, self.home.folds, f"experiments.{self.name}")
        for name in settings.test_on:
            if datasets[name].without_dropped(self.labels[name]).empty:
                raise StudyError(
                    f"experiments.{self.name}.test_on: no scan of '{name}' has a label in this "
                    "task. Check its diagnoses and ages, and that its follow-up covers the horizon."
                )

    def path(self, pattern: str, **wildcards: Any) -> str:
        return pattern.format(experiment=self.name, **wildcards)

    @property
    def trained_on(self) -> list[DatasetPlan]:
        """Its own dataset, and those behind the weights that it starts from."""
        return list(dict.fromkeys([self.home, *(self.parent.trained_on if self.parent else [])]))

    @property
    def fitted(self) -> list[str]:
        """Every model that it trains: those that are scored, and the backbones under them."""
        return list(dict.fromkeys([*self.backbones, *self.models]))

    @property
    def parcel_models(self) -> list[str]:
        """The listed models that give each parcel of the atlas a gate."""
        listed = [model for model in PARCEL_MODELS if model in self.models]
        return listed if self.settings.stage_a.anatomical else []

    def parent_fold(self, fold: int) -> int:
        """The parent's fold that this one starts from: the same, unless the parent has fewer."""
        return fold % len(self.parent.folds) if self.parent else fold

    def rows(self, fold: int) -> pd.DataFrame:
        """The labelled scans of the home dataset, each with its person's role in this fold."""
        return select_scored(self.get_history_rows(fold))

    def get_history_rows(self, fold: int) -> pd.DataFrame:
        """`rows`, and with a `weight` of 0 the unlabelled scans in their histories."""
        return self.tasks[self.home.name].folds[fold]["rows"]

    @cached_property
    def label_table(self) -> Job:
        held_out = self.home.folds[self.home.folds["role"] == "test"].set_index("subject")["fold"]
        labels = self.labels[self.home.name].copy()
        labels.insert(3, "fold", labels["subject"].map(held_out))
        return Job(None, labels=labels)

    # The networks.

    def training(self, stage: str, model: str, fold: int, after: Any, **arguments: Any) -> Job:
        """The job that trains a network in either stage."""
        rows = self.tasks[self.home.name].folds[fold]
        return Job(
            stage,
            after=[rows, after],
            model=model,
            settings=self.settings.settings_of(model),
            seed=self.home.study.seed + fold,
            same_task=self.settings.same_task_as_parent,
            **arguments,
        ).also(**rows)

    def trained(self, model: str, fold: int) -> Job:
        """The job that makes a network's `model_file`."""
        backbone = self.backbones.get(model)
        return backbone.jobs[fold] if backbone else self.stage_b(model, fold)

    def embed(self, fold: int, dataset: str, model: str = "sa") -> Job:
        return self.backbones[NETWORKS[model].backbone].embed(fold, dataset)

    def embeddings(self, fold: int, dataset: str, model: str = "sa") -> str:
        """The cache that `model` reads."""
        return self.backbones[NETWORKS[model].backbone].embeddings(fold, dataset)

    def stage_b(self, model: str, fold: int) -> Job:
        parent = self._stage_b_parent(model)
        start = parent and parent.stage_b(model, self.parent_fold(fold))
        return self.training(
            "stage_b", model, fold, after=[self.embed(fold, self.home.name, model), start]
        )

    def stage_b_files(self, model: str, fold: int) -> Files:
        parent = self._stage_b_parent(model)
        return {
            "qc": self.home.path(layout.QC),
            "cache": self.embeddings(fold, self.home.name, model),
            "parent": [parent.model_file(model, self.parent_fold(fold))] if parent else [],
        }

    # The logistic regressions.

    @cached_property
    def baselines(self) -> Job:
        """One job for all folds: each fit takes less time than starting a process."""
        home, metadata = self.home, self._metadata[self.home.name]
        fits = []
        for fold in self.folds:
            rows = with_metadata(self.get_history_rows(fold), metadata["scans"])
            fits += [
                {"model": model, "rows": rows, "out": self.model_folder(model, fold)}
                for model in self.linear
            ]
        after = [self.linear, self.atlas.measures(home), self.tasks[home.name].folds, metadata]
        return Job("baseline", after=after, recipe=self.settings.recipe).also(fits=fits)

    def measured_files(self, dataset: str) -> Files:
        plan = self.datasets[dataset]
        return {"qc": plan.path(layout.QC), **self.atlas.measure_files(plan)}

    def model_folder(self, model: str, fold: int) -> Path:
        return Path(self.model_file(model, fold)).parent

    def model_file(self, model: str, fold: int) -> str:
        if model in self.backbones:
            return self.backbones[model].file(fold)
        pattern = layout.BASELINE if model in LINEAR else layout.STAGE_B
        return self.path(pattern, model=model, fold=fold)

    # Scoring.

    def predict(self, dataset: str, role: str = "test") -> Job:
        """At home each fold predicts its people of this role, and elsewhere everyone."""
        networks, metadata = self.settings.networks, self._metadata[dataset]
        folds = [
            {
                "rows": self._rows_of(fold, dataset, role),
                "training_rows": self.rows(fold).query("role == 'train'"),
                "caches": {m: Path(self.embeddings(fold, dataset, m)) for m in networks},
                "folders": {model: self.model_folder(model, fold) for model in self.models},
            }
            for fold in self.folds
        ]
        return Job(
            "predict",
            after=[
                self.models,
                self.baselines,
                [self.tasks[dataset].labelled, role, metadata],
                self.atlas.measures(self.datasets[dataset]),
                [self.embed(fold, dataset, m) for m in self.backbones for fold in self.folds],
                [self.trained(model, fold) for model in networks for fold in self.folds],
            ],
            dataset=dataset,
            trained_on=self._other_training_qc(dataset),
        ).also(folds=folds, metadata=metadata["scans"])

    def predict_files(self, dataset: str) -> Files:
        networks, folds = self.settings.networks, self.folds
        return {
            "networks": [self.model_file(model, fold) for model in networks for fold in folds],
            "baselines": self.path(layout.BASELINES_FITTED),
            "caches": [self.embeddings(fold, dataset, m) for m in self.backbones for fold in folds],
            "home_qc": self.home.path(layout.QC),
            "training_qc": list(self._other_training_qc(dataset).values()),
            **self.measured_files(dataset),
        }

    @cached_property
    def metrics(self) -> Job:
        predictions = [self.predict(dataset) for dataset in self.datasets]
        return Job("metrics", after=predictions, home=self.home.name, seed=self.home.study.seed)

    @cached_property
    def _metadata(self) -> dict[str, Job]:
        """What the model `metadata` reads of each dataset. A change in it trains no network."""
        columns = ["subject", "session", *CATEGORIES]
        return {name: Job(None, scans=plan.used[columns]) for name, plan in self.datasets.items()}

    def _other_training_qc(self, dataset: str) -> dict[str, str]:
        """The QC tables whose checksums show a copy of a training image among these scans."""
        return {d.name: d.path(layout.QC) for d in self.trained_on if d.name != dataset}

    def _stage_b_parent(self, model: str) -> "ExperimentPlan | None":
        return self.parent if self.parent and model in self.parent.models else None

    def _rows_of(self, fold: int, dataset: str, role: str) -> pd.DataFrame:
        if dataset != self.home.name:
            return self.tasks[dataset].histories
        rows = self.get_history_rows(fold)
        return rows[rows["role"] == role]
