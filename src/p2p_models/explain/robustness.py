"""The single-scan model's predictions for perturbed copies of test scans (the paper's A.4).

Each copy is preprocessed again, so that a perturbation reaches the brain mask and the transform.
"""

from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from p2p_models.analysis.platt import shift_log_odds
from p2p_models.analysis.robustness import ORIGINAL, sample_scans
from p2p_models.derivatives import SCAN, ScanFiles, scan_name
from p2p_models.explain.perturbations import Scan, perturbed
from p2p_models.files import digest
from p2p_models.hardware import best_device
from p2p_models.imaging.extraction.masks import stripped_brain
from p2p_models.imaging.nifti import new_image, save_image
from p2p_models.imaging.records import Record
from p2p_models.imaging.steps.common import load_scan
from p2p_models.imaging.steps.convert import convert
from p2p_models.imaging.steps.mask import mask
from p2p_models.imaging.steps.register import register
from p2p_models.jobs import progress
from p2p_models.training.inference import compute_logits, to_probabilities
from p2p_models.training.networks import load_stage_a
from p2p_models.training.predict import read_prior_shift
from p2p_models.training.rows import passed
from p2p_models.training.scans import Scans
from p2p_models.training.store import WEIGHTS, read_record

COLUMNS = ["perturbation", "level", "fold", *SCAN, "label", "probability", "threshold", "status"]


def perturbed_predictions(job: Mapping[str, Any], qc: str | Path) -> pd.DataFrame:
    """COLUMNS for the plan's job. `status` is a copy's QC result. A horizon adds `weight`.

    The table is empty if the model reads a transform that no input scan can reproduce.
    """
    encoders = [fold["encoder"] for fold in job["folds"]]
    if job["input"] == "mni" and any(read_record(path / WEIGHTS)["jacobian"] for path in encoders):
        progress.warning(
            "Robustness is not tested: the model reads each scan's log-Jacobian, and with "
            "`input: mni` there is no native scan to register again."
        )
        return pd.DataFrame(columns=COLUMNS)
    folds = enumerate(job["folds"])
    tested = pd.concat(passed(fold["rows"], qc).assign(fold=number) for number, fold in folds)
    tables: list[pd.DataFrame] = []
    for number, rows in sample_scans(tested, job["scans"], job["seed"]).groupby("fold"):
        training = passed(job["folds"][number]["training_rows"], qc)
        prior_shift = read_prior_shift("sa", encoders[number], training)
        tables += _predict_fold(rows, encoders[number], prior_shift, job)
    predictions = pd.concat(tables, ignore_index=True)[COLUMNS]
    return predictions.merge(tested[[*SCAN, "weight"]]) if "weight" in tested else predictions


def _predict_fold(
    rows: pd.DataFrame, encoder: Path, prior_shift: float, job: Mapping[str, Any]
) -> Iterator[pd.DataFrame]:
    network, layout = load_stage_a(encoder)
    threshold = float(shift_log_odds(read_record(encoder / WEIGHTS)["threshold"], prior_shift))
    for row in rows[["fold", *SCAN, "label"]].to_dict("records"):
        files = ScanFiles(job["derivatives"], row["subject"], row["session"])
        progress.info("Perturbing %s", scan_name(files.subject, files.session))
        with TemporaryDirectory(prefix="p2p-robustness-") as directory:
            copies = _write_copies(files, job, Path(directory))
            scans = Scans(copies[copies["has_image"]], Path(directory), layout, network.encoder)
            probabilities = to_probabilities(compute_logits(network, scans, best_device()), scans)
        copies["probability"] = pd.Series(
            shift_log_odds(probabilities, prior_shift), scans.rows.index
        )
        yield copies.assign(**row, threshold=threshold)


def _write_copies(files: ScanFiles, job: Mapping[str, Any], root: Path) -> pd.DataFrame:
    """Write the derivatives of the scan and of its perturbations under `root`, and list them.

    The original is preprocessed again too, so that it differs from a copy by the perturbation only.
    """
    source = job["sources"].get((files.subject, files.session))
    image = (
        load_scan(source, files) if source else nib.Nifti1Image.from_filename(files.preprocessed)
    )
    voxels = image.get_fdata(dtype=np.float32)
    if (files.subject, files.session) in job["masked_scans"]:  # The image itself has a skull.
        voxels = voxels * nib.Nifti1Image.from_filename(files.mask).get_fdata(dtype=np.float32)
    is_stripped = job["input"] != "raw" and job["preprocessing"] is not None
    region = stripped_brain(voxels) if is_stripped else np.ones(voxels.shape, bool)
    scan = Scan(voxels, nib.affines.voxel_sizes(image.affine), region)
    rng = np.random.default_rng(int(digest(job["seed"], files.subject, files.session), 16))
    rows = []
    for kind, level, changed in chain([(ORIGINAL, 0, voxels)], perturbed(scan, rng)):
        copy = ScanFiles(root, files.subject, f"{files.session}{kind}{level}")
        status = _preprocess_copy(new_image(changed, image.affine), copy, job)
        rows.append((kind, level, copy.subject, copy.session, status, copy.preprocessed.exists()))
    return pd.DataFrame(rows, columns=["perturbation", "level", *SCAN, "status", "has_image"])


def _preprocess_copy(image: nib.Nifti1Image, files: ScanFiles, job: Mapping[str, Any]) -> str:
    """Run the per-scan steps on `image`, and return its QC status. A phantom has no steps."""
    if (settings := job["preprocessing"]) is None:
        save_image(image, files.preprocessed)
        return "pass"
    source = files.root / "source.nii"
    image.to_filename(source)
    convert(source, files)
    mask(
        source, files, input=job["input"], method=settings.brain_extraction, weights=job["weights"]
    )
    register(source, files, input=job["input"], settings=settings)
    return Record.load(files.record).status
