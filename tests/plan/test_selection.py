"""Repeats, from the plan through a scan's two jobs, and which scans they make run again."""

import nibabel as nib
import numpy as np
import pytest

from p2p_models.imaging.qc import qc_table
from p2p_models.imaging.records import Record
from p2p_models.imaging.steps.common import load_scan
from p2p_models.imaging.steps.convert import convert
from p2p_models.imaging.steps.mask import mask
from p2p_models.imaging.steps.repeats import register_visit
from p2p_models.plan.store import OUTPUT_VARIABLE, begin_run
from tests.imaging.heads import SPOT, marked_head, saved, spot, stored_as, write_series
from tests.imaging.test_series import write_volume
from tests.plan.tables import plan_of

SCAN = ("1", "a")
PREPROCESSING = {"resolution": 2, "registration": "affine"}


@pytest.fixture(autouse=True)
def enter_output_directory(tmp_path, monkeypatch):
    (tmp_path / "results").mkdir()
    monkeypatch.chdir(tmp_path / "results")
    monkeypatch.setenv(OUTPUT_VARIABLE, "")  # `begin_run` sets it, and this restores it.


def plan_jobs(directory, names, date="", is_dry_run=False, **settings):
    """The jobs of one visit with these images. Subject 2 exists so that there are two folds."""
    (directory / "other.nii").touch()
    rows = [f"1,a,{name},70,{date}" for name in names]
    lines = ["subject,session,path,age,date", *rows, "2,a,other.nii,70,"]
    (directory / "scans.csv").write_text("\n".join(lines))
    dataset = {"format": "table", "table": str(directory / "scans.csv"), "input": "mni"}
    datasets = {"d": dataset | {"folds": 2} | settings}
    plan = plan_of(directory, datasets=datasets, preprocessing=PREPROCESSING)
    jobs = plan.datasets["d"].scan_jobs(SCAN)
    if not is_dry_run:
        begin_run(plan, {"register"})
    return jobs


def run_jobs(jobs):
    arguments = dict(jobs.mask)
    convert(arguments["source"], arguments["files"], **arguments.pop("reading"))
    mask(**arguments)
    register_visit(**jobs.register)
    return qc_table([arguments["files"]], [], []).iloc[0]


def make_truncated_head():
    head = marked_head()
    head.dataobj[:, :, 40:] = 0
    return head


def test_the_first_repeat_that_passes_replaces_a_failed_t1(tmp_path):
    names = ["a.nii", "b.nii", "c.nii"]
    saved(make_truncated_head(), tmp_path / "a.nii")
    (tmp_path / "b.nii").write_text("corrupt")
    repeat = saved(stored_as(marked_head(), "ASL"), tmp_path / "c.nii")
    jobs = plan_jobs(tmp_path, names)
    row, files = run_jobs(jobs), jobs.mask["files"]
    assert row.status == "pass"
    assert row.notes.startswith("a repeat was used (c.nii), as the first T1 failed (part of the")
    assert spot(nib.load(files.preprocessed)) == pytest.approx(SPOT, abs=1)
    assert np.array_equal(nib.load(files.mask).affine, nib.load(repeat).affine)
    (tmp_path / "moved").mkdir()
    moved_repeat = repeat.rename(tmp_path / "moved/c.nii")
    loaded_image = load_scan(tmp_path / "moved/a.nii", files)
    moved_repeat.rename(repeat)
    assert np.array_equal(loaded_image.dataobj, nib.load(repeat).dataobj)
    assert all(path.is_file() for path in files.record.parent.iterdir())

    register_visit(**jobs.register)
    assert qc_table([files], [], []).iloc[0].equals(row)
    assert plan_jobs(tmp_path, names).register.digest == jobs.register.digest
    repeat.write_text("corrupt")
    changed_jobs = plan_jobs(tmp_path, names)
    assert changed_jobs.register.digest != jobs.register.digest
    row = run_jobs(changed_jobs)
    assert (row.status, row.notes.count("failed too")) == ("fail", 2)
    assert row.reason.startswith("part of the brain is missing")
    assert files.preprocessed.exists()
    assert plan_jobs(tmp_path, names).register.digest == changed_jobs.register.digest


