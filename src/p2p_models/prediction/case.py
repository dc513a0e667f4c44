"""What the sections of a person's page draw on."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from p2p_models.analysis.saliency import select_models_above_chance
from p2p_models.prediction.bundle import Manifest
from p2p_models.prediction.card import SIMULATED
from p2p_models.prediction.person import Person
from p2p_models.prediction.predictor import Predictor


@dataclass(frozen=True)
class Case:
    person: Person
    predictor: Predictor
    input: str  # the kind of image that the person's scans were given as

    @property
    def manifest(self) -> Manifest:
        return self.predictor.manifest

    @property
    def warning(self) -> str:
        return SIMULATED if self.manifest.simulated else ""

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        return self.person.tables(self.manifest.models)

    @property
    def latest(self) -> pd.Series:
        """The main model's row of `predictions`, at the last scan that passed QC."""
        rows = self.tables["predictions"].dropna(subset="probability")
        return rows[rows["model"] == self.manifest.main_model].iloc[-1]

    @property
    def latest_parcels(self) -> pd.DataFrame:
        parcels = self.tables["parcels"]
        return parcels[parcels["session"] == self.latest.session]

    @property
    def is_above_chance(self) -> bool:
        models = select_models_above_chance(self.predictor.metrics, self.manifest.dataset)
        return self.manifest.main_model in models

    def select_salient_parcels(self, count: int) -> pd.DataFrame:
        """The `latest_parcels` of largest absolute saliency. None for a model at chance."""
        parcels = self.latest_parcels
        is_salient = (parcels["saliency"].abs() > 0) & self.is_above_chance
        return parcels[is_salient].sort_values("saliency", key=abs, ascending=False).head(count)
