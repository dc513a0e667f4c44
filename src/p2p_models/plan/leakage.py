"""Refusing a study in which a model would be tested on someone whom it was trained on."""

import os
from itertools import product

from p2p_models.cohorts.vocabulary import normalize_id
from p2p_models.derivatives import scan_name
from p2p_models.errors import StudyError
from p2p_models.plan.dataset import DatasetPlan
from p2p_models.plan.experiment import ExperimentPlan


def check_people_apart(experiment: ExperimentPlan) -> None:
    """Check the experiment's own training, and all that `init_from` brings, against its tests."""
    for trained, tested in product(experiment.trained_on, experiment.datasets.values()):
        if trained is not tested:
            _check_nobody_shared(trained, tested, experiment.name)
    start = list(experiment.folds)
    child = experiment
    while ancestor := child.parent:
        start = [child.parent_fold(fold) for fold in start]
        name = ancestor.home.name
        if name in experiment.settings.test_on:
            raise StudyError(
                f"experiments.{experiment.name} cannot be tested on '{name}': it starts from "
                f"weights that '{ancestor.name}' trained on those people."
            )
        if name == experiment.home.name and start != list(experiment.folds):
            raise StudyError(
                f"experiments.{experiment.name} starts from weights that '{ancestor.name}' trained "
                "on its test people, by way of a dataset with fewer folds. "
                "Give the datasets the same number of folds."
            )
        child = ancestor


def _check_nobody_shared(trained: DatasetPlan, tested: DatasetPlan, experiment: str) -> None:
    problem = (
        f"experiments.{experiment} is trained on '{trained.name}' and tested on '{tested.name}'"
    )
    first, second = _images(trained), _images(tested)
    if shared := sorted(first.keys() & second.keys()):
        image = shared[0]
        raise StudyError(
            f"{problem}, but they share {len(shared)} image(s). {image[0]} is "
            f"{first[image]} in '{trained.name}' and {second[image]} in '{tested.name}'."
        )
    cohorts = {(dataset.settings.cohort or "").strip().upper() for dataset in (trained, tested)}
    names = cohorts - {""}
    if len(names) == 2:
        return
    cohort = next(iter(names), "")
    trained_ids, tested_ids = (_index_subjects(dataset, cohort) for dataset in (trained, tested))
    if subjects := sorted(tested_ids[key] for key in trained_ids.keys() & tested_ids.keys()):
        raise StudyError(
            f"{problem}, but they share {len(subjects)} subject ID(s), such as "
            f"{', '.join(subjects[:5])}. If these are the same subjects, remove them from one "
            "dataset. If only the IDs coincide, give the datasets different cohort names: "
            f"`cohort: {trained.name}` under datasets.{trained.name} and "
            f"`cohort: {tested.name}` under datasets.{tested.name}."
        )


def _index_subjects(dataset: DatasetPlan, cohort: str) -> dict[str, str]:
    """Map each normalised ID to the ID as listed, for subjects with a scan that is not dropped.

    Case, leading zeros and a cohort prefix are ignored: Clinica's ADNI999S9001 is 999S9001.
    """
    dropped = set(dataset.settings.drop)
    return {
        normalize_id(subject.upper().removeprefix(cohort).removeprefix("ADNI")): subject
        for subject, session in dataset.scan_ids
        if scan_name(subject, session) not in dropped
    }


def _images(dataset: DatasetPlan) -> dict[tuple[str, str], str]:
    """Each image's real path and its ID within a folder, to the scan that it is listed as."""
    ids = dataset.used.reindex(columns=["image_id"])["image_id"].astype("string").fillna("")
    return {
        (os.path.realpath(source), image_id): scan_name(subject, session)
        for source, image_id, (subject, session) in zip(
            dataset.used["source"], ids, dataset.scan_ids, strict=True
        )
        if scan_name(subject, session) not in dataset.settings.drop
    }
