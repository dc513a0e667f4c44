"""The study file, as its user writes it."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    StringConstraints,
    model_validator,
)

from p2p_models.config.analyses import Analysis, Explain, Robustness
from p2p_models.config.atlas import Atlas
from p2p_models.config.base import Settings, UserPath
from p2p_models.config.catalogue import MODELS
from p2p_models.config.formats import DownloadedDataset
from p2p_models.config.models import Recipe, Size
from p2p_models.config.phantom import PhantomDataset
from p2p_models.config.preprocessing import Preprocessing
from p2p_models.config.simulated import SimulatedDataset
from p2p_models.config.tasks import ChangedDiagnosis, Task

# Names become folder names and wildcards.
NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_\-]*"
Name = Annotated[str, StringConstraints(pattern=f"^{NAME_PATTERN}$", max_length=60)]
Dataset = Annotated[
    DownloadedDataset | SimulatedDataset | PhantomDataset, Field(discriminator="format")
]
Model = Literal[MODELS]  # type: ignore[valid-type]
Once = AfterValidator(lambda names: tuple(dict.fromkeys(names)))


class ExperimentEntry(Settings):
    """One entry under `experiments:`. `config.experiment` fills in what it leaves open."""

    dataset: str | None = None  # May be left out of a study with one dataset.
    task: Task = "ad_vs_cn"
    horizon_months: PositiveFloat | None = 36
    changed_diagnosis: ChangedDiagnosis = "exclude"
    models: Annotated[tuple[Model, ...], Field(min_length=1), Once] = ("sa", "sl")
    recipe: Recipe = "fast"
    size: Size = "base"
    atlas: Atlas | None = None
    init_from: str | None = None
    test_on: Annotated[tuple[str, ...], Once] = ()
    analyses: Annotated[tuple[Analysis, ...], Once] = ()
    explain: Explain = Explain()
    robustness: Robustness = Robustness()
    allow_tight_warp: bool = False  # For an ablation of the log-Jacobian.
    stage_a: dict[str, Any] = Field(default_factory=dict)
    stage_b: dict[str, Any] = Field(default_factory=dict)


class Study(Settings):
    output: UserPath = Path("results")
    resources: UserPath = Path("resources")
    seed: Annotated[NonNegativeInt, Field(lt=2**31)] = 0
    datasets: Annotated[dict[Name, Dataset], Field(min_length=1)]
    preprocessing: Preprocessing = Preprocessing()
    atlas: Atlas = "harvard-oxford"
    experiments: dict[Name, ExperimentEntry] = Field(default_factory=dict)

    def needs_synthstrip(self, dataset: str) -> bool:
        raw = self.datasets[dataset].input == "raw"
        return raw and self.preprocessing.brain_extraction == "synthstrip"

    @model_validator(mode="after")
    def _keep_phantoms_from_brains(self) -> Self:
        """A phantom is its own atlas, and shares neither grid nor parcels with a brain."""
        phantoms = [name for name, dataset in self.datasets.items() if dataset.format == "phantom"]
        brains = [name for name in self.datasets if name not in phantoms]
        if phantoms and brains:
            raise ValueError(
                f"'{phantoms[0]}' is a phantom and '{brains[0]}' holds brains. A model of one "
                "cannot be tested on the other or start from it: give each its own study file."
            )
        named = {entry.atlas for entry in self.experiments.values() if entry.atlas}
        named |= {self.atlas} if "atlas" in self.model_fields_set else set()
        if brains and "phantom" in named:
            raise ValueError("the atlas 'phantom' fits only datasets of `format: phantom`.")
        if phantoms:
            if named - {"phantom"}:
                raise ValueError("a phantom is its own atlas: leave out `atlas`.")
            object.__setattr__(self, "atlas", "phantom")  # Frozen once it is validated.
        return self
