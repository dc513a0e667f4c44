"""A deleted derivative invalidates the record of the job that wrote it."""

import pytest

from p2p_models.derivatives import ScanFiles
from p2p_models.imaging.records import Record
from p2p_models.plan.missing import find_invalid_record
from tests.plan.tables import plan_of

RECORDS = ("convert_record", "mask_record", "record")
REGISTERED = ("preprocessed", "transform", "log_jacobian", "picture")


def write_derivatives(files, names, record):
    for name in RECORDS:
        record.save(getattr(files, name))
    for name in names:
        getattr(files, name).touch()


@pytest.fixture
def files(tmp_path):
    return ScanFiles(tmp_path, "1", "1")


@pytest.mark.parametrize(
    "name", ["convert_record", "mask_record", "mask", "bias_field", *REGISTERED]
)
def test_each_deleted_file_reruns_the_job_that_wrote_it(files, name):
    write_derivatives(files, ["mask", "bias_field", *REGISTERED], Record())
    assert find_invalid_record(files, "raw") is None
    getattr(files, name).unlink()
    expected = files.record if name in REGISTERED else files.mask_record
    assert find_invalid_record(files, "raw") == expected


def test_files_that_were_never_written_are_not_missing(files):
    assert find_invalid_record(files, "raw") is None
    write_derivatives(files, [], Record("fail", "unreadable file"))
    assert find_invalid_record(files, "raw") is None
    write_derivatives(files, ["mask", "preprocessed", "picture"], Record())
    assert find_invalid_record(files, "mni") is None
    write_derivatives(files, REGISTERED, Record(notes=["no bias field was removed"]))
    assert find_invalid_record(files, "stripped") is None


def test_a_scan_beyond_a_qc_limit_needs_its_image_for_keep(files):
    record = Record("fail", "poor fit", measures={"template_correlation": 0.1})
    write_derivatives(files, ["mask", "picture"], record)
    assert find_invalid_record(files, "mni") == files.record


def test_a_deleted_image_of_a_generated_dataset_reruns_the_simulation(tmp_path):
    def build_dataset_plan():
        settings = {"format": "simulated", "input": "mni", "people": 8, "folds": 2}
        return plan_of(tmp_path, datasets={"a": settings}).datasets["a"]

    dataset = build_dataset_plan()
    for scan in dataset.scan_ids:
        files = ScanFiles(tmp_path / "results" / dataset.derivatives, *scan)
        write_derivatives(files, ["mask", *REGISTERED], Record())
    assert not dataset.invalid_records
    files.transform.unlink()
    assert build_dataset_plan().invalid_records == ["datasets/a/truth.tsv"]
