"""The atlas files that are kept in a study's `resources` folder, as no package brings them."""

from pathlib import Path

from p2p_models.config.atlas import Atlas
from p2p_models.downloads import fetch_harvard_oxford, harvard_oxford_paths


def files_in_resources(atlas: Atlas, resources: Path) -> list[Path]:
    """The files under `resources` that `atlas` is read from, whether or not they exist yet."""
    return harvard_oxford_paths(resources) if atlas == "harvard-oxford" else []


def fetch_atlas(atlas: Atlas, resources: Path) -> None:
    """Download those of them that are missing."""
    if atlas == "harvard-oxford":
        fetch_harvard_oxford(resources)
