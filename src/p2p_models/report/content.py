"""What a study leaves for its report: its tables as the workflow wrote them, and its settings."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from p2p_models.config.catalogue import LINEAR
from p2p_models.config.dataset import DatasetSettings
from p2p_models.config.preprocessing import Preprocessing
from p2p_models.config.tasks import ChangedDiagnosis
from p2p_models.parcels.atlases import AtlasDescription


@dataclass(frozen=True)
class DatasetResults:
    name: str
    format: str
    settings: DatasetSettings
    scans: pd.DataFrame  # scans.tsv, with all of `Cohort.scans`' columns
    qc: pd.DataFrame  # qc.tsv
    volumes: pd.DataFrame  # volumes.tsv, under the study's atlas
    coverage: pd.DataFrame  # `Measures.coverage`, under the study's atlas
    derivatives: Path  # holds each scan's QC picture

    @property
    def simulated(self) -> bool:
        return self.format in ("simulated", "phantom")

    @property
    def phantom(self) -> bool:
        """Geometric shapes, which are neither preprocessed nor checked."""
        return self.format == "phantom"


@dataclass(frozen=True)
class ExperimentResults:
    name: str
    dataset: str  # the home dataset, whose folds the models were trained on
    classes: tuple[str, str]  # the names of labels 0 and 1
    horizon_months: float | None  # None unless visits were labelled by conversion within a time
    recipe: str
    size: str
    init_from: str | None
    atlas: AtlasDescription
    labels: pd.DataFrame  # labels.tsv
    predictions: pd.DataFrame  # predictions.tsv
    metrics: pd.DataFrame  # metrics.tsv
    first_visit_metrics: pd.DataFrame  # the same, of `analysis.metrics.first_visits`
    # For each model, the folder that each fold was trained in, fold 0 first. A backbone is among
    # them, and so described, even if it is not scored.
    fold_folders: dict[str, list[Path]]
    products: dict[str, Path] = field(default_factory=dict)  # each analysis's folder, by name
    overrides: tuple[str, ...] = ()  # the study file's own hyperparameters, as "stage_a.lr: 0.1"
    changed_diagnosis: ChangedDiagnosis | None = None  # None for smci_vs_pmci

    @property
    def networks(self) -> list[str]:
        return [model for model in self.fold_folders if model not in LINEAR]

    @property
    def datasets(self) -> list[str]:
        """Those that have predictions, the home dataset first."""
        return [self.dataset, *sorted(set(self.predictions["dataset"]) - {self.dataset})]


@dataclass(frozen=True)
class StudyResults:
    seed: int
    preprocessing: Preprocessing
    atlas: AtlasDescription
    datasets: list[DatasetResults]
    experiments: list[ExperimentResults]
    stage_times: pd.DataFrame = field(default_factory=pd.DataFrame)  # stage jobs seconds peak_mb

    def parent(self, experiment: ExperimentResults) -> ExperimentResults | None:
        return next((each for each in self.experiments if each.name == experiment.init_from), None)

    def dataset(self, name: str) -> DatasetResults:
        return next(dataset for dataset in self.datasets if dataset.name == name)

    def warning(self, *datasets: str) -> str:
        """What must be said beside any result from these datasets; empty if they are all real."""
        names = dict.fromkeys(datasets)
        simulated = [f"“{name}”" for name in names if self.dataset(name).simulated]
        which = f" ({', '.join(simulated)})" if len(simulated) < len(names) else ""
        return (
            f"Simulated data{which} tell nothing about accuracy on patients." if simulated else ""
        )
