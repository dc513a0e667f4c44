"""What each fold's training left in its folder, so that the report tells what really ran."""

from collections.abc import Iterator

import pandas as pd

from p2p_models.analysis.cautions import listed
from p2p_models.config.catalogue import LINEAR, NETWORKS
from p2p_models.files import read_json, read_tsv
from p2p_models.report.content import ExperimentResults, StudyResults
from p2p_models.training.linear import COEFFICIENTS
from p2p_models.training.selection import MIN_VALIDATION_PEOPLE
from p2p_models.training.store import Record


def records(experiment: ExperimentResults, model: str) -> list[Record]:
    """Each fold's resolved settings and choices."""
    name = COEFFICIENTS if model in LINEAR else "settings.json"
    return [read_json(folder / name) for folder in experiment.fold_folders[model]]


def learning_curves(experiment: ExperimentResults) -> pd.DataFrame:
    """Every network's curves.tsv, with `model` and `fold`."""
    curves = {
        (model, fold): read_tsv(folder / "curves.tsv")
        for model in experiment.networks
        for fold, folder in enumerate(experiment.fold_folders[model])
    }
    return pd.concat(curves, names=["model", "fold"]).reset_index(["model", "fold"])


def untuned_cautions(experiment: ExperimentResults) -> Iterator[str]:
    """All models of a fold have the same validation people, so one speaks for them all."""
    folds = records(experiment, (experiment.networks or ["schedule"])[0])
    few = [number for number, fold in enumerate(folds) if not fold["enough_validation"]]
    if few:
        which = f"fold{'s' if len(few) > 1 else ''} {listed(few)}"
        yield (
            f"In {'every fold' if len(few) == len(folds) else which}, a class has fewer than "
            f"{MIN_VALIDATION_PEOPLE} validation people, so the last epoch and the default "
            "threshold were used. Balanced accuracy may understate a model."
        )


def describe_missing_jacobian(study: StudyResults, experiment: ExperimentResults) -> Iterator[str]:
    """Yield cautions if the networks lack a log-Jacobian that they ask for or need."""
    if not experiment.networks:
        return
    record = records(experiment, NETWORKS[experiment.networks[0]].backbone)[0]
    if record["jacobian"]:
        return
    if record["settings"]["jacobian"]:
        yield (
            "The networks were trained without the log-Jacobian that their settings ask for, as "
            "scans given in MNI space have no transform. They see only what is in the image."
        )
    for dataset in map(study.dataset, experiment.datasets):
        is_registered = dataset.settings.input != "mni"
        if study.preprocessing.has_tight_warp if is_registered else dataset.format == "simulated":
            yield (
                f"In “{dataset.name}”, a tight warp has moved most atrophy out of the images, and "
                "the networks do not read the log-Jacobian. Their scores there understate the "
                "method."
            )
