"""A measure is not reused after its image has changed under the same digest."""

import shutil
from collections import Counter
from dataclasses import replace

import pytest

from p2p_models.derivatives import ScanFiles
from p2p_models.files import write_tsv
from p2p_models.imaging.records import Record
from p2p_models.plan import layout
from tests.workflow.running import StudyFolder


@pytest.fixture
def study(tmp_path):
    dataset = {"format": "simulated", "people": 2, "max_visits": 1, "folds": 2}
    settings = {"datasets": {"a": dataset}, "preprocessing": {"resolution": 2}}
    study = StudyFolder(tmp_path, settings | {"atlas": "harvard-oxford-65"})
    study.run("preprocess", cores=1)
    return study


def test_a_changed_verdict_stops_one_run_and_the_next_measures_again(study):
    shutil.rmtree(study.output / layout.VERDICTS.format(dataset="a"))  # As in an earlier release.
    failed_scan, passing_scan = study.table("datasets/a/qc.tsv")[["subject", "session"]].to_numpy()
    record_file = ScanFiles(study.output / "datasets/a/derivatives", *failed_scan).record
    replace(Record.load(record_file), status="fail", reason="poor fit").save(record_file)
    run = study.run("preprocess", "--forcerun", "qc", check=False, cores=1)
    assert run.code
    assert "another QC status" in run.text
    study.run("preprocess", cores=1)
    assert study.table("datasets/a/volumes.tsv")["subject"].tolist() == [passing_scan[0]]


def test_a_forced_run_of_the_images_alone_outdates_their_measures(study):
    study.run("images", "--forcerun", "simulate", cores=1)
    qc = study.table("datasets/a/qc.tsv")  # As if the new images differed from the former.
    write_tsv(qc.assign(template_correlation=0.5), study.output / "datasets/a/qc.tsv")
    assert study.run("--dry-run", "preprocess").jobs == Counter(["measures", "volumes"])
