"""The bootstrap over people, as weights: a person drawn twice counts twice, with every visit."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

N_RESAMPLES = 2000
CONFIDENCE = 0.95
# With fewer people than this in a class, resamples are too alike to show the uncertainty.
MIN_PEOPLE = 5
ESTIMATE = ["mean", "std", "ci_low", "ci_high"]


def person_weights(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    """How often each person counts: people × (1 + resamples), indexed by subject.

    Column 0 is the sample itself, and is the only one if there are too few people. Those who
    ever have label 1 and the others are drawn apart, so that each resample has both.
    """
    ever = rows.groupby("subject")["label"].max()
    enough = ever.value_counts().min() >= MIN_PEOPLE
    weights = np.ones((len(ever), 1 + N_RESAMPLES * enough), dtype=np.int32)
    rng = np.random.default_rng(seed)
    for label in np.unique(ever):
        members = np.flatnonzero(ever == label)
        n = len(members)
        weights[members, 1:] = rng.multinomial(n, np.full(n, 1 / n), weights.shape[1] - 1).T
    return pd.DataFrame(weights, index=ever.index)


def resampled_mean(
    values: ArrayLike,
    subjects: ArrayLike,
    weights: pd.DataFrame,
    scan_weights: np.ndarray | None = None,
) -> np.ndarray:
    """The mean of visits' `values` under each column of `weights`; NaN where none is drawn."""
    places, people = pd.factorize(np.asarray(subjects))
    drawn = weights.loc[people].to_numpy(float)
    weighted = np.asarray(values, float) * (1 if scan_weights is None else scan_weights)
    total, count = np.bincount(places, weighted), np.bincount(places, scan_weights)
    with np.errstate(invalid="ignore"):
        return total @ drawn / (count @ drawn)


def estimate(values: np.ndarray) -> dict[str, float]:
    """A statistic and its percentile interval, from its value under each column of weights."""
    resampled = values[1:][~np.isnan(values[1:])]
    tail = (1 - CONFIDENCE) / 2
    low, high = np.quantile(resampled, [tail, 1 - tail]) if len(resampled) else (np.nan, np.nan)
    return {"mean": values[0], "ci_low": low, "ci_high": high}


def over_folds(values: ArrayLike) -> dict[str, float]:
    """`mean std ci_low ci_high` of a statistic given as folds × columns of weights.

    A fold that cannot give the statistic has missing values, and is left out.
    """
    table = pd.DataFrame(values)
    return {"std": table[0].std()} | estimate(table.mean().to_numpy())
