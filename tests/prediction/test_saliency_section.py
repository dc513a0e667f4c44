"""When a subject's page shows parcels, and what a bundle stores to explain them."""

import contextlib
import shutil
from copy import copy
from types import SimpleNamespace

import pytest

from p2p_models.derivatives import ScanFiles
from p2p_models.files import read_json, write_json
from p2p_models.prediction import pack
from p2p_models.prediction.bundle import MANIFEST, REFERENCE
from p2p_models.prediction.case import Case
from p2p_models.prediction.predictor import Predictor
from p2p_models.prediction.sections import saliency
from tests.prediction import made_up


@pytest.fixture(scope="module")
def scan(experiment, study):
    row = experiment.labels["clinic"].iloc[0]
    return ScanFiles(study / experiment.home.derivatives, row["subject"], row["session"])


def build_case(predictor, scan):
    prediction = predictor.predict([predictor.embed_preprocessed(scan)], [75])
    tables = {"predictions": prediction.probabilities, "parcels": prediction.parcels}
    tables = {name: table.assign(session=scan.session) for name, table in tables.items()}
    subject = SimpleNamespace(tables=lambda _: tables, files=lambda _: scan)
    return Case(subject, predictor, "mni")


def test_parcels_are_listed_with_their_signs_by_absolute_saliency(predictor, scan):
    case = build_case(predictor, scan)
    case.tables["parcels"]["saliency"] = [0.1, -0.4, 0.2]
    _, table = saliency.blocks(case)
    assert table.shown["Saliency (log-odds)"].tolist() == ["-0.400", "+0.200", "+0.100"]


@pytest.mark.parametrize("ci_low", [0.5, float("nan")])
def test_a_model_at_chance_names_no_parcel(predictor, scan, ci_low):
    at_chance = copy(predictor)
    at_chance.metrics = predictor.metrics.assign(ci_low=ci_low)
    case = build_case(at_chance, scan)
    (paragraph,) = saliency.blocks(case)
    assert "no anatomical conclusion" in paragraph.text
    assert case.select_salient_parcels(4).empty


def test_a_bundle_without_a_reference_predicts_the_same_and_says_why_it_has_no_saliency(
    bundle, predictor, scan, tmp_path
):
    directory = shutil.copytree(bundle, tmp_path / "bundle")
    manifest = read_json(directory / MANIFEST)
    del manifest["files"][REFERENCE]
    write_json(manifest, directory / MANIFEST)
    (directory / REFERENCE).unlink()
    case = build_case(Predictor.load(directory), scan)
    assert case.tables["predictions"].equals(build_case(predictor, scan).tables["predictions"])
    assert case.latest_parcels["saliency"].isna().all()
    (paragraph,) = saliency.blocks(case)
    assert "no reference embedding" in paragraph.text


def test_no_reference_is_stored_from_too_few_controls(experiment, study, tmp_path, monkeypatch):
    monkeypatch.setattr(pack, "MIN_REFERENCE_SUBJECTS", made_up.N_MCI)
    with contextlib.chdir(study):
        assert not (made_up.pack(experiment, tmp_path) / REFERENCE).exists()
