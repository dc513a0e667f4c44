"""Perturbations must reach every input of the model."""

import shutil

import numpy as np
import pandas as pd
import pytest
import torch

from p2p_models.analysis.robustness import robustness
from p2p_models.config.preprocessing import Preprocessing
from p2p_models.derivatives import ScanFiles
from p2p_models.explain import perturbations
from p2p_models.explain.robustness import perturbed_predictions
from p2p_models.files import write_tables, write_tsv
from p2p_models.imaging.nifti import new_image, save_image
from p2p_models.imaging.steps.convert import convert
from p2p_models.imaging.template import template
from p2p_models.training.cache import embed
from p2p_models.training.networks import load_stage_a, save_network
from p2p_models.training.predict import predict
from p2p_models.training.store import WEIGHTS, read_record
from tests.explain.reports import drawn, list_blocks
from tests.training import toy

KEYS = ["subject", "session"]


def write_results(predictions, directory):
    write_tables({"predictions": predictions, "robustness": robustness(predictions, 0)}, directory)
    return directory


def plan_one_scan(directory, encoder, input):
    """The job and QC table for one skull-stripped brain."""
    source = directory / "brain.nii.gz"
    noise = np.random.default_rng(0).normal(1, 0.03, toy.GRID.shape)
    save_image(new_image((template(2) * noise).astype(np.float32), toy.GRID.affine), source)
    convert(source, ScanFiles(directory / "derivatives", "000", "v0"))
    training = toy.draw_rows(train=2, validation=0, test=0)
    scans = training[:1]
    write_tsv(training.assign(status="pass"), directory / "qc.tsv")
    job = {
        "folds": [{"rows": scans, "training_rows": training, "encoder": encoder}],
        "masked_scans": set(),
        "derivatives": directory / "derivatives",
        "sources": {("000", "v0"): source},
        "input": input,
        "preprocessing": Preprocessing(resolution=2),
        "weights": None,
        "scans": 1,
        "seed": 0,
    }
    return job, directory / "qc.tsv"


@pytest.fixture(scope="module")
def image_model(tmp_path_factory):
    """A cohort without transforms, and a model trained on it."""
    root = tmp_path_factory.mktemp("image-model")
    scans = toy.draw_rows(train=8, validation=0, test=2)
    derivatives = toy.write_scans(scans, root / "derivatives", darkening=1, transforms=False)
    cohort = toy.Cohort(
        scans, derivatives, toy.write_atlas(root / "atlas.npz"), jacobian_available=False
    )
    return cohort, cohort.train(root / "sa", epochs=6, lr=5e-3)


def test_a_change_of_contrast_reaches_a_model_that_reads_only_the_jacobian(
    trained, tmp_path, monkeypatch
):
    encoder = shutil.copytree(trained[0]["folds"][0]["encoder"], tmp_path / "sa")
    network, layout = load_stage_a(encoder)
    torch.nn.init.zeros_(network.encoder.tokenizer.patch.second.weight)
    save_network(network, read_record(encoder / WEIGHTS), encoder, layout)
    monkeypatch.setattr(perturbations, "LEVELS", {"contrast": (2.0,)})
    job, qc = plan_one_scan(tmp_path, encoder, "stripped")
    stored_files = sorted(job["derivatives"].rglob("*"))
    table = perturbed_predictions(job, qc)
    assert table["perturbation"].tolist() == ["original", "contrast"]
    assert table["status"][0] == "pass"
    assert np.ptp(table["probability"]) > 1e-4
    assert sorted(job["derivatives"].rglob("*")) == stored_files


def test_a_jacobian_model_without_native_scans_is_reported_as_untestable(trained, tmp_path):
    job, files = trained
    table = perturbed_predictions(job | {"input": "mni"}, files["qc"])
    assert table.empty
    directory = write_results(table, tmp_path / "robustness")
    _, paragraph = list_blocks("robustness", directory, job["derivatives"])
    assert "cannot be tested" in paragraph.text


def test_a_copy_that_preprocessing_rejects_is_counted_and_not_scored(
    image_model, tmp_path, monkeypatch
):
    monkeypatch.setattr(perturbations, "LEVELS", {"translation": (1, 500)})
    job, qc = plan_one_scan(tmp_path, image_model[1], "mni")
    table = perturbed_predictions(job, qc)
    assert table["status"].tolist() == ["pass", "pass", "fail"]
    assert table["probability"].notna().tolist() == [True, True, False]
    directory = write_results(table, tmp_path / "robustness")
    shown = drawn("robustness", directory, job["derivatives"])["robustness-scores"].shown
    assert shown["Fails QC"].tolist() == ["0%", "0%", "100%"]


def test_without_preprocessing_the_original_gets_the_scored_prediction(image_model, tmp_path):
    cohort, encoder = image_model
    scans = toy.with_role(cohort.rows, "test")
    write_tsv(cohort.rows.assign(status="pass"), tmp_path / "qc.tsv")
    fold = {"rows": scans, "training_rows": toy.with_role(cohort.rows, "train"), "encoder": encoder}
    job = {"folds": [fold], "derivatives": cohort.derivatives, "masked_scans": set()}
    job |= {"sources": {}, "input": "mni", "preprocessing": None, "scans": 1, "seed": 0}
    table = perturbed_predictions(job, tmp_path / "qc.tsv")
    embed(scans, cohort.derivatives, encoder, cache := tmp_path / "cache.safetensors")
    expected = pd.merge(table[KEYS][:1], predict("sa", encoder, scans, cache, None, None))
    assert table["probability"][0] == pytest.approx(expected["probability"].item(), abs=1e-4)
    assert len(table) == 14
    assert table["probability"].nunique() > 7
