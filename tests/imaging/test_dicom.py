import errno
import gzip
import resource
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import dcm2niix
import nibabel as nib
import numpy as np
import pydicom
import pytest

from p2p_models.errors import ScanError, StudyError
from p2p_models.imaging.dicom import read_dicom
from tests.imaging.heads import (
    PERSON,
    SPOT,
    marked_head,
    preprocess,
    spot,
    stored_as,
    turned,
    write_series,
)


def small(value=1):
    """A series of 16 slices, known by its brightest value."""
    return nib.Nifti1Image(
        np.indices((16, 16, 16))[0] // 15 * value, np.diag([4, 4, 4, 1]), dtype="i2"
    )


def chosen(folder, image_id=None):
    return read_dicom(folder, image_id)[0].dataobj.max()


@pytest.mark.parametrize("axes", ["LPS", "RAI", "PIR", "PIL"])
def test_the_spot_stays_where_it_was(tmp_path, axes):
    head = turned(stored_as(marked_head(), axes), 10, -7, 15)
    write_series(head, tmp_path / 'José\'s "scan" %s' / "deeper")
    assert spot(read_dicom(tmp_path, None)[0]) == pytest.approx(spot(head), abs=0.01)


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda path: path.unlink(), "a slice is missing"),
        (lambda path: shutil.copy(path, path.with_name("copy.dcm")), "a slice is there twice"),
        (lambda path: path.write_bytes(path.read_bytes()[:200]), "a slice is missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:-500]), "broken DICOM series"),
    ],
)
def test_a_broken_series_is_refused(tmp_path, damage, reason):
    damage(write_series(marked_head(), tmp_path)[30])
    with pytest.raises(ScanError, match=reason):
        read_dicom(tmp_path, None)


@pytest.mark.parametrize(
    "other",
    [
        {"SeriesDescription": "t2_space", "EchoTime": 400},
        {"SeriesDescription": "", "EchoTime": 90},
        {"SeriesDescription": "T1 localizer"},
        {"SeriesDescription": "MPRAGE Repeat"},
        {"SeriesDescription": "Sag 3D"},
        {"ImageType": ["DERIVED", "SECONDARY", "MPR"]},
        {"ImageType": ["ORIGINAL", "PRIMARY", "P"]},
        {"ContrastBolusAgent": "Gadovist"},
        {"Modality": "CT"},
    ],
)
def test_the_t1_is_chosen_whatever_comes_first(tmp_path, other):
    write_series(small(10), tmp_path, 1, **other)
    write_series(small(20), tmp_path, 2)
    write_series(small(30), tmp_path, 3, **other)
    (tmp_path / "README.txt").write_text("Not an image")
    assert chosen(tmp_path) == 20


@pytest.mark.parametrize("name", ["MPRAGE iPAT2", "t1_mpr_sag_pat2"])
def test_an_accelerated_t1_is_not_taken_for_a_t2(tmp_path, name):
    write_series(small(10), tmp_path, 1, SeriesDescription="SAGT2", EchoTime=15)
    write_series(small(20), tmp_path, 2, SeriesDescription=name)
    assert chosen(tmp_path) == 20


def test_a_hidden_leftover_of_a_transfer_is_no_doubled_slice(tmp_path):
    shutil.copy(write_series(small(10), tmp_path / "deep")[3], tmp_path / "deep/.1-3.dcm.Xa91")
    assert chosen(tmp_path) == 10


def test_of_equal_series_the_first_acquired_is_chosen(tmp_path):
    write_series(small(10), tmp_path, 10)
    write_series(small(9), tmp_path, 9)
    assert chosen(tmp_path) == 9


def test_two_loni_images_in_one_folder_are_kept_apart(tmp_path):
    for value, image_id in (10, "I123"), (20, "I1234"):
        write_series(small(value), tmp_path, name=f"ADNI_MR_{{index}}_S77_{image_id}.dcm")
    assert (chosen(tmp_path, "I123"), chosen(tmp_path, "1234")) == (10, 20)
    with pytest.raises(ScanError, match="nothing tells them apart"):
        chosen(tmp_path)


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        ({"SeriesDescription": "T2"}, {"SeriesDescription": "FLAIR"}, "no T1-weighted series"),
        ({}, {"PatientID": "another"}, "several people"),
    ],
)
def test_a_folder_without_one_answer_is_refused(tmp_path, first, second, reason):
    write_series(small(), tmp_path, 1, **first)
    write_series(small(), tmp_path, 2, **second)
    with pytest.raises(ScanError, match=reason):
        chosen(tmp_path)


