"""The volumes of the structures that dementia changes most, against age."""

import re
from collections.abc import Collection

import pandas as pd

from p2p_models.derivatives import SCAN

# How atlases name each structure's parcels. Harvard-Oxford has a "Lateral Ventrical".
STRUCTURES = {"Hippocampi": r"(?<![a-z])hippocampus", "Lateral ventricles": r"lateral.ventric"}
BAND_YEARS = 5
MIN_PEOPLE_IN_BAND = 5


def structure_parcels(names: Collection[str]) -> dict[str, list[str]]:
    """The parcels of each structure, among an atlas's `names`."""
    return {
        structure: parcels
        for structure, pattern in STRUCTURES.items()
        if (parcels := [name for name in names if re.search(pattern, name, re.IGNORECASE)])
    }


def structure_volumes(volumes: pd.DataFrame, scans: pd.DataFrame) -> pd.DataFrame:
    """`subject session age diagnosis structure volume_ml`, for those `scans` that have them."""
    by_visit = volumes.set_index(SCAN)
    sums = {
        structure: by_visit[parcels].sum(axis=1, skipna=False)
        for structure, parcels in structure_parcels(volumes.columns).items()
    }
    wide = scans[[*SCAN, "age", "diagnosis"]].join(pd.DataFrame(sums, by_visit.index), on=SCAN)
    return wide.melt([*SCAN, "age", "diagnosis"], list(sums), "structure", "volume_ml").dropna()


def medians_by_age(volumes: pd.DataFrame) -> pd.DataFrame:
    """`structure diagnosis age volume_ml`: medians in age bands, where a person counts once."""
    keys = ["structure", "diagnosis", "band"]
    banded = volumes.assign(band=volumes["age"] // BAND_YEARS)
    bands = banded.groupby([*keys, "subject"])[["age", "volume_ml"]].mean().groupby(keys)
    return bands.median()[bands.size() >= MIN_PEOPLE_IN_BAND].droplevel("band").reset_index()
