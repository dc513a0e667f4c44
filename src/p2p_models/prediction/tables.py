"""The tables of one person's prediction, from what the folds gave."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from p2p_models.analysis.prognosis import Prognosis
from p2p_models.prediction.controls import Controls

SURVIVAL_MONTHS = np.arange(121)


@dataclass(frozen=True)
class Prediction:
    """One person's tables. `visit` counts from 1, and its row uses no later visit."""

    # visit age model probability probability_std probability_min probability_max folds_positive
    # trained_on outside_ages
    probabilities: pd.DataFrame
    folds: pd.DataFrame  # visit model fold probability uncalibrated threshold
    parcels: pd.DataFrame  # visit parcel saliency volume_ml control_ml centile
    survival: pd.DataFrame  # months survival survival_min survival_max folds landmark; or empty


def across_folds(folds: pd.DataFrame) -> pd.DataFrame:
    votes = folds.assign(positive=folds["uncalibrated"] >= folds["threshold"])
    return votes.groupby(["visit", "model"], as_index=False, sort=False).agg(
        probability=("probability", "mean"),
        probability_std=("probability", "std"),
        probability_min=("probability", "min"),
        probability_max=("probability", "max"),
        folds_positive=("positive", "sum"),
    )


def parcel_table(
    names: Sequence[str],
    saliency: np.ndarray,
    volumes: np.ndarray,
    ages: np.ndarray,
    controls: Controls | None,
) -> pd.DataFrame:
    """`saliency` and `volumes` are (visits, parcels)."""
    unknown = np.full(volumes.shape, np.nan)
    columns = {
        "saliency": saliency,
        "volume_ml": volumes,
        "control_ml": controls.quantile(0.5, ages) if controls else unknown,
        "centile": controls.centiles(volumes, ages) if controls else unknown,
    }
    index = pd.MultiIndex.from_product([range(1, len(ages) + 1), names], names=["visit", "parcel"])
    return pd.DataFrame({name: v.ravel() for name, v in columns.items()}, index).reset_index()


def survival_table(
    prognoses: Sequence[Prognosis], summaries: Sequence[np.ndarray], history_months: float
) -> pd.DataFrame:
    """From each fold's Cox models, and its summary of the whole history."""
    curves = [
        curve
        for prognosis, summary in zip(prognoses, summaries, strict=True)
        if (curve := prognosis.curve(summary, history_months, SURVIVAL_MONTHS))
    ]
    # It ends with the shortest follow-up, or the mean would jump where a fold drops out.
    by_fold = pd.DataFrame({k: curve.survival for k, curve in enumerate(curves)}).dropna()
    return pd.DataFrame(
        {
            "months": SURVIVAL_MONTHS[by_fold.index],
            "survival": by_fold.mean(axis=1),
            "survival_min": by_fold.min(axis=1),
            "survival_max": by_fold.max(axis=1),
            "folds": len(curves),
            "landmark": min((curve.landmark for curve in curves), default=0),
        }
    )
