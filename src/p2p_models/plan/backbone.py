"""The jobs that train one network on images, and cache its embeddings."""

from functools import cached_property
from typing import TYPE_CHECKING

from p2p_models.config.catalogue import CNNS, WHOLE_SCAN
from p2p_models.plan import layout
from p2p_models.plan.jacobian import is_jacobian_available
from p2p_models.plan.job import Job
from p2p_models.space import PHANTOM

if TYPE_CHECKING:
    from p2p_models.plan.experiment import ExperimentPlan, Files


class BackbonePlan:
    """Experiments that agree on all that goes into it get one digest, and so share its files."""

    def __init__(self, model: str, experiment: "ExperimentPlan") -> None:
        self.model, self.experiment = model, experiment
        self.parent = experiment.parent.backbones[model] if experiment.parent else None
        self.atlas = None if model in WHOLE_SCAN else experiment.atlas

    @cached_property
    def jobs(self) -> list[Job]:
        experiment, home = self.experiment, self.experiment.home
        phantom = home.settings.format == "phantom"
        resolution = PHANTOM if phantom else home.study.preprocessing.resolution
        tokenizer = getattr(experiment.settings.settings_of(self.model), "tokenizer", None)
        convolves = self.model in CNNS or tokenizer == "densenet"
        return [
            experiment.training(
                "stage_a",
                self.model,
                fold,
                after=[
                    home.qc,
                    self.atlas and self.atlas.parcellation,
                    experiment.settings.task,
                    experiment.settings.horizon_months,
                    self.parent and self.parent.jobs[experiment.parent_fold(fold)],
                    *([Job("convolutions")] if convolves else []),
                ],
                derivatives=home.derivatives,
                **({} if self.atlas else {"resolution": resolution}),
            ).also(jacobian_available=is_jacobian_available(experiment.settings, home.study))
            for fold in experiment.folds
        ]

    @cached_property
    def digest(self) -> str:
        return Job(None, after=self.jobs).digest

    def file(self, fold: int) -> str:
        return layout.ENCODER.format(encoder=self.digest, fold=fold)

    def files(self, fold: int) -> "Files":
        """What training reads."""
        return {
            "qc": self.experiment.home.path(layout.QC),
            "parcellation": [self.atlas.file] if self.atlas else [],
            "parent": [self.parent.file(self.experiment.parent_fold(fold))] if self.parent else [],
        }

    def embed(self, fold: int, dataset: str) -> Job:
        plan, scans = self.experiment.datasets[dataset], self.experiment.tasks[dataset].eligible
        after = [self.jobs[fold], plan.qc, scans]
        return Job("embed", after=after, derivatives=plan.derivatives).also(**scans)

    def embeddings(self, fold: int, dataset: str) -> str:
        return layout.EMBEDDINGS.format(encoder=self.digest, fold=fold, dataset=dataset)
