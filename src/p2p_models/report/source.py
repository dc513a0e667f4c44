"""The folder of one experiment's analysis, as a section reads it and names its exhibits."""

from dataclasses import dataclass
from pathlib import Path

import matplotlib.figure
import pandas as pd

from p2p_models.derivatives import ScanFiles
from p2p_models.files import read_tsv
from p2p_models.report.blocks import Figure, Heading, Table, file_name
from p2p_models.report.content import DatasetResults, ExperimentResults, StudyResults
from p2p_models.report.slices import Volume


@dataclass(frozen=True)
class Source:
    """Its figures and tables carry the warning of the experiment's own dataset."""

    study: StudyResults
    experiment: ExperimentResults
    folder: Path

    @property
    def dataset(self) -> DatasetResults:
        return self.study.dataset(self.experiment.dataset)

    @property
    def heading(self) -> Heading:
        return Heading(f"Experiment “{self.experiment.name}”")

    def read(self, name: str) -> pd.DataFrame:
        return read_tsv(self.folder / f"{name}.tsv")

    def volume(self, file: str) -> Volume:
        return Volume.load(self.folder / file)

    def scan(self, subject: str, session: str) -> Volume:
        return Volume.load(ScanFiles(self.dataset.derivatives, subject, session).preprocessed)

    def figure(
        self,
        kind: str,
        caption: str,
        data: pd.DataFrame,
        drawing: matplotlib.figure.Figure,
        *of: str,
    ) -> Figure:
        name = file_name(kind, self.experiment.name, *of)
        return Figure(name, caption, data, self.study.warning(self.dataset.name), drawing)

    def table(
        self, kind: str, caption: str, data: pd.DataFrame, shown: pd.DataFrame, n_labels: int = 1
    ) -> Table:
        name, warning = file_name(kind, self.experiment.name), self.study.warning(self.dataset.name)
        return Table(name, caption, data, warning, shown, n_labels)


def sources(study: StudyResults, product: str) -> list[Source]:
    """Of each experiment that has this product."""
    having = (each for each in study.experiments if product in each.products)
    return [Source(study, each, each.products[product]) for each in having]
