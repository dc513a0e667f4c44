"""Whether a model does as well in each sex, scanner and age bin (Tables A18 and A20 to A22).

`predictions` has held-out rows of predictions.tsv, with the columns of `metadata.SUBGROUPS`.
"""

import numpy as np
import pandas as pd

from p2p_models.analysis.bootstrap import ESTIMATE, MIN_PEOPLE, over_folds, person_weights
from p2p_models.analysis.hsic import N_PERMUTATIONS, against_shuffles
from p2p_models.analysis.metadata import SUBGROUPS
from p2p_models.analysis.metrics import by_fold
from p2p_models.cohorts.censoring import get_weights

METRICS = ("balanced_accuracy", "auc")
NAMES = ("model", "confound", "level", "people_0", "people_1", "metric")
RATES = {1: "true_positive", 0: "false_positive"}  # How often the rows of each label are called 1.


def subgroup_scores(predictions: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Each model's scores in each subgroup that has enough people of both labels."""
    scores = []
    for confound in SUBGROUPS:
        for level, everyone in predictions.groupby(confound):
            people = [everyone["subject"][everyone["label"] == label].nunique() for label in (0, 1)]
            weights = person_weights(everyone, seed)
            for model, rows in everyone.groupby("model"):
                values = by_fold(rows, weights) if min(people) >= MIN_PEOPLE else {}
                for metric in METRICS:
                    row = dict(zip(NAMES, (model, confound, level, *people, metric), strict=True))
                    folds = values[metric][0].count() if values else 0
                    estimate = over_folds(values[metric]) if folds else {}
                    scores.append(row | estimate | {"folds": folds})
    return pd.DataFrame(scores, columns=[*NAMES, *ESTIMATE, "folds"])


def odds_gaps(predictions: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Equalised odds: the largest difference between subgroups in each of `RATES`.

    The folds are pooled. Subgroups with too few people of the label are left out.
    """
    called = predictions.assign(called=predictions["probability"] >= predictions["threshold"])
    gaps = []
    for (model, label), everyone in called.groupby(["model", "label"]):
        for confound in SUBGROUPS:
            people = everyone.groupby(confound)["subject"].nunique()
            rows = everyone[everyone[confound].isin(people.index[people >= MIN_PEOPLE])]
            levels = rows[confound].nunique()
            names = {"model": model, "confound": confound, "rate": RATES[label], "levels": levels}
            gaps.append(names | (_gap(rows, confound, seed) if levels > 1 else {}))
    columns = ["model", "confound", "rate", "levels", "gap", "chance", "p_value"]
    return pd.DataFrame(gaps, columns=columns)


def _gap(rows: pd.DataFrame, confound: str, seed: int) -> dict[str, float]:
    """Of rows with one label, where equalised odds is parity in how often they are called 1."""
    weights = get_weights(rows)
    rows = rows.assign(called=rows["called"] * weights, weight=weights)
    people = rows.groupby([confound, "subject"])[["called", "weight"]].sum()
    totals = people.groupby(confound).sum()
    gap = np.ptp(totals["called"] / totals["weight"])
    # Even with no disparity the gap is above 0, so people are shuffled between the subgroups.
    starts = np.unique(people.index.codes[0], return_index=True)[1]
    orders = np.tile(np.arange(len(people)), (N_PERMUTATIONS, 1))
    shuffled = people.to_numpy()[np.random.default_rng(seed).permuted(orders, axis=1)]
    calls, visits = np.add.reduceat(shuffled, starts, axis=1).T
    return {"gap": gap} | against_shuffles(np.append(gap, np.ptp(calls / visits, axis=0)))
