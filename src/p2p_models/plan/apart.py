"""Keeping all that a study writes out of its datasets' own folders."""

from collections.abc import Iterable
from pathlib import Path

from p2p_models.config.atlas import Atlas
from p2p_models.config.study import Study
from p2p_models.downloads import synthstrip_path
from p2p_models.errors import StudyError
from p2p_models.parcels.resources import files_in_resources


def check_nothing_is_written_in_datasets(study: Study, atlases: Iterable[Atlas]) -> None:
    """What was written there would also be found as scans or tables by the next run."""
    _check_apart(study, "output", study.output)
    needed = [file for atlas in atlases for file in files_in_resources(atlas, study.resources)]
    if any(map(study.needs_synthstrip, study.datasets)):
        needed.append(synthstrip_path(study.resources))
    if not all(file.exists() for file in needed):  # A filled folder is only read.
        _check_apart(study, "resources", study.resources)


def _check_apart(study: Study, setting: str, folder: Path) -> None:
    inside = folder.resolve().is_relative_to
    for name, dataset in study.datasets.items():
        for own in filter(None, (getattr(dataset, key, None) for key in ("root", "tables"))):
            bids_place = dataset.format == "bids" and inside(own.resolve() / "derivatives")
            if inside(own.resolve()) and not bids_place:
                raise StudyError(
                    f"The {setting} folder {folder} lies inside the dataset '{name}' ({own}). "
                    f"Set `{setting}` to a folder outside it."
                )
