"""What parcel volumes to expect at an age, from a study's controls. It holds only aggregates."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from p2p_models.derivatives import SCAN
from p2p_models.files import read_json, write_json

MIN_PEOPLE = 10
SMALLEST_ML = 1e-3  # Keeps the logarithm of an empty parcel finite.


@dataclass(frozen=True)
class Controls:
    """A least-squares line through each parcel's log volume against age, one scan a person."""

    group: str  # their diagnosis
    people: int
    ages: tuple[float, float]
    mean_age: float
    age_squares: float  # The sum of squares about `mean_age`.
    level: np.ndarray  # (parcels), at `mean_age`
    slope: np.ndarray
    spread: np.ndarray  # The residual standard deviation.

    @classmethod
    def fit(cls, group: str, scans: pd.DataFrame, volumes: pd.DataFrame) -> Self | None:
        """From each person's first scan with volumes. `scans` has `subject session age`.

        None if there are too few people, or all are of one age.
        """
        by_scan = volumes.set_index(SCAN).dropna()
        first = scans.dropna(subset="age").set_index(SCAN)["age"]
        first = first[first.index.isin(by_scan.index)].sort_values().groupby("subject").head(1)
        if len(first) < MIN_PEOPLE or first.nunique() == 1:
            return None
        logs = _log(by_scan.loc[first.index])
        ages = first.to_numpy(float) - first.mean()
        level, slope = logs.mean(axis=0), ages @ logs / (ages @ ages)
        residuals = logs - level - np.outer(ages, slope)
        spread = np.sqrt((residuals**2).sum(axis=0) / (len(first) - 2))
        return cls(
            group, len(first), age_range(first), first.mean(), ages @ ages, level, slope, spread
        )

    def quantile(self, share: float, ages: ArrayLike) -> np.ndarray:
        """(ages, parcels): the volume in mL below which this share of new controls would lie."""
        centre, error = self._expected(ages)
        return np.exp(centre + stdtrit(self.people - 2, share) * error)

    def centiles(self, volumes: ArrayLike, ages: ArrayLike) -> np.ndarray:
        """Where `volumes` (ages, parcels) lie among the controls of those ages, from 0 to 100."""
        centre, error = self._expected(ages)
        return 100 * stdtr(self.people - 2, (_log(volumes) - centre) / error)

    def save(self, path: Path) -> None:
        write_json({name: np.asarray(value).tolist() for name, value in vars(self).items()}, path)

    @classmethod
    def load(cls, path: Path) -> Self:
        fields = read_json(path)
        arrays = {name: np.array(fields[name]) for name in ("level", "slope", "spread")}
        return cls(**fields | arrays | {"ages": tuple(fields["ages"])})

    def _expected(self, ages: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The log volume and its error of prediction. Both are NaN outside the controls' ages."""
        years = np.asarray(ages, float)[:, None]
        years = np.where(outside(years, self.ages), np.nan, years - self.mean_age)
        error = self.spread * np.sqrt(1 + 1 / self.people + years**2 / self.age_squares)
        return self.level + self.slope * years, np.where(error > 0, error, np.nan)


def age_range(ages: pd.Series) -> tuple[float, float]:
    """Rounded outwards to a tenth of a year, as an exact age could tell who it is."""
    return float(np.floor(10 * ages.min()) / 10), float(np.ceil(10 * ages.max()) / 10)


def outside(ages: ArrayLike, limits: tuple[float, float]) -> np.ndarray:
    years = np.asarray(ages, float)
    return (years < limits[0]) | (years > limits[1])


def _log(volumes: ArrayLike) -> np.ndarray:
    return np.log(np.maximum(np.asarray(volumes, float), SMALLEST_ML))
