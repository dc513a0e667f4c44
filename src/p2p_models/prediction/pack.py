"""Gathering an experiment's models into a bundle. Needs no torch."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from p2p_models.config.versions import VERSIONS
from p2p_models.derivatives import SCAN
from p2p_models.explain.reference import compute_reference
from p2p_models.files import atomic, read_tsv, sha256, write_json, write_tsv
from p2p_models.prediction import bundle
from p2p_models.prediction.card import model_card
from p2p_models.prediction.controls import Controls, age_range
from p2p_models.prediction.migrations import STAGES
from p2p_models.shipped import VERSION
from p2p_models.training.rows import passed, passing_scans
from p2p_models.training.store import WEIGHTS, read_record, save_arrays

# A mean over fewer subjects would disclose an individual's embedding.
MIN_REFERENCE_SUBJECTS = 3


def write_bundle(job: Mapping[str, Any], files: Mapping[str, Any], out: Path) -> None:
    """Fill the empty folder `out`, from the plan's `job` and `files`. The manifest comes last."""
    about, networks = job["about"], job["networks"]
    for model, folders in networks.items():
        for fold, folder in enumerate(folders):
            _copy(folder / WEIGHTS, out / bundle.network_folder(model, fold) / WEIGHTS)
    for fold, file in enumerate(job["cox"]):
        _copy(file, out / bundle.cox_file(fold))
    _copy(files["parcellation"], out / bundle.PARCELLATION)
    _copy(files["metrics"], out / bundle.METRICS)
    calibration = read_tsv(Path(files["calibration"]) / "parameters.tsv")
    calibration = calibration[calibration["model"].isin(about["models"])]
    # A bundle's line maps the network's own log-odds, so it includes the prior shift.
    calibration["intercept"] += calibration["slope"] * calibration["prior_shift"]
    write_tsv(calibration, out / bundle.CALIBRATION)
    write_json(_hashes(job["trained_on"]), out / bundle.TRAINING_SCANS)
    controls = Controls.fit(**job["controls"], volumes=read_tsv(files["volumes"]))
    if controls:
        controls.save(out / bundle.CONTROLS)
    if networks:
        _write_reference(job, files, out / bundle.REFERENCE)

    labels = passed(job["labels"], files["qc"])
    people = labels.groupby("label")["subject"].nunique()
    encoder = read_record(networks["sa"][0] / WEIGHTS) if networks else {}
    written = sorted(path for path in out.rglob("*") if path.is_file() and path.name[0] != ".")
    manifest = bundle.Manifest(
        format=bundle.FORMAT,
        release=VERSION,
        versions={stage: VERSIONS[stage] for stage in STAGES},
        people=(people.get(0, 0), people.get(1, 0)),
        ages=age_range(labels["age"]),
        jacobian=encoder.get("jacobian", False),
        files={path.relative_to(out).as_posix(): sha256(path) for path in written},
        **about,
    )
    card = model_card(manifest, read_tsv(files["metrics"]), calibration, job["atlas_terms"])
    with atomic(out / bundle.MODEL_CARD) as partial:
        partial.write_text(card, encoding="utf-8")
    write_json(manifest.plain(), out / bundle.MANIFEST)


def _write_reference(job: Mapping[str, Any], files: Mapping[str, Any], path: Path) -> None:
    """Write each fold's reference for saliency, unless a fold has too few training controls."""
    folds = [passed(scans, files["qc"]) for scans in job["reference_scans"]]
    if min(scans["subject"].nunique() for scans in folds) >= MIN_REFERENCE_SUBJECTS:
        embeddings = list(map(compute_reference, folds, files["caches"]))
        save_arrays({"embeddings": np.stack(embeddings)}, {}, path)


def _hashes(trained_on: list[dict[str, Any]]) -> list[str]:
    """In order of value, which says nothing of who is who."""
    scans = pd.concat(
        part["scans"].merge(passing_scans(part["qc"]), on=SCAN) for part in trained_on
    )
    return sorted(set(map(bundle.scan_hash, scans["checksum"].dropna())))


def _copy(source: str | Path, target: Path) -> None:
    with atomic(target) as partial:
        shutil.copyfile(source, partial)
