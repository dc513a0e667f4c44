"""Detecting a QC verdict that changes while its digest does not.

A scan that is preprocessed again, after a deletion or on another machine, can cross a QC limit or
be replaced by a repeat. Measures and models would be reused for the former set of images.
"""

from pathlib import Path

import pandas as pd

from p2p_models.derivatives import SCAN
from p2p_models.errors import StudyError
from p2p_models.files import digest, read_json, write_json
from p2p_models.plan.job import Job


def revise_qc_job(job: Job, directory: Path) -> Job:
    """Return `job` under the first digest that `validate_verdicts` has not invalidated."""
    while _get_invalidation_file(directory, job.digest).exists():
        job = Job(None, after=job).also(**job)
    return job


def store_verdicts(qc: pd.DataFrame, directory: Path, job_digest: str) -> bool:
    """Store the first verdicts of `job_digest`, and return whether `qc` has the same."""
    passing = qc.loc[qc["status"] == "pass", [*SCAN, "checksum"]]
    verdicts, path = digest(passing.to_csv(index=False)), directory / f"{job_digest}.json"
    if not path.exists():
        write_json(verdicts, path)
    return read_json(path) == verdicts


def validate_verdicts(qc: pd.DataFrame, directory: Path, job_digest: str) -> None:
    """Invalidate `job_digest` and raise `StudyError`, if it had other verdicts than `qc`."""
    if not store_verdicts(qc, directory, job_digest):
        _get_invalidation_file(directory, job_digest).touch()
        raise StudyError(
            "A scan that was preprocessed again has another QC status or another source image than "
            "before, so the measures and models of its dataset are outdated. "
            "Run again, without --forcerun, to recompute them."
        )


def _get_invalidation_file(directory: Path, job_digest: str) -> Path:
    return directory / f"{job_digest}.invalid"
