"""What the release with format version 1 stored opens today, and gives the values that it gave."""

import shutil
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

from p2p_models.config.versions import VERSIONS
from p2p_models.derivatives import ScanFiles
from p2p_models.files import read_json, read_tsv, write_json
from p2p_models.imaging.qc import qc_table
from p2p_models.imaging.records import Record
from p2p_models.imaging.transform import Transform
from p2p_models.nn import precision
from p2p_models.prediction.bundle import Bundle
from p2p_models.prediction.migrations import MIGRATIONS, STAGES, Migration, list_migrations
from p2p_models.prediction.predictor import Predictor
from p2p_models.space import mni_grid
from p2p_models.training.cache import embed
from p2p_models.training.predict import predict

STORED = Path(__file__).parent / "v1"
EXPECTED = STORED / "expected"
RAW_SCAN = STORED / "raw_T1w.nii.gz"
QC = read_tsv(EXPECTED / "qc.tsv")
SCAN = ScanFiles(STORED / "derivatives", QC["subject"].item(), QC["session"].item())
MODEL_PREDICTIONS = read_tsv(EXPECTED / "model_predictions.tsv")
EMBEDDINGS = read_json(EXPECTED / "embeddings.json")
# Registration amplifies rounding. The release that wrote these files differs from itself by 0.026
# in a probability and 0.9% in a volume between one thread and two.
PREPROCESSING_ROUNDING = 0.03


@pytest.fixture(autouse=True)
def _use_float32(monkeypatch):
    monkeypatch.setattr(precision, "has_bfloat16", lambda _: False)


def test_the_records_give_the_same_qc_table():
    records = [Record.load(path) for path in (SCAN.convert_record, SCAN.mask_record, SCAN.record)]
    assert {record.checksum for record in records} == {QC["checksum"].item()}
    columns = QC.dropna(axis=1).columns
    pd.testing.assert_frame_equal(qc_table([SCAN], (), ())[columns], QC[columns])


def test_the_image_and_the_transform_give_the_same_voxels():
    expected, grid = read_json(EXPECTED / "voxels.json"), mni_grid(2)
    transform = Transform.load(SCAN.transform)
    volumes = {
        "preprocessed": nib.load(SCAN.preprocessed).get_fdata(),
        "jacobian": transform.jacobian(grid),
        "resampled": transform.resample(nib.load(RAW_SCAN), grid),
    }
    for name, volume in volumes.items():
        assert volume[tuple(expected["voxels"])] == pytest.approx(expected[name], rel=1e-4)


@pytest.mark.parametrize("directory", EMBEDDINGS)
def test_a_backbone_gives_the_same_embedding(directory, tmp_path):
    cache = tmp_path / "cache.safetensors"
    embed(QC[["subject", "session"]], SCAN.root, STORED / "models" / directory, cache)
    np.testing.assert_allclose(load_file(cache)["embeddings"], EMBEDDINGS[directory], atol=1e-4)


@pytest.mark.parametrize("directory", MODEL_PREDICTIONS["directory"].unique())
def test_a_model_predicts_the_same_from_its_cache(directory):
    expected = MODEL_PREDICTIONS[MODEL_PREDICTIONS["directory"] == directory]
    model, cache_name = expected[["model", "cache"]].iloc[0]
    cache = None if pd.isna(cache_name) else STORED / f"caches/{cache_name}.safetensors"
    scans, volumes, intensities = (
        read_tsv(STORED / f"tables/{name}.tsv") for name in ("scans", "volumes", "intensities")
    )
    actual = predict(model, STORED / "models" / directory, scans, cache, volumes, intensities)
    for column in ("probability", "threshold"):
        np.testing.assert_allclose(actual[column], expected[column], atol=1e-5)


@pytest.mark.parametrize("table", ["probabilities", "folds", "parcels", "survival"])
def test_the_bundle_predicts_the_same_from_stored_derivatives(table):
    predictor = Predictor.load(STORED / "bundle")
    embedding = predictor.embed_preprocessed(SCAN)
    actual = getattr(predictor.predict([embedding, embedding], ages=[72, 73]), table)
    expected = read_tsv(EXPECTED / f"bundle_{table}.tsv")
    pd.testing.assert_frame_equal(actual[expected.columns], expected, check_dtype=False, atol=1e-4)


def test_the_bundle_predicts_the_same_from_the_raw_scan():
    predictor = Predictor.load(STORED / "bundle")
    migrations = list_migrations(predictor.manifest.versions)
    tolerance = PREPROCESSING_ROUNDING + sum(migration.tolerance for migration in migrations)
    embedding = predictor.embed(RAW_SCAN)
    prediction = predictor.predict([embedding, embedding], ages=[72, 73])
    folds, parcels = (read_tsv(EXPECTED / f"bundle_{name}.tsv") for name in ("folds", "parcels"))
    for column in ("probability", "uncalibrated"):
        np.testing.assert_allclose(prediction.folds[column], folds[column], atol=tolerance)
    np.testing.assert_allclose(prediction.parcels["volume_ml"], parcels["volume_ml"], rtol=0.015)


def test_every_rise_of_a_stage_has_a_migration():
    first_versions = read_json(STORED / "bundle/bundle.json")["versions"]
    assert set(MIGRATIONS) == {
        (stage, version)
        for stage in STAGES
        for version in range(first_versions.get(stage, 0), VERSIONS[stage])
    }


def test_a_later_release_reproduces_the_preprocessing_of_each_older_bundle(tmp_path, monkeypatch):
    version = VERSIONS["register"]
    monkeypatch.setitem(VERSIONS, "register", version + 2)
    monkeypatch.setitem(MIGRATIONS, ("register", version), Migration({"knot_spacing": 8}))
    monkeypatch.setitem(MIGRATIONS, ("register", version + 1), Migration({"knot_spacing": 6}))
    directory = shutil.copytree(STORED / "bundle", tmp_path / "bundle")
    manifest = read_json(directory / "bundle.json")
    for written_at, knot_spacing in enumerate([8, 6, 2.5], start=version):
        manifest["versions"]["register"] = written_at
        write_json(manifest, directory / "bundle.json")
        preprocessing = Bundle.open(directory).manifest.preprocessing
        assert (preprocessing.knot_spacing, preprocessing.resolution) == (knot_spacing, 2)