def test_another_series_replaces_a_broken_one_unless_the_scan_is_kept(tmp_path):
    write_series(marked_head(), tmp_path / "dicom", 1, ImageType=["NORM"])[30].unlink()
    write_series(marked_head(), tmp_path / "dicom", 2)
    jobs = plan_jobs(tmp_path, ["dicom"])
    row = run_jobs(jobs)
    assert row.status == "pass"
    assert "a slice is missing" in row.notes
    assert "series 2 was chosen" in row.notes
    kept_jobs = plan_jobs(tmp_path, ["dicom"], keep=["sub-1_ses-a"])
    assert kept_jobs.mask.digest != jobs.mask.digest
    assert run_jobs(kept_jobs).status == "fail"


@pytest.mark.parametrize("status", ["pass", "fail"])
def test_a_new_repeat_reruns_only_a_failed_scan(tmp_path, status):
    for name in "a.nii", "b.nii":
        (tmp_path / name).write_text(name)
    jobs = plan_jobs(tmp_path, ["a.nii"])
    Record(status).save(jobs.mask["files"].record)
    digest = plan_jobs(tmp_path, ["a.nii", "b.nii"]).register.digest
    assert (digest == jobs.register.digest) == (status == "pass")


def test_a_dry_run_changes_no_later_digest(tmp_path):
    for name in "a.nii", "b.nii":
        (tmp_path / name).write_text(name)
    jobs = plan_jobs(tmp_path, ["a.nii"])

    def plan_digest(*names):
        return plan_jobs(tmp_path, names, is_dry_run=True).register.digest

    plan_digest("a.nii", "b.nii")  # While the run without the repeat is live.
    Record("fail").save(jobs.mask["files"].record)
    assert plan_digest("a.nii", "b.nii") != jobs.register.digest
    assert plan_digest("a.nii") == jobs.register.digest


@pytest.mark.parametrize(
    ("second_tags", "is_rerun"),
    [
        ({}, False),
        ({"description": "t2_tse"}, False),
        ({"image_type": "M NORM"}, True),
        ({"StudyDate": "20190402"}, True),
    ],
)
def test_an_old_dicom_result_reruns_only_if_the_choice_differs(tmp_path, second_tags, is_rerun):
    write_volume(tmp_path / "dicom", 1, StudyDate="20150310")
    write_volume(tmp_path / "dicom", 2, **{"StudyDate": "20150310"} | second_tags)
    jobs = plan_jobs(tmp_path, ["dicom"])
    next(tmp_path.rglob("selections.json")).unlink()  # as in a study of an earlier release
    notes = ["converted from DICOM", "series 1 was chosen among 2"]
    Record(checksum="0", notes=notes).save(jobs.mask["files"].record)
    assert (plan_jobs(tmp_path, ["dicom"]).register.digest != jobs.register.digest) == is_rerun


def test_a_corrected_date_selects_the_other_examination(tmp_path):
    write_volume(tmp_path / "dicom", 1, StudyDate="20150310")
    write_volume(tmp_path / "dicom", 2, StudyDate="20190402")
    digests = set()
    for date, number in ("2015-03-10", 1), ("2019-04-02", 2), ("2015-03-10", 1):
        jobs = plan_jobs(tmp_path, ["dicom"], date)
        assert f"series {number} was chosen" in run_jobs(jobs).notes
        digests.add(jobs.mask.digest)
    assert len(digests) == 3


def test_a_derivatives_mask_removes_the_skull_and_enters_the_digest(tmp_path):
    head, digests = marked_head(), set()
    brain = (head.dataobj > 0).astype(np.uint8)
    head.dataobj[brain == 0] = np.random.default_rng(0).integers(1, 300, np.sum(brain == 0))
    for subject in "12":
        anat = tmp_path / f"bids/sub-{subject}/ses-a/anat"
        anat.mkdir(parents=True)
        stem = f"{anat}/sub-{subject}_ses-a_space-MNI152NLin6Asym_desc"
        saved(head, f"{stem}-preproc_T1w.nii")
    dataset = {"format": "bids", "root": str(tmp_path / "bids"), "input": "mni", "folds": 2}
    for suffix in ".nii", ".nii.gz":
        mask_image = stored_as(nib.Nifti1Image(brain, head.affine), "LPS")
        saved(mask_image, f"{stem}-brain_mask{suffix}")
        plan = plan_of(tmp_path, datasets={"d": dataset}, preprocessing=PREPROCESSING)
        jobs = plan.datasets["d"].scan_jobs(("2", "a"))
        digests.add(jobs.mask.digest)
    assert len(digests) == 2
    assert run_jobs(jobs).status == "pass"
    assert np.array_equal(nib.load(jobs.mask["files"].mask).dataobj, brain)