def test_a_series_without_orientation_is_refused(tmp_path):
    write_series(small(), tmp_path, ImageOrientationPatient=None)
    with pytest.raises(ScanError, match="lack their position or orientation"):
        chosen(tmp_path)


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(ScanError, match="no DICOM images"):
        chosen(tmp_path)


@pytest.mark.parametrize("code", [-9, 247, -24])
def test_a_killed_converter_is_no_fault_of_the_scan(tmp_path, monkeypatch, code):
    write_series(small(), tmp_path)
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: subprocess.CompletedProcess([], code))
    with pytest.raises(RuntimeError, match="killed"):
        chosen(tmp_path)


def test_a_converter_that_does_not_start_is_no_fault_of_the_scan(tmp_path, monkeypatch):
    write_series(small(), tmp_path)
    ended = subprocess.CompletedProcess([], 127, "", "error while loading shared libraries")
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: ended)
    with pytest.raises(StudyError, match="shared libraries"):
        chosen(tmp_path)


def test_a_disk_that_fills_during_conversion_is_no_fault_of_the_scan(tmp_path, monkeypatch):
    def fill_the_disk(*_, cwd, **__):
        (cwd / "scan.nii").write_bytes(small().to_bytes()[:1000])
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
        return subprocess.CompletedProcess([], 0, "", "")

    write_series(small(), tmp_path)
    monkeypatch.setattr(subprocess, "run", fill_the_disk)
    with pytest.raises(OSError, match="No room"):
        chosen(tmp_path)


def test_a_write_that_dcm2niix_is_refused_is_no_fault_of_the_scan(tmp_path, monkeypatch):
    """As under a quota, where the disk itself has room."""

    def limited(command, run=subprocess.run, **options):
        return run(
            [dcm2niix.bin, *command[1:]],  # Behind its launcher script, the limit would kill it.
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
            restore_signals=False,
            **options,
        )

    write_series(small(), tmp_path)
    monkeypatch.setattr(subprocess, "run", limited)
    with pytest.raises(RuntimeError, match="Unable to write"):
        chosen(tmp_path)


def test_dcm2niix_never_touches_the_scans_own_disk(tmp_path, monkeypatch):
    def after_the_disk_is_lost(*command, run=subprocess.run, **options):
        shutil.rmtree(tmp_path / "scan")
        return run(*command, **options)

    write_series(small(7), tmp_path / "scan")
    monkeypatch.setattr(subprocess, "run", after_the_disk_is_lost)
    assert chosen(tmp_path / "scan") == 7


def test_a_disk_error_that_pydicom_rewords_is_no_missing_slice(tmp_path, monkeypatch):
    def fail(*_, **__):
        try:
            raise OSError(errno.EIO, "the disk failed")
        except OSError as error:
            raise OSError("No tag to read at file position 200") from error

    write_series(small(), tmp_path)
    monkeypatch.setattr(pydicom, "dcmread", fail)
    with pytest.raises(OSError, match="the disk failed"):
        chosen(tmp_path)


def test_a_closed_subfolder_is_not_taken_for_an_empty_one(tmp_path, monkeypatch):
    def closed(folder, listing=Path.iterdir):
        if folder.name == "t1":
            raise PermissionError(errno.EACCES, "closed")
        return listing(folder)

    write_series(small(), tmp_path / "t1")
    monkeypatch.setattr(Path, "iterdir", closed)
    with pytest.raises(PermissionError):
        chosen(tmp_path)


def test_a_series_without_its_last_third_fails_for_coverage(tmp_path):
    paths = write_series(marked_head(), tmp_path / "scan")
    for path in paths[len(paths) * 2 // 3 :]:
        path.unlink()
    _, record = preprocess(tmp_path / "scan", tmp_path / "out")
    assert record.reason.startswith("part of the brain is missing")


def test_no_output_names_the_person(tmp_path):
    names = {"SeriesDescription": "T1 Lovelace", "ImageComments": "Lovelace"}
    inputs = write_series(marked_head(), tmp_path / "scan", **names)
    files, record = preprocess(tmp_path / "scan", tmp_path / "out")
    assert record.status == "pass"
    assert spot(nib.load(files.preprocessed)) == pytest.approx(SPOT, abs=2)
    assert sorted((tmp_path / "scan").iterdir()) == sorted(inputs)
    for path in files.record.parent.iterdir():
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        for secret in ["Lovelace", *PERSON.values()]:
            assert secret.lower().encode() not in content.lower()
