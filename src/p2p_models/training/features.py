"""What the baselines know of each row: its visit and the earlier ones, never a later one."""

import numpy as np
import pandas as pd

from p2p_models.analysis.metadata import CATEGORIES
from p2p_models.derivatives import SCAN
from p2p_models.errors import StudyError
from p2p_models.training.visits import positions, visit_counts

# In years squared. It shrinks the slope through visits that are close in time, which is mostly
# noise: by half for two visits six months apart, and by a fifth for two a year apart.
SLOPE_SHRINKAGE = 0.125
SCHEDULE_FEATURES = ("age", "visits", "years")


def schedule_features(rows: pd.DataFrame) -> pd.DataFrame:
    """Age, number of visits and time since the first one."""
    values = rows["age"].to_numpy(), visit_counts(rows), _years(rows)
    return pd.DataFrame(dict(zip(SCHEDULE_FEATURES, values, strict=True)))


def metadata_features(rows: pd.DataFrame) -> pd.DataFrame:
    """Age, and a 0 or 1 for each sex, manufacturer, field strength and site among `rows`."""
    return pd.get_dummies(rows[["age", *CATEGORIES]], prefix_sep=": ", columns=list(CATEGORIES))


def regional_features(
    rows: pd.DataFrame, volumes: pd.DataFrame | None, intensities: pd.DataFrame
) -> pd.DataFrame:
    """Each parcel's mean intensity and, given `volumes`, its volume; then their yearly change."""
    levels = _look_up(rows, intensities, "intensities").add_prefix("intensity: ")
    if volumes is not None:
        ml = _look_up(rows, volumes, "volumes")
        # As shares of their sum, since parcels differ most between people by the size of the head.
        total = ml.sum(axis=1).rename("total volume")
        levels = pd.concat([levels, ml.div(total, axis=0).add_prefix("volume: "), total], axis=1)
    return pd.concat([levels, _slopes(rows, levels).add_prefix("change in ")], axis=1)


def has_volumes(rows: pd.DataFrame, volumes: pd.DataFrame) -> bool:
    values = volumes.drop(columns=SCAN).iloc[positions(rows, volumes, "the table of volumes")]
    return bool(values.notna().any(axis=None))


def _look_up(rows: pd.DataFrame, table: pd.DataFrame, what: str) -> pd.DataFrame:
    places = positions(rows, table, f"the table of {what}")
    values = table.drop(columns=SCAN).iloc[places].reset_index(drop=True).astype(float)
    lacking = rows[values.isna().any(axis=1).to_numpy()]
    if len(lacking):
        raise StudyError(
            f"The `regional` model needs parcel {what}, which {len(lacking)} of {len(rows)} scans "
            f"lack, such as sub-{lacking['subject'].iloc[0]} ses-{lacking['session'].iloc[0]}. "
            "Scans given as `input: mni` have no transform and so no volumes: give them raw. "
            "Nor has a scan whose contrast is not T1: name it under the dataset's `drop`."
        )
    return values


def _years(rows: pd.DataFrame) -> np.ndarray:
    months = rows["months"] - rows.groupby("subject")["months"].transform("first")
    return months.to_numpy(float) / 12


def _slopes(rows: pd.DataFrame, levels: pd.DataFrame) -> pd.DataFrame:
    """The least-squares slope of each column over each row's history; 0 at a first visit."""
    years, values = _years(rows), levels.to_numpy()
    slopes = np.zeros_like(values)
    for row, length in enumerate(visit_counts(rows)):
        history = slice(row + 1 - length, row + 1)
        times = years[history] - years[history].mean()
        slopes[row] = times @ values[history] / (times @ times + SLOPE_SHRINKAGE)
    return pd.DataFrame(slopes, columns=levels.columns)
