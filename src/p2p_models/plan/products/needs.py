"""What several analyses need of an experiment."""

from p2p_models.config.catalogue import PARCEL_MODELS
from p2p_models.errors import StudyError
from p2p_models.plan.experiment import ExperimentPlan


def check_parcel_encoder(experiment: ExperimentPlan, why: str) -> None:
    """`why` says what the analysis does with it."""
    if "sa" not in experiment.backbones:
        raise StudyError(
            f"experiments.{experiment.name}.analyses: {why}. "
            f"Add one of {', '.join(PARCEL_MODELS)} to its models."
        )
