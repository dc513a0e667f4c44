"""The jobs that turn an atlas into a parcellation, and measure scans with it."""

from typing import Any

from p2p_models.config.atlas import Atlas, OwnAtlas, atlas_files
from p2p_models.config.study import Study
from p2p_models.errors import StudyError
from p2p_models.files import digest, sha256, write_json
from p2p_models.parcels.resources import files_in_resources
from p2p_models.plan import layout
from p2p_models.plan.dataset import DatasetPlan
from p2p_models.plan.fingerprint import change_since_first_use, fingerprint
from p2p_models.plan.job import Job
from p2p_models.plan.legacy import read_aliases

CUSTOM_PREFIX = "own-"


class AtlasPlan:
    def __init__(self, atlas: Atlas, study: Study) -> None:
        files = atlas_files(atlas)
        for file in files:
            if not file.is_file():
                raise StudyError(f"The atlas file {file} does not exist.")
        self.downloads = files_in_resources(atlas, study.resources)
        replaced = change_since_first_use(self.downloads, study.output / layout.FIRST_ATLAS_MAPS)
        if isinstance(atlas, str):
            job = _build_job(study, replaced, atlas)
        else:
            job = _build_job(study, *_identify_custom_atlas(atlas, study))
        self.parcellation = job.also(atlas=atlas, resources=study.resources)
        self.key = atlas if isinstance(atlas, str) else CUSTOM_PREFIX + job.digest
        self.file = layout.PARCELLATION.format(atlas=self.key)

    def measures(self, dataset: DatasetPlan) -> Job:
        return Job(
            "measures", after=[self.parcellation, dataset.qc], derivatives=dataset.derivatives
        )

    def measure_files(self, dataset: DatasetPlan) -> dict[str, str]:
        return {name: dataset.path(path, atlas=self.key) for name, path in layout.MEASURES.items()}


def _build_job(study: Study, file_states: list[str], atlas: Any) -> Job:
    resolution = study.preprocessing.resolution
    return Job("parcellation", after=file_states, atlas=atlas, resolution=resolution)


def _identify_custom_atlas(atlas: OwnAtlas, study: Study) -> list[Any]:
    """Return `[file_states, atlas]` for the digest: the content, or its `plan.legacy` alias."""
    try:
        checksums = list(map(sha256, atlas_files(atlas)))
    except OSError as error:
        raise StudyError(
            f"Cannot read the atlas file {error.filename}: {error.strerror}."
        ) from None
    aliases_file, key = study.output / layout.ATLAS_ALIASES, digest(checksums)
    aliases = read_aliases(aliases_file)
    legacy: list[Any] = [list(map(fingerprint, atlas_files(atlas))), atlas.plain()]
    legacy_file = layout.PARCELLATION.format(
        atlas=CUSTOM_PREFIX + _build_job(study, *legacy).digest
    )
    is_new = key not in aliases and legacy not in aliases.values()
    if is_new and (study.output / legacy_file).exists():
        aliases[key] = legacy
        write_json(aliases, aliases_file)
    return aliases.get(key, [checksums, None])
