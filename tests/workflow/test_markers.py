"""The jobs that only hold others back, or download for them, never hide a change."""

import shutil
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from p2p_models.derivatives import ScanFiles
from p2p_models.downloads import harvard_oxford_paths, synthstrip_path
from p2p_models.imaging.records import Record
from p2p_models.plan import layout
from p2p_models.reference_data import find_template_file
from tests.workflow.running import StudyFolder


def test_models_follow_a_change_that_was_first_only_preprocessed(tmp_path):
    cohort = {"format": "simulated", "input": "mni", "people": 8, "max_visits": 1, "folds": 2}
    cohort["groups"] = {"CN": 1, "AD": 1}
    settings = {
        "datasets": {"a": cohort},
        "preprocessing": {"resolution": 2},
        "atlas": "harvard-oxford-65",
        "experiments": {"e": {"size": "tiny"}},
    }
    study = StudyFolder(tmp_path, settings)
    fitted = layout.BASELINES_FITTED.format(experiment="e")
    study.run(fitted, cores=1)
    cohort["max_failed"] = 0.5
    assert not study.run("--dry-run", fitted).jobs

    scan = study.table("datasets/a/qc.tsv").iloc[0]
    cohort["drop"] = [f"sub-{scan.subject}_ses-{scan.session}"]
    study.run("preprocess", cores=1)
    assert set(study.run("--dry-run", fitted).jobs) == {"accept_qc", "baselines"}


@pytest.fixture
def moved(tmp_path, test_data):
    """A study whose weights were checked before its `resources` changed."""
    (tmp_path / "one.csv").write_text(f"subject,session,path,age\n1,1,{find_template_file()},70\n")
    one = {"format": "table", "table": "one.csv"}
    resources = str(test_data / "resources")
    study = StudyFolder(tmp_path, {"datasets": {"one": one}, "resources": resources})
    study.run("--force", "synthstrip_weights")
    study.settings["resources"] = "moved"
    return study


def test_moved_resources_hide_no_job_of_a_scan(moved):
    files = ScanFiles(Path(layout.DERIVATIVES.format(dataset="one")), "1", "1")
    Record().save(moved.output / files.mask_record)
    assert set(moved.run("--dry-run", files.record).jobs) == {"register"}


def test_moved_weights_are_checked_before_a_new_scan_is_masked(moved):
    weights = synthstrip_path(moved.folder / "moved")
    weights.parent.mkdir(parents=True)
    weights.write_text("other weights")
    run = moved.run("images", check=False)
    assert "is not SynthStrip's weights" in run.text
    assert run.code
    assert not run.jobs


def test_a_downloaded_atlas_is_built_again_when_its_content_changes(tmp_path, test_data):
    one = {"format": "simulated", "people": 8, "folds": 2}
    settings = {"datasets": {"a": one}, "preprocessing": {"resolution": 2}}
    study = StudyFolder(tmp_path, settings | {"resources": str(test_data / "resources")})
    target = layout.PARCELLATION.format(atlas="harvard-oxford")
    study.run(target)
    (study.output / layout.FIRST_ATLAS_MAPS).unlink()  # As in a study from release 0.1.0.
    study.run("cohort")
    shutil.copytree(
        test_data / "resources/atlases", tmp_path / "moved/atlases", copy_function=shutil.copyfile
    )
    study.settings["resources"] = "moved"
    assert not study.run("--dry-run", target).jobs

    path = harvard_oxford_paths(tmp_path / "moved")[1]
    maps = nib.load(path)
    nib.save(nib.Nifti1Image(np.asarray(maps.dataobj) // 2, maps.affine), path)
    assert set(study.run("--dry-run", target).jobs) == {"parcellation"}
