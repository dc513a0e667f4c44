"""Whether a network gets the log-Jacobian, and rejecting a tight warp if it does not."""

from p2p_models.config.experiment import Experiment
from p2p_models.config.preprocessing import PAPER_WARP_MM
from p2p_models.config.study import Study
from p2p_models.errors import StudyError


def is_jacobian_available(experiment: Experiment, study: Study) -> bool:
    """Whether the scans at the start of the `init_from` chain have transforms."""
    if experiment.parent:
        return is_jacobian_available(experiment.parent, study)
    dataset = study.datasets[experiment.dataset]
    return dataset.input != "mni" or dataset.format == "simulated"


def check_warp(experiment: Experiment, study: Study) -> None:
    """Raise `StudyError` if a network would see atrophy in neither the image nor the Jacobian."""
    preprocessing = study.preprocessing
    registered = [name for name in experiment.datasets if study.datasets[name].input != "mni"]
    if (
        not (preprocessing.has_tight_warp and registered and experiment.networks)
        or study.experiments[experiment.name].allow_tight_warp
    ):
        return
    if not is_jacobian_available(experiment, study):
        cause = "weights that were trained on `input: mni`"
        key = "init_from" if experiment.dataset in registered else "test_on"
        alternative = f"remove `{key}`"
    elif not experiment.stage_a.jacobian:
        cause = "`recipe: paper`" if experiment.recipe == "paper" else "`jacobian: false`"
        alternative = (
            "set `stage_a: {jacobian: true}` in the experiment and any that it starts from"
        )
    else:
        return
    raise StudyError(
        f"experiments.{experiment.name}: with {cause} the networks do not read the log-Jacobian, "
        f"but this study's `{preprocessing.registration}` warp is tight enough to move atrophy "
        f"out of the images of '{registered[0]}', which leaves them near chance. Write "
        f"`preprocessing: {{registration: bspline, knot_spacing: {PAPER_WARP_MM}}}` or "
        f"`registration: fsl`, as in the paper; or {alternative}. To measure this loss on purpose, "
        "add `allow_tight_warp: true` to the experiment."
    )
