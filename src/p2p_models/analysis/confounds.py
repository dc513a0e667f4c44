"""What a fold's embeddings hold besides the diagnosis, and whether it matters (the paper's C.8)."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge

from p2p_models.analysis.bootstrap import ESTIMATE, MIN_PEOPLE, over_folds, person_weights
from p2p_models.analysis.hsic import against_shuffles, hsic
from p2p_models.analysis.metadata import CATEGORIES, SUBGROUPS, design_matrix
from p2p_models.analysis.probes import Score, class_probabilities, score_age, score_classes
from p2p_models.analysis.subgroups import odds_gaps, subgroup_scores
from p2p_models.derivatives import SCAN

MAX_COMPONENTS = 128
MAX_HSIC_PEOPLE = 1000  # In a fold. Its cost grows with their square.
STAGES = ("before", "after")  # Residualisation.
CLASS_METRICS = ("balanced_accuracy", "auc")
# Sites are many and small, so they get no AUC.
TARGETS = dict.fromkeys(("label", *CATEGORIES), CLASS_METRICS) | {
    "site": ("balanced_accuracy",),
    "age": ("mean_absolute_error", "pearson_r"),
}


@dataclass(frozen=True)
class Fold:
    """A fold's scans in its own space. Everything in it was fitted on the `training` rows."""

    rows: pd.DataFrame
    training: np.ndarray
    features: dict[str, np.ndarray]  # For each of `STAGES`, and for `metadata` alone.


def reduce_fold(rows: pd.DataFrame, embeddings: np.ndarray, seed: int) -> Fold:
    """The principal components of `embeddings` (rows, features), and their ridge residuals.

    `rows` has `subject session label age role`, and the columns of `metadata.with_metadata`.
    """
    training = (rows["role"] != "test").to_numpy()
    people = rows["subject"][training].nunique()
    count = int(np.clip(people // 2, 2, min(MAX_COMPONENTS, embeddings.shape[1])))
    pca = PCA(count, copy=False, svd_solver="randomized", random_state=seed)
    before = pca.fit(embeddings[training]).transform(embeddings).astype(float)
    before /= np.sqrt(pca.explained_variance_.mean()) or 1
    metadata = design_matrix(rows, training)
    after = before - Ridge().fit(metadata[training], before[training]).predict(metadata)
    features = {"before": before, "after": after, "metadata": metadata}
    return Fold(rows.reset_index(drop=True), training, features)


def confound_tables(
    folds: list[Fold], predictions: pd.DataFrame, seed: int
) -> dict[str, pd.DataFrame]:
    """The product's tables. `predictions` are the models', of the folds' held-out people."""
    everyone = pd.concat(fold.rows for fold in folds).drop_duplicates(SCAN)
    probes = [_probe_predictions(fold).assign(fold=number) for number, fold in enumerate(folds)]
    predictions = pd.concat([predictions, *(rows for rows in probes if len(rows))])
    predictions = predictions.merge(everyone[[*SCAN, *SUBGROUPS]], on=SCAN)
    return {
        "probes": _probes(folds, person_weights(everyone, seed)),
        "hsic": _dependence(folds, seed),
        "subgroups": subgroup_scores(predictions, seed),
        "gaps": odds_gaps(predictions, seed),
        "projection": _projection(folds),
    }


def _probes(folds: list[Fold], weights: pd.DataFrame) -> pd.DataFrame:
    found = []
    for target, metrics in TARGETS.items():
        for features in (*STAGES, "metadata") if target == "label" else STAGES:
            by_fold = [_probe(fold, target, fold.features[features], weights) for fold in folds]
            for metric in metrics:
                scores = [scores[metric] for scores in by_fold if scores]
                names = {"target": target, "metric": metric, "features": features}
                found.append(names | _judge(scores, metric, features))
    columns = ["target", "metric", "features", *ESTIMATE, "chance", "folds", "verdict"]
    return pd.DataFrame(found, columns=columns)


def _probe(
    fold: Fold, target: str, features: np.ndarray, weights: pd.DataFrame
) -> dict[str, Score]:
    if target == "age":
        return score_age(fold.rows, features, fold.training, weights)
    probabilities = class_probabilities(fold.rows, target, features, fold.training)
    return score_classes(fold.rows, target, probabilities, weights, "auc" in TARGETS[target])


def _judge(scores: list[Score], metric: str, features: str) -> dict[str, object]:
    """The folds' mean, and on which side of chance its whole interval lies."""
    if not scores:
        return {"folds": 0, "verdict": "not estimable"}
    values = np.stack([score.values for score in scores])
    chance = np.stack([np.broadcast_to(score.chance, score.values.shape) for score in scores])
    gain = over_folds(chance - values if metric == "mean_absolute_error" else values - chance)
    if np.isnan(gain["ci_low"]):
        verdict = "too few people to tell"
    elif gain["ci_low"] > 0:
        verdict = "above chance"
    elif gain["ci_high"] < 0:
        # The probe has learnt the residualisation's error, which held-out people have reversed.
        verdict = "over-corrected" if features == "after" else "below chance"
    else:
        verdict = "near chance"
    about = {"chance": chance[:, 0].mean(), "folds": len(scores), "verdict": verdict}
    return {**over_folds(values), **about}


def _probe_predictions(fold: Fold) -> pd.DataFrame:
    """The label's probe as one more model, called `probe`."""
    probabilities = class_probabilities(fold.rows, "label", fold.features["before"], fold.training)
    rows = fold.rows.loc[probabilities.index].filter([*SCAN, "label", "weight"])
    return rows.assign(model="probe", probability=probabilities.get(1), threshold=0.5)


def _dependence(folds: list[Fold], seed: int) -> pd.DataFrame:
    found = []
    for confound in CATEGORIES:
        for stage in STAGES:
            row: dict[str, object] = {"confound": confound, "features": stage}
            if by_fold := list(_hsic(folds, confound, stage, seed)):
                values = pd.DataFrame(np.stack(by_fold))
                row |= {"mean": values[0].mean(), "std": values[0].std()}
                row |= against_shuffles(values.mean().to_numpy())
            found.append(row)
    return pd.DataFrame(found, columns=["confound", "features", "mean", "std", "chance", "p_value"])


def _hsic(folds: list[Fold], confound: str, stage: str, seed: int) -> Iterable[np.ndarray]:
    """On each held-out person's first scan: only independent rows can be shuffled."""
    for number, fold in enumerate(folds):
        rows = fold.rows[~fold.training].dropna(subset=confound).drop_duplicates("subject")
        rows = rows.sample(min(len(rows), MAX_HSIC_PEOPLE), random_state=seed)
        if len(rows) >= 2 * MIN_PEOPLE and rows[confound].nunique() > 1:
            yield hsic(fold.features[stage][rows.index], rows[confound].to_numpy(), seed + number)


def _projection(folds: list[Fold]) -> pd.DataFrame:
    """Each held-out scan on the first two components of its fold."""
    return pd.concat(
        fold.rows[[*SCAN, "label", "age", *CATEGORIES]].assign(
            fold=number,
            features=stage,
            component_1=fold.features[stage][:, 0],
            component_2=fold.features[stage][:, 1],
        )[~fold.training]
        for number, fold in enumerate(folds)
        for stage in STAGES
    )
