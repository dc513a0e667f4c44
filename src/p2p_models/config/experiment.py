"""Experiments with every setting resolved, and checked against each other."""

from collections.abc import Collection
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from p2p_models.config import models
from p2p_models.config.analyses import STANDARD_PRODUCTS, Explain, Robustness
from p2p_models.config.atlas import Atlas
from p2p_models.config.catalogue import LONGITUDINAL, NETWORKS
from p2p_models.config.load import explained
from p2p_models.config.models import Backbone, Recipe, Size, StageA, StageB
from p2p_models.config.study import Study
from p2p_models.config.tasks import ChangedDiagnosis, Task
from p2p_models.errors import StudyError, suggest


@dataclass(frozen=True)
class Experiment:
    name: str
    dataset: str
    task: Task
    horizon_months: float | None  # None for a task that has no horizon.
    changed_diagnosis: ChangedDiagnosis
    models: tuple[str, ...]
    recipe: Recipe
    size: Size
    atlas: Atlas
    test_on: tuple[str, ...]
    products: tuple[str, ...]  # Its analyses, and what every experiment gets.
    explain: Explain
    robustness: Robustness
    stage_a: StageA
    stage_b: StageB
    parent: "Experiment | None"

    @property
    def datasets(self) -> tuple[str, ...]:
        """Every dataset that it is scored on, its own first."""
        return (self.dataset, *self.test_on)

    @property
    def networks(self) -> tuple[str, ...]:
        return tuple(model for model in self.models if model in NETWORKS)

    @property
    def backbones(self) -> tuple[str, ...]:
        """The networks that it trains on images, whether or not they are listed themselves."""
        return tuple(dict.fromkeys(NETWORKS[model].backbone for model in self.networks))

    def settings_of(self, model: str) -> Backbone | StageB:
        return models.settings_of(model, self.stage_a, self.stage_b)

    @property
    def same_task_as_parent(self) -> bool:
        parent = self.parent
        return bool(
            parent and (parent.task, parent.horizon_months) == (self.task, self.horizon_months)
        )


def resolve_experiments(study: Study) -> dict[str, Experiment]:
    """The study's experiments by name, each after the one that it starts from."""
    parents = {
        name: [_known(entry.init_from, study.experiments, f"experiments.{name}.init_from")]
        for name, entry in study.experiments.items()
        if entry.init_from is not None
    }
    try:
        order = list(
            TopologicalSorter(
                {name: parents.get(name, []) for name in study.experiments}
            ).static_order()
        )
    except CycleError as error:
        circle = " -> ".join(error.args[1])
        raise StudyError(f"init_from goes round in a circle: {circle}.") from None
    resolved: dict[str, Experiment] = {}
    for name in order:
        parent = resolved[parents[name][0]] if name in parents else None
        resolved[name] = _resolve(name, study, parent)
    return resolved


def _resolve(name: str, study: Study, parent: Experiment | None) -> Experiment:
    entry, where = study.experiments[name], f"experiments.{name}"
    if entry.dataset is None and len(study.datasets) > 1:
        raise StudyError(f"{where}.dataset is required, as the study has several datasets.")
    dataset = _known(
        entry.dataset or next(iter(study.datasets)), study.datasets, f"{where}.dataset"
    )
    for other in entry.test_on:
        if _known(other, study.datasets, f"{where}.test_on") == dataset:
            raise StudyError(f"{where}.test_on: '{other}' is the dataset that it trains on.")

    atlas = entry.atlas or study.atlas
    kind: dict[str, Any] = {"recipe": entry.recipe, "size": entry.size, "atlas": atlas}
    given = {key: value for key, value in kind.items() if key in entry.model_fields_set}
    if parent:
        kind = _inherit(parent, tuple(kind), given, where)
    overrides: dict[str, dict[str, Any]] = {"stage_a": entry.stage_a, "stage_b": entry.stage_b}
    if parent:
        for stage, own in overrides.items():
            start = getattr(parent, stage)
            overrides[stage] = _inherit(start, start.architecture, own, f"{where}.{stage}")
    recipe, size, resolution = kind["recipe"], kind["size"], study.preprocessing.resolution
    with explained(entry.stage_a, where, "stage_a"):
        stage_a = models.stage_a(recipe, size, resolution, overrides["stage_a"])
    with explained(entry.stage_b, where, "stage_b"):
        stage_b = models.stage_b(recipe, size, overrides["stage_b"])
    experiment = Experiment(
        name=name,
        dataset=dataset,
        task=entry.task,
        horizon_months=entry.horizon_months if entry.task == "smci_vs_pmci" else None,
        changed_diagnosis=entry.changed_diagnosis,
        models=entry.models,
        test_on=entry.test_on,
        products=(*entry.analyses, *STANDARD_PRODUCTS),
        explain=entry.explain,
        robustness=entry.robustness,
        stage_a=stage_a,
        stage_b=stage_b,
        parent=parent,
        **kind,
    )
    _check_networks(experiment, where)
    return experiment


def _check_networks(experiment: Experiment, where: str) -> None:
    a, b, parent = experiment.stage_a, experiment.stage_b, experiment.parent
    longitudinal = [NETWORKS[model] for model in experiment.models if model in LONGITUDINAL]
    if any((network.temporal or b.temporal) == "transformer" for network in longitudinal):
        try:
            models.check_heads(b.heads, a.width)
        except ValueError as error:
            raise StudyError(f"{where}.stage_b: {error}.") from None
    unpooled = a.pooling == "cls" or a.grouping == "late"
    if unpooled and a.gem_exponent != StageA.model_fields["gem_exponent"].default:
        raise StudyError(
            f"{where}.stage_a: a CLS token and late grouping take no generalised mean: "
            "leave out `gem_exponent`."
        )
    for backbone in experiment.backbones:
        if parent and backbone not in parent.backbones:
            raise StudyError(
                f"{where}.init_from: '{parent.name}' trains no {backbone} to start from. Add it "
                "to the models there, or train it afresh in an experiment of its own."
            )


def _inherit(
    parent: object, keys: tuple[str, ...], given: dict[str, Any], where: str
) -> dict[str, Any]:
    """`given`, with the parent's value for each of `keys`. It may not say otherwise."""
    inherited = {key: getattr(parent, key) for key in keys}
    for key, value in inherited.items():
        if given.get(key, value) != value:
            raise StudyError(
                f"{where}.{key} is {given[key]}, but its init_from experiment has {value}. "
                "Weights carry over only where the two agree."
            )
    return given | inherited


def _known(name: str, valid: Collection[str], where: str) -> str:
    if name not in valid:
        raise StudyError(f"{where}: unknown name '{name}'. {suggest(name, valid)}")
    return name
