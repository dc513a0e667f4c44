"""How far perturbed scans move a model's predictions (the paper's Table A3)."""

from functools import partial

import pandas as pd

from p2p_models.analysis.bootstrap import (
    ESTIMATE,
    estimate,
    over_folds,
    person_weights,
    resampled_mean,
)
from p2p_models.analysis.metrics import by_fold
from p2p_models.derivatives import SCAN

ORIGINAL = "original"


def sample_scans(rows: pd.DataFrame, count: int, seed: int) -> pd.DataFrame:
    """`count` rows, taken from each `fold` and `label` in turn, and from new people first."""
    shuffled = rows.sort_values(SCAN, ignore_index=True).sample(frac=1, random_state=seed)
    shuffled = shuffled.assign(repeat=shuffled.groupby("subject").cumcount())
    shuffled = shuffled.sort_values("repeat", kind="stable")
    shuffled["turn"] = shuffled.groupby(["fold", "label"]).cumcount()
    taken = shuffled.sort_values(["turn", "fold", "label"]).head(count)
    return taken[rows.columns].sort_index()


def robustness(predictions: pd.DataFrame, seed: int) -> pd.DataFrame:
    """`perturbation level measure mean std ci_low ci_high`, from each copy's prediction.

    `auc` is the mean over folds, and `auc_change` its paired difference from the original's.
    `probability_change` is the mean absolute change, and `flipped` the share of scans whose
    predicted class changes. These leave out a scan if preprocessing gave no image of the copy.
    `qc_failed` is the share of all copies that fail QC. Intervals are from a subject bootstrap.
    """
    columns = ["perturbation", "level", "measure", *ESTIMATE]
    if predictions.empty:
        return pd.DataFrame(columns=columns)
    weights = person_weights(predictions, seed)
    original = predictions[predictions["perturbation"] == ORIGINAL].set_index(SCAN)["probability"]
    paired = predictions.join(original.rename("original"), on=SCAN)
    table = []
    for (kind, level), copies in paired.groupby(["perturbation", "level"], sort=False):
        scored = copies.dropna(subset=["probability", "original"])
        measures = _compare_predictions(scored, weights) if len(scored) else {}
        failed = resampled_mean(copies["status"] == "fail", copies["subject"], weights)
        measures["qc_failed"] = estimate(failed)
        names = {"perturbation": kind, "level": level}
        table += [names | {"measure": name} | value for name, value in measures.items()]
    return pd.DataFrame(table, columns=columns)


def _compare_predictions(
    copies: pd.DataFrame, weights: pd.DataFrame
) -> dict[str, dict[str, float]]:
    """The measures of one perturbation, from the columns `probability` and `original`."""
    before, after, threshold = copies["original"], copies["probability"], copies["threshold"]
    auc = by_fold(copies, weights)["auc"]
    original_auc = by_fold(copies.assign(probability=before), weights)["auc"]
    mean = partial(resampled_mean, subjects=copies["subject"], weights=weights)
    return {
        "auc": over_folds(auc),
        "auc_change": over_folds(auc - original_auc),
        "probability_change": estimate(mean(abs(after - before))),
        "flipped": estimate(mean((after >= threshold) != (before >= threshold))),
    }
