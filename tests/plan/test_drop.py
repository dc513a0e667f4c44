"""The counts and the early checks leave out the scans under `drop`."""

import re

import pandas as pd
import pytest

from p2p_models.errors import StudyError
from tests.plan.tables import plan_of, table_dataset, write_table

TESTED = {"e": {"dataset": "a", "test_on": ["b"]}}


def list_scan_names(subjects):
    return [f"sub-{subject:02}_ses-v{visit}" for subject in subjects for visit in range(2)]


@pytest.fixture
def datasets(tmp_path):
    write_table(tmp_path / "a")
    rows = write_table(tmp_path / "b", people=24)
    rows[22:].to_csv(tmp_path / "b/scans.csv", index=False)  # Subject 11 is in both.
    datasets = {name: table_dataset(tmp_path / name, cohort="memory") for name in "ab"}
    datasets["b"]["drop"] = list_scan_names([11])
    return datasets


def test_the_summary_counts_dropped_scans_as_excluded_and_no_fold_changes(tmp_path, datasets):
    settings = {"datasets": {"a": datasets["a"]}, "experiments": {"e": {}}}
    expected_folds = plan_of(tmp_path, **settings).datasets["a"].folds
    datasets["a"]["drop"] = [*list_scan_names([1]), "sub-03_ses-v0"]
    plan = plan_of(tmp_path, **settings)
    assert "24 images found, 21 used, 3 excluded" in plan.summary()
    assert "3  dropped in the study file" in plan.summary()
    assert re.search(r"e: AD +9 +5 ", plan.summary())
    pd.testing.assert_frame_equal(plan.datasets["a"].folds, expected_folds)


def test_a_dropped_class_stops_the_plan(tmp_path, datasets):
    datasets["a"]["drop"] = list_scan_names(range(1, 12, 2))
    with pytest.raises(StudyError, match="6 with label 0 and 0 with label 1"):
        plan_of(tmp_path, datasets=datasets, experiments=TESTED)


def test_a_test_set_with_every_scan_dropped_stops_the_plan(tmp_path, datasets):
    datasets["b"]["drop"] = list_scan_names(range(11, 24))
    with pytest.raises(StudyError, match="no scan of 'b' has a label"):
        plan_of(tmp_path, datasets=datasets, experiments=TESTED)


def test_a_dropped_subject_or_image_is_no_leakage(tmp_path, datasets):
    (tmp_path / "b/11-0.nii.gz").unlink()
    (tmp_path / "b/11-0.nii.gz").symlink_to(tmp_path / "a/11-0.nii.gz")
    plan_of(tmp_path, datasets=datasets, experiments=TESTED)
    datasets["b"]["drop"].pop()
    with pytest.raises(StudyError, match="share 1 "):
        plan_of(tmp_path, datasets=datasets, experiments=TESTED)


def test_dropping_one_of_two_links_to_an_image_resolves_the_conflict(tmp_path, datasets):
    (tmp_path / "a/2-1.nii.gz").unlink()
    (tmp_path / "a/2-1.nii.gz").symlink_to(tmp_path / "a/2-0.nii.gz")
    with pytest.raises(StudyError, match="at two visits"):
        plan_of(tmp_path, datasets=datasets)
    datasets["a"]["drop"] = ["sub-02_ses-v1"]
    assert len(plan_of(tmp_path, datasets=datasets).datasets["a"].to_preprocess) == 23
