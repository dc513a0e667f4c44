"""Stratified folds of people, drawn once per dataset and shared by all of its tasks."""

import zlib
from collections import defaultdict

import numpy as np
import pandas as pd

from p2p_models.cohorts.cohort import Cohort
from p2p_models.cohorts.horizon import HALF_MONTH
from p2p_models.cohorts.labels import baselines, task_scans
from p2p_models.errors import StudyError

VALIDATION_SHARE = 0.1  # of all people
KEPT_FOR_TRAINING = 2  # people of each class, whom validation never takes
# Folds cannot follow an experiment's own horizon, so they are balanced for the usual one.
USUAL_HORIZON_MONTHS = 36
CLASSES = ["outcome", "at_horizon", "baseline"]
STRATA = [*CLASSES, "manufacturer", "field_strength"]


def draw_folds(cohort: Cohort, n_folds: int, seed: int) -> pd.DataFrame:
    """`subject fold role`: every person with a used scan, in every fold. Each is tested once."""
    people = _people(cohort)
    # Chance is tied to the person, so that it does not shift when others come or go.
    luck = np.array(
        [
            np.random.default_rng([seed, zlib.crc32(subject.encode())]).random(n_folds)
            for subject in people.subject
        ]
    ).reshape(-1, n_folds)
    tested_in = _deal(people, luck)
    n_validation = round(VALIDATION_SHARE * len(people))
    folds = []
    for fold in range(n_folds):
        role = pd.Series(np.where(tested_in == fold, "test", "train"), dtype=object)
        rest = people.assign(luck=luck[:, fold])[tested_in != fold]
        offset = np.random.default_rng([seed, fold]).random()
        role[_validation(rest, n_validation, offset)] = "validation"
        folds.append(pd.DataFrame({"subject": people.subject, "fold": fold, "role": role}))
    return pd.concat(folds).sort_values(["subject", "fold"], ignore_index=True)


def check_folds(labels: pd.DataFrame, folds: pd.DataFrame, what: str) -> None:
    """Stop unless every fold has people of both labels to train on, and to test on."""
    people = labels[["subject", "label"]].drop_duplicates()
    n_folds = folds.fold.nunique()
    placed = people.merge(folds[folds.role != "validation"], on="subject")
    if n_folds and len(placed[["label", "fold", "role"]].drop_duplicates()) == 4 * n_folds:
        return
    counts = [int((people.label == label).sum()) for label in (0, 1)]
    advice = (
        "Set a lower `folds` for the dataset, or add people."
        if min(counts) >= 2
        else "A scan needs an age and a diagnosis of this task to get a label. If the dataset "
        "spells its diagnoses in its own way, translate them under `diagnoses`."
    )
    if "weight" in labels:
        advice += (
            " A scan has no label if its horizon passes the end of the data, or if few scans like "
            "it were followed that long: a shorter `horizon_months` may label more."
        )
    raise StudyError(
        f"{what} has too few people for {n_folds} folds: {counts[0]} with label 0 and {counts[1]} "
        f"with label 1, and each fold must train and test on both. {advice}"
    )


def _people(cohort: Cohort) -> pd.DataFrame:
    """A row per person, sorted so that neighbours are alike."""
    first = cohort.used.groupby("subject")[["manufacturer", "field_strength", "age"]].first()
    paper = task_scans(cohort, "smci_vs_pmci", None)
    # Only a stratification key, and not the horizon's label: changing it would move subjects
    # between folds, and so retrain every model of every task.
    converts = paper.conversion_months <= USUAL_HORIZON_MONTHS + HALF_MONTH
    stays = paper.conversion.notna() | (paper.clear_months >= USUAL_HORIZON_MONTHS - HALF_MONTH)
    usual = converts.astype(float).where(converts | stays).groupby(paper.subject)
    people = first.assign(
        outcome=paper.groupby("subject").label.max().reindex(first.index),
        at_horizon=(usual.min() + usual.max()).reindex(first.index),  # only 0s, both, or only 1s
        baseline=baselines(cohort.visits).diagnosis.reindex(first.index),
    )
    people = people.reset_index().sort_values([*STRATA, "age", "subject"], ignore_index=True)
    return people.assign(**{name: pd.factorize(people[name])[0] for name in STRATA})


def _deal(people: pd.DataFrame, luck: np.ndarray) -> np.ndarray:
    """Give each person in turn to the fold that has the fewest like them.

    Their class counts first, then their scanner. As people come in order of age, each fold gets
    one of every few of about the same age. People in the MCI task come first, so that those who
    are only in a baseline task can even out the baseline diagnoses.
    """
    n_folds = luck.shape[1]
    counts: dict[tuple, list[int]] = defaultdict(lambda: [0] * n_folds)
    dealt = []
    for strata, draws in zip(people[STRATA].to_numpy().tolist(), luck.tolist(), strict=True):
        outcome, at_horizon, baseline, manufacturer, field = strata
        kinds: list[tuple] = [("outcome", outcome)] if outcome >= 0 else []
        kinds += [("at horizon", outcome, at_horizon)] if at_horizon >= 0 else []
        kinds += [("baseline", baseline), tuple(strata[:-1]), tuple(strata), ("everyone",)]
        kinds += [("manufacturer", manufacturer), ("field", field)]
        tallies = [counts[kind] for kind in kinds]
        *_, fold = min(zip(*tallies, draws, range(n_folds), strict=True))
        for tally in tallies:
            tally[fold] += 1
        dealt.append(fold)
    return np.array(dealt, dtype=int)


def _validation(people: pd.DataFrame, count: int, offset: float) -> pd.Index:
    """Up to `count` people at even steps through the sorted list, so in proportion to it."""
    spare = people.index[people.groupby(CLASSES).luck.rank(method="first") > KEPT_FOR_TRAINING]
    count = min(count, len(spare))
    return spare[((np.arange(count) + offset) * len(spare) / max(count, 1)).astype(int)]
