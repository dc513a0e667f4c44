"""Preprocessing new scans as a bundle's training scans were: a table of them, or one."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from p2p_models.cohorts.candidates import check_image_file
from p2p_models.config.dataset import DatasetSettings
from p2p_models.config.load import explained
from p2p_models.config.preprocessing import Preprocessing
from p2p_models.derivatives import SCAN, ScanFiles
from p2p_models.downloads import fetch_synthstrip, synthstrip_path
from p2p_models.errors import ScanError, StudyError
from p2p_models.files import read_tsv, write_json
from p2p_models.imaging.records import REPEAT_NOTE, Record
from p2p_models.launch import snakemake_command
from p2p_models.plan import layout
from p2p_models.t1.source import ScanSource

DATASET = "scans"


def preprocess_table(
    dataset: Mapping[str, Any],
    settings: Preprocessing,
    resources: Path,
    work: Path,
    arguments: Sequence[str],
) -> None:
    """Run the workflow's own rules on a study of this one dataset, whose output is `work`."""
    study = {
        "output": str(work.absolute()),
        "resources": str(resources.absolute()),
        "datasets": {DATASET: dataset},
        "preprocessing": settings.plain(),
    }
    write_json(study, work / "study.json")
    target = ["--directory", str(work.absolute()), "--", "images"]
    done = subprocess.run(snakemake_command(work / "study.json", [*arguments, *target]))
    if done.returncode:
        raise SystemExit(done.returncode)  # The workflow has said why.


def read_scans(work: Path) -> pd.DataFrame:
    """Each image of the table, by person and time.

    `status` is pass, fail or excluded, and `copy` says whether another scan has the same voxels.
    """
    found, qc = (
        read_tsv(work / path.format(dataset=DATASET)) for path in (layout.SCANS, layout.QC)
    )
    used = found["status"] == "used"
    judged = found[used][SCAN].join(qc.set_index(SCAN), on=SCAN).reindex(found.index)
    for index in judged.index[judged["notes"].astype("string").str.startswith(REPEAT_NOTE, False)]:
        files = scan_files(work, found["subject"][index], found["session"][index])
        found.loc[index, "source"] = Record.load(files.record).repeat_source
    return found[[*SCAN, "source", "age", "years", "diagnosis"]].assign(
        status=np.where(used, judged["status"], "excluded"),
        reason=np.where(used, judged["reason"], found["reason"]).astype(object),
        checksum=judged["checksum"],
        copy=judged["checksum"].notna() & judged["checksum"].duplicated(keep=False),
    )


def scan_files(work: Path, subject: str, session: str) -> ScanFiles:
    return ScanFiles(work / layout.DERIVATIVES.format(dataset=DATASET), subject, session)


def preprocess_scan(
    source: Path,
    files: ScanFiles,
    input: str,
    settings: Preprocessing,
    resources: Path,
    matrix: str | None,
    axes: str | None,
) -> None:
    """Take the workflow's three steps in this process. Raises `ScanError` if the scan fails QC."""
    # Late, as a table of scans leaves these to the workflow's jobs.
    from p2p_models.imaging.steps.convert import convert
    from p2p_models.imaging.steps.mask import mask
    from p2p_models.imaging.steps.repeats import register_visit

    with explained(given := {"matrix": matrix, "axes": axes}):
        reading = DatasetSettings.model_validate(given)
    if not source.exists():
        raise StudyError(f"The scan {source} does not exist.")
    check_image_file(str(source), input)
    if input == "raw" and settings.brain_extraction == "synthstrip":
        fetch_synthstrip(resources)
    convert(source, files, matrix=reading.matrix, axes=reading.axes)
    weights = synthstrip_path(resources)
    mask(source, files, input=input, method=settings.brain_extraction, weights=weights)
    register_visit(
        source,
        files,
        input=input,
        settings=settings,
        sources=[ScanSource(str(source), reading.axes)],
        weights=weights,
        matrix=reading.matrix,
    )
    record = Record.load(files.record)
    if record.status == "fail":
        raise ScanError(f"{source} fails QC: {record.reason}")
