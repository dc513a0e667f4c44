"""Each model's paired difference from the models that it has to beat."""

import pandas as pd

from p2p_models.analysis.bootstrap import ESTIMATE, over_folds, person_weights
from p2p_models.analysis.metrics import METRICS, aggregations, by_fold, first_visits

REFERENCES = ("sa", "regional", "schedule", "metadata")
NAMES = ["model", "reference", "dataset", "aggregation", "metric"]


def compute_comparison_tables(
    predictions: pd.DataFrame, home: str, seed: int
) -> dict[str, pd.DataFrame]:
    return {
        "differences": paired_differences(predictions, home, seed),
        "differences_first_visits": paired_differences(first_visits(predictions), home, seed),
    }


def paired_differences(predictions: pd.DataFrame, home: str, seed: int) -> pd.DataFrame:
    """A model's score less a reference's: `model reference dataset aggregation metric`, then
    `mean std ci_low ci_high`.

    Both are scored on the same resamples of people, so that what they share cancels out.
    """
    differences = []
    for dataset, rows in predictions.groupby("dataset"):
        _check_paired(rows, dataset)
        weights = person_weights(rows, seed)
        scores = {
            (model, aggregation): by_fold(scored, weights)
            for model, own in rows.groupby("model")
            for aggregation, scored in aggregations(own, dataset == home).items()
        }
        for (model, aggregation), own in scores.items():
            for reference in REFERENCES:
                if reference == model or (reference, aggregation) not in scores:
                    continue
                for metric in METRICS:
                    names = (model, reference, dataset, aggregation, metric)
                    gain = over_folds(own[metric] - scores[reference, aggregation][metric])
                    differences.append(dict(zip(NAMES, names, strict=True)) | gain)
    return pd.DataFrame(differences, columns=[*NAMES, *ESTIMATE])


def _check_paired(rows: pd.DataFrame, dataset: str) -> None:
    if (rows.groupby(["fold", "subject", "session"]).size() != rows["model"].nunique()).any():
        raise ValueError(f"The models were not all scored on the same visits of {dataset}.")
