"""Summaries of parcel saliency: by class and age, across folds, and its faithfulness.

`saliency` has the columns of saliency.tsv: `model fold subject session parcel gate saliency`.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from p2p_models.analysis.bootstrap import estimate, over_folds, person_weights
from p2p_models.analysis.cautions import CHANCE
from p2p_models.derivatives import SCAN

BIN_YEARS = 10
ALL_AGES = "all"
MIN_PEOPLE_IN_BIN = 3
TOP = 5  # The leading parcels, whose overlap between folds is counted.
GROUP = ["model", "label", "group", "age_bin", "n_scans", "n_people"]
DIFFERENCE_GROUP = ["model", "age_bin", "n_scans", "n_people"]
INTERVAL = ["mean", "ci_low", "ci_high"]
# Rankings of the insertion experiment: its two controls, and the insertion of every parcel.
RANDOM, RANDOMISED_WEIGHTS, ALL_PARCELS = "random", "randomised_weights", "all"
CONTROLS = (RANDOM, RANDOMISED_WEIGHTS)


def select_models_above_chance(metrics: pd.DataFrame, dataset: str) -> list[str]:
    """The models whose AUC interval on `dataset` lies above 0.5. Only these are interpreted."""
    auc = metrics.query("dataset == @dataset and aggregation == 'folds' and metric == 'auc'")
    return auc.loc[auc["ci_low"] > CHANCE, "model"].tolist()


def cohort_saliency(
    saliency: pd.DataFrame, rows: pd.DataFrame, classes: tuple[str, str]
) -> pd.DataFrame:
    """The mean over the scans of each class and age bin: GROUP, `parcel gate saliency rank`.

    `rows` gives each scan's `label` and `age`. A bin with too few people has no rows.
    """
    scans = _assign_age_bins(rows)
    groups = scans.groupby(["label", "age_bin"], sort=False)["subject"]
    scans = scans.assign(n_scans=groups.transform("size"), n_people=groups.transform("nunique"))
    scans = scans.assign(group=np.take(classes, scans["label"]))
    scans = scans.loc[scans["n_people"] >= MIN_PEOPLE_IN_BIN, [*SCAN, *GROUP[1:]]]
    means = scans.merge(saliency, on=SCAN).groupby([*GROUP, "parcel"], sort=False)
    table = means[["gate", "saliency"]].mean().reset_index()
    ranks = table.groupby(GROUP)["saliency"].rank(method="first", ascending=False)
    return table.assign(rank=ranks.astype(int)).sort_values(["model", "label"], kind="stable")


def compute_class_differences(
    saliency: pd.DataFrame, scan_table: pd.DataFrame, seed: int
) -> pd.DataFrame:
    """Mean saliency in class 1 minus that in class 0: DIFFERENCE_GROUP, `parcel`, INTERVAL, `rank`.

    `scan_table` gives each scan's `label` and `age`. An age bin with too few subjects in either
    class has no rows. Intervals come from a bootstrap over subjects.
    """
    by_model = {
        model: rows.pivot(index=SCAN, columns="parcel", values="saliency")
        for model, rows in saliency.groupby("model", sort=False)
    }
    table = []
    for age_bin, scans in _assign_age_bins(scan_table).groupby("age_bin", sort=False):
        subject_counts = scans.groupby("label")["subject"].nunique().reindex([0, 1], fill_value=0)
        if subject_counts.min() < MIN_PEOPLE_IN_BIN:
            continue
        weights = person_weights(scans, seed)
        for model, values in by_model.items():
            labelled = scans[[*SCAN, "label"]].join(values, on=SCAN).set_index([*SCAN, "label"])
            group = (model, age_bin, len(scans), len(weights))
            for parcel, resamples in _resample_difference(labelled, weights).items():
                table.append((*group, parcel, *estimate(resamples.to_numpy()).values()))
    differences = pd.DataFrame(table, columns=[*DIFFERENCE_GROUP, "parcel", *INTERVAL])
    ranks = differences.groupby(DIFFERENCE_GROUP)["mean"].rank(method="first", ascending=False)
    return differences.assign(rank=ranks.astype(int)).sort_values("model", kind="stable")


def _assign_age_bins(scan_table: pd.DataFrame) -> pd.DataFrame:
    """Each scan twice: with ALL_AGES as its `age_bin`, and with its decade."""
    start = (scan_table["age"] // BIN_YEARS * BIN_YEARS).astype(int)
    decades = start.astype(str) + "-" + (start + BIN_YEARS - 1).astype(str)
    binned = scan_table.assign(age_bin=decades).sort_values("age")
    return pd.concat([scan_table.assign(age_bin=ALL_AGES), binned])


def _resample_difference(values: pd.DataFrame, weights: pd.DataFrame) -> pd.DataFrame:
    """Each column's mean in class 1 minus that in class 0, with a row per column of `weights`.

    The index of `values` has the levels `subject` and `label`. A missing class gives NaN.
    """
    means = []
    for label in (0, 1):
        by_subject = values[values.index.get_level_values("label") == label].groupby("subject")
        totals, scan_counts = by_subject.sum(), by_subject.size()
        draws = weights.loc[totals.index].T.astype(float)
        means.append((draws @ totals).div(draws @ scan_counts, axis=0))
    return means[1] - means[0]


def fold_means(saliency: pd.DataFrame, scan_table: pd.DataFrame) -> pd.DataFrame:
    """`model fold parcel gate saliency`: each fold's mean gate and class difference in saliency."""
    keys = ["model", "fold", "parcel"]
    labelled = saliency.merge(scan_table[[*SCAN, "label"]], on=SCAN)
    by_class = labelled.pivot_table("saliency", keys, "label").reindex(columns=[0, 1])
    means = saliency.groupby(keys, sort=False)[["gate"]].mean()
    return means.assign(saliency=by_class[1] - by_class[0]).reset_index()


