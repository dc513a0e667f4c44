"""Keeping the Stage B models that a run replaces, so that a reverted change trains nothing.

Stage A needs no archive, as its directories are named by their digests.
"""

import shutil
from pathlib import Path

from p2p_models.files import atomic, read_json
from p2p_models.plan import layout

SETTINGS = "settings.json"
CURVES = "curves.tsv"


def archive_model(weights: str, job_digest: str) -> None:
    """Copy the Stage B model that the job with `job_digest` wrote to the archive."""
    encoder_fingerprint = _read_setting(weights, "encoder")
    if encoder_fingerprint and Path(weights).with_name(CURVES).exists():
        copy_model(
            weights, layout.ARCHIVED_MODEL.format(job=job_digest, encoder=encoder_fingerprint)
        )


def find_archived_model(job_digest: str, encoder_weights: str) -> str | None:
    """Return the archived weights that this job trained on the embeddings of this encoder.

    The encoder is matched by its weights, which differ after training it again on a GPU.
    """
    encoder_fingerprint = _read_setting(encoder_weights, "fingerprint")
    path = layout.ARCHIVED_MODEL.format(job=job_digest, encoder=encoder_fingerprint)
    return path if Path(path).exists() else None


def copy_model(source_weights: str, target_weights: str) -> None:
    """Copy a model's files. The weights come last, as they mark the model as complete."""
    source, target = Path(source_weights), Path(target_weights)
    for name in (SETTINGS, CURVES, source.name):
        with atomic(target.with_name(name)) as partial:
            shutil.copyfile(source.with_name(name), partial)


def _read_setting(weights: str, key: str) -> str | None:
    path = Path(weights).with_name(SETTINGS)
    return read_json(path)[key] if path.exists() else None
