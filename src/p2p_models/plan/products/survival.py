"""Cox models at landmarks, on each longitudinal model's summary and each baseline's features."""

from pathlib import Path

from p2p_models.config.catalogue import BASELINES
from p2p_models.errors import StudyError
from p2p_models.plan.experiment import ExperimentPlan, Files
from p2p_models.plan.follow_up import check_conversion_task, follow_up, held_out
from p2p_models.plan.job import Job


def check(experiment: ExperimentPlan) -> None:
    check_conversion_task(experiment, "survival")
    if not experiment.longitudinal:
        raise StudyError(
            f"experiments.{experiment.name}.analyses: `survival` needs a model of histories. "
            "Add `sl` to its models."
        )


def job(experiment: ExperimentPlan) -> Job:
    home = experiment.home.name
    training = experiment.home.folds.query("role == 'train'").groupby("fold")["subject"]
    fits = [
        {
            "model": model,
            "fold": fold,
            "tested": held_out(experiment, fold),
            # A baseline's features are not fitted to anyone's outcome.
            "trained_on": [] if model in BASELINES else training.get_group(fold).tolist(),
            "folder": experiment.model_folder(model, fold),
            "cache": None if model in BASELINES else Path(experiment.embeddings(fold, home, model)),
        }
        for model in (*experiment.longitudinal, *BASELINES)
        for fold in experiment.folds
    ]
    return Job(
        "survival",
        after=experiment.predict(home),
        fits=fits,
        seed=experiment.home.study.seed,
        **follow_up(experiment),
    )


def files(experiment: ExperimentPlan) -> Files:
    return experiment.predict_files(experiment.home.name)