def fold_agreement(means: pd.DataFrame) -> pd.DataFrame:
    """How alike each two folds rank the parcels, from `fold_means`.

    `model measure fold other_fold spearman top_shared chance_top_shared`. The last two are the
    share of the TOP leading parcels that the folds have in common, and that of random rankings.
    """
    pairs = []
    for model, own in means.groupby("model", sort=False):
        for measure in ("saliency", "gate"):
            by_fold = own.pivot(index="parcel", columns="fold", values=measure)
            top = min(TOP, len(by_fold))
            leads = by_fold.rank(method="first", ascending=False) <= top
            # Where all parcels tie, there is no ranking to agree on.
            ranked = by_fold.nunique() > 1
            spearman = by_fold.corr(method="spearman")
            for a, b in combinations(by_fold, 2):
                shared = (leads[a] & leads[b]).sum() / top if ranked[a] and ranked[b] else np.nan
                pairs.append((model, measure, a, b, spearman.loc[a, b], shared, top / len(leads)))
    names = ["model", "measure", "fold", "other_fold"]
    return pd.DataFrame(pairs, columns=[*names, "spearman", "top_shared", "chance_top_shared"])


def faithfulness(effects: pd.DataFrame, seed: int) -> pd.DataFrame:
    """`model ranking restored measure` and INTERVAL, from the table of `compute_insertion_effects`.

    `gain` is the increase in class separation: the mean margin of class 1 minus that of class 0.
    `gain_over_CONTROL` is its paired difference from the gain for that control.
    """
    weights, table = person_weights(effects, seed), []
    ranked = effects[effects["ranking"] != ALL_PARCELS]
    for (model, restored), rows in ranked.groupby(["model", "restored"], sort=False):
        for ranking, measure, interval in _estimate_gains(rows, weights):
            table.append((model, ranking, restored, measure, *interval))
    return pd.DataFrame(table, columns=["model", "ranking", "restored", "measure", *INTERVAL])


def evaluate_faithfulness(effects: pd.DataFrame, seed: int) -> pd.DataFrame:
    """`model criterion`, INTERVAL and `passed`. A model passes if all three criteria do.

    The parcels must separate the classes, and saliency's gain, as a mean over the numbers of
    parcels restored, must exceed each control's. A criterion passes if its interval is above 0.
    """
    criteria = {(ALL_PARCELS, "gain"): "separation"}
    criteria |= {("saliency", f"gain_over_{name}"): f"gain_over_{name}" for name in CONTROLS}
    weights = person_weights(effects, seed)
    table = pd.DataFrame(
        [
            (model, criteria[ranking, measure], *interval)
            for model, rows in effects.groupby("model", sort=False)
            for ranking, measure, interval in _estimate_gains(rows, weights)
            if (ranking, measure) in criteria
        ],
        columns=["model", "criterion", *INTERVAL],
    )
    return table.assign(passed=table["ci_low"] > 0)


def _estimate_gains(
    effects: pd.DataFrame, weights: pd.DataFrame
) -> Iterator[tuple[str, str, list[float]]]:
    """Yield (ranking, measure, INTERVAL). Classes are compared within folds, as scales differ."""
    gains = effects.pivot_table("gain", ["fold", *SCAN, "label"], "ranking")
    folds = [_resample_difference(fold, weights) for _, fold in gains.groupby("fold")]
    for ranking in gains:
        measures = {"gain": [fold[ranking] for fold in folds]}
        for control in CONTROLS if ranking in ("saliency", "gate") else ():
            measures[f"gain_over_{control}"] = [fold[ranking] - fold[control] for fold in folds]
        for measure, values in measures.items():
            interval = over_folds(np.stack(values))
            yield ranking, measure, [interval[name] for name in INTERVAL]
