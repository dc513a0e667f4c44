"""A bundle's folder and its format. Needs no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from p2p_models.config.base import Settings
from p2p_models.config.catalogue import main_model
from p2p_models.config.preprocessing import Preprocessing
from p2p_models.config.versions import VERSIONS
from p2p_models.errors import StudyError
from p2p_models.files import digest, read_json, sha256
from p2p_models.prediction.migrations import STAGES, migrate_preprocessing

FORMAT = 1
MANIFEST = "bundle.json"
MODEL_CARD = "model_card.md"
PARCELLATION = "parcellation.npz"
CALIBRATION = "calibration.tsv"
METRICS = "metrics.tsv"
CONTROLS = "controls.json"
REFERENCE = "reference.safetensors"
TRAINING_SCANS = "training_scans.json"

Input = Literal["raw", "stripped", "mni"]


class Manifest(Settings):
    """bundle.json. Once it is read, `preprocessing` is migrated to this release."""

    format: int
    release: str
    versions: dict[str, int]  # of STAGES
    experiment: str
    classes: tuple[str, str]
    conversion: bool  # Whether the task is smci_vs_pmci.
    horizon_months: float | None
    models: tuple[Literal["sa", "sl", "pl"], ...]
    folds: int
    cox_model: str | None  # The model whose summaries the Cox models read.
    dataset: str
    simulated: bool
    people: tuple[int, int]  # with a scan of each class
    ages: tuple[float, float]
    input: Input
    preprocessing: Preprocessing
    jacobian: bool  # Whether the encoder reads each scan's transform.
    atlas: str
    files: dict[str, str]  # The SHA-256 of each file that a prediction reads.

    @property
    def outcome(self) -> str:
        """What a probability is the probability of."""
        if not self.conversion:
            return f"{self.classes[1]} rather than {self.classes[0]}"
        within = f" within {self.horizon_months:g} months" if self.horizon_months else ""
        return f"progression from MCI to AD dementia{within}"

    @property
    def main_model(self) -> str:
        """The model that is quoted and explained."""
        return main_model(self.models)


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        """The bundle in `folder`, if it is whole and this release can predict with it."""
        folder = Path(folder)
        manifest = _read_manifest(folder)
        if manifest.atlas == "phantom":
            raise StudyError(f"{folder} was trained on the phantom, so it cannot read brain scans.")
        if not manifest.models:
            raise StudyError(
                f"{folder} holds no model. Add sa, sl or pl to the `models` of its experiment."
            )
        for name, expected in manifest.files.items():
            if not (folder / name).is_file() or sha256(folder / name) != expected:
                raise StudyError(
                    f"The bundle {folder} is damaged: {name} is missing or changed. Copy it again."
                )
        return cls(folder, manifest)

    @property
    def digest(self) -> str:
        return digest(self.manifest.plain())

    def input(self, given: Input | None) -> Input:
        """What kind of image the scans are: as in training, unless `given`."""
        # A simulated cohort is written in MNI space as if it had been preprocessed from raw.
        kind = given or ("raw" if self.manifest.simulated else self.manifest.input)
        if kind == "mni" and self.manifest.jacobian:
            raise StudyError(
                "These models take local volume change from each scan's transform, and a scan "
                "that is already in MNI space has none. Give the scans raw or skull-stripped."
            )
        return kind


def network_folder(model: str, fold: int) -> Path:
    return Path("models", model, f"fold-{fold}")


def cox_file(fold: int) -> Path:
    return Path("cox", f"fold-{fold}.json")


def scan_hash(checksum: str) -> str:
    """What a bundle keeps of a training scan. It takes the scan's voxels to match it."""
    return digest("training scan", checksum)


def _read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise StudyError(
            f"{folder} is not a bundle, as it has no {MANIFEST}. "
            "A study writes one to experiments/NAME/bundle in its output folder."
        )
    try:
        content = read_json(path)
        if content["format"] > FORMAT:
            raise StudyError(
                f"{folder} has bundle format {content['format']}, which is newer than the format "
                f"{FORMAT} that this release reads. Upgrade Parcel2Progression."
            )
        versions = content["versions"]
        if newer := [s for s in versions if s not in STAGES or versions[s] > VERSIONS[s]]:
            raise StudyError(
                f"{folder} needs a newer version of these preprocessing stages: "
                f"{', '.join(newer)}. Upgrade to Parcel2Progression {content['release']} or later."
            )
        preprocessing = migrate_preprocessing(content["preprocessing"], versions)
        return Manifest.model_validate(content | {"preprocessing": preprocessing})
    except (ValueError, KeyError, TypeError):
        raise StudyError(f"The bundle {folder} is damaged: {MANIFEST} is not valid.") from None
