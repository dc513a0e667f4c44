"""The three steps together, on a marked head."""

import errno
import os
import subprocess
import sys
from unittest.mock import Mock

import nibabel as nib
import numpy as np
import pytest
import torch
from nibabel.processing import resample_to_output
from scipy import ndimage

from p2p_models.errors import StudyError
from p2p_models.imaging.records import Record
from p2p_models.imaging.steps import mask as mask_step
from tests.imaging.heads import SPOT, marked_head, preprocess, saved, spot, stored_as, turned


def run(image, folder, **options):
    folder.mkdir(exist_ok=True)
    return preprocess(saved(image, folder / 'Zoë\'s "T1" scan.nii.gz'), folder / "o ut", **options)


def scores(files):
    return nib.load(files.preprocessed).get_fdata()


def changed(change):
    head = marked_head()
    return nib.Nifti1Image(change(head.dataobj).astype(np.float32), head.affine)


def agreement(files, expected):
    return np.corrcoef(scores(files).ravel(), expected.ravel())[0, 1]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    files, record = run(marked_head(), tmp_path_factory.mktemp("plain"))
    assert record.status == "pass"
    assert spot(nib.load(files.preprocessed)) == pytest.approx(SPOT, abs=2)
    return scores(files)


@pytest.mark.parametrize("axes", ["RAS", "LAS", "ASL"])
def test_storage_order_and_a_second_run_change_nothing(tmp_path, expected, axes):
    head = stored_as(marked_head(), axes)
    files, _ = run(head, tmp_path)
    assert np.array_equal(scores(files), expected)
    assert np.array_equal(nib.load(files.mask).dataobj, head.get_fdata() > 0)


@pytest.mark.parametrize("degrees", [(12, -9, 17), (0, 90, 0), (90, 0, 0)])
def test_a_turned_head_keeps_its_spot_on_the_left(tmp_path, expected, degrees):
    files, record = run(turned(marked_head(), *degrees), tmp_path)
    assert record.status == "pass"
    assert spot(nib.load(files.preprocessed)) == pytest.approx(SPOT, abs=2)
    assert agreement(files, expected) > 0.98


def test_the_mask_has_the_grid_of_an_oblique_scan(tmp_path):
    head = resample_to_output(marked_head(), (3.6, 3, 3), order=0)
    head = turned(stored_as(head, "PIR"), 12, -9, 17)
    files, _ = run(head, tmp_path)
    mask, source = nib.load(files.mask), nib.load(next(tmp_path.glob("*.nii.gz")))
    assert np.array_equal(mask.affine, source.affine)
    assert np.count_nonzero(mask.get_fdata() != (source.get_fdata() > 0)) < 10


def test_a_picked_matrix_reaches_the_last_step(tmp_path, expected):
    head = marked_head()
    head.set_qform(head.affine, 1)
    head.set_sform(np.diag([-1, 1, 1, 1]) @ head.affine, 2)
    files, record = run(head, tmp_path, reading={"matrix": "qform"})
    assert np.array_equal(scores(files), expected)
    assert record.notes == ["the qform was used, as the study file says"]


def test_scaled_integers_give_the_same_result(tmp_path, expected):
    head = marked_head()
    image = nib.Nifti1Image(np.rint((head.dataobj - 100) / 0.37).astype(np.int16), head.affine)
    image.header.set_slope_inter(0.37, 100)
    files, _ = run(image, tmp_path)
    assert agreement(files, expected) > 0.999
    assert np.mean((scores(files) == 0) != (expected == 0)) < 1e-3


def test_negative_and_missing_voxels_do_little_harm(tmp_path, expected):
    chance = np.random.default_rng(0).random(marked_head().shape)
    spoiled = changed(lambda v: np.where(v == 0, np.nan, np.where(chance < 0.01, -v / 5, v)))
    files, record = run(spoiled, tmp_path)
    assert record.status == "pass"
    assert agreement(files, expected) > 0.9


def test_a_z_scored_brain_is_registered_without_a_bias_field(tmp_path):
    files, record = run(changed(lambda v: (v - 600.5) / 100 * (v > 0)), tmp_path)
    assert record.status == "pass"
    assert "no bias field" in record.notes[0]
    assert spot(nib.load(files.preprocessed)) == pytest.approx(SPOT, abs=2)


@pytest.mark.parametrize("resolution", [1, 2])
def test_an_mni_scan_is_only_resampled(tmp_path, resolution):
    files, record = run(marked_head(), tmp_path, input="mni", resolution=resolution)
    assert record.status == "pass"
    assert spot(nib.load(files.preprocessed)) == pytest.approx(SPOT, abs=0.5)
    assert not files.transform.exists()


@pytest.mark.parametrize("shift", [25, 400])
def test_a_scan_wrongly_said_to_be_in_mni_space_fails(tmp_path, shift):
    head = marked_head()
    head.affine[1, 3] += shift
    assert run(head, tmp_path, input="mni")[1].status == "fail"


def noise(voxels):
    return ndimage.gaussian_filter(np.random.default_rng(0).normal(size=voxels.shape), 1)


@pytest.mark.parametrize(
    "contrast",
    [
        lambda v: np.interp(v, [200, 550, 750], [200, 100, 70]),
        lambda v: np.interp(v, [200, 550, 750], [8, 38, 29]),
        lambda v: 100 + 100 * noise(v),
    ],
    ids=["T2", "CT", "noise"],
)
def test_another_contrast_fails_however_well_it_is_warped(tmp_path, contrast):
    _, record = run(changed(lambda v: contrast(v) * (v > 0)), tmp_path, registration="bspline")
    assert record.reason.startswith("not a T1-weighted brain")


def test_a_box_is_no_brain(tmp_path):
    box = changed(lambda v: np.pad(100 + 100 * noise(v[12:-12, 12:-12, 12:-12]), 12))
    assert run(box, tmp_path)[1].status == "fail"


def test_a_brain_cut_by_zeros_fails_for_coverage(tmp_path):
    head = marked_head()
    head.dataobj[:, :18] = 0
    _, record = run(head, tmp_path, registration="bspline")
    assert record.reason.startswith("part of the brain is missing")


def test_a_failure_is_passed_on_and_leaves_no_old_image(tmp_path):
    run(marked_head(), tmp_path, reading={"axes": "ASL"})
    files, record = run(changed(lambda v: v * 0), tmp_path)
    assert (record.status, record.checksum) == ("fail", None)
    assert record.reason.startswith("the image is constant")
    assert {path.suffix for path in files.record.parent.iterdir()} == {".json"}


def test_a_lack_of_memory_is_never_a_verdict(tmp_path, monkeypatch):
    def exhaust(*_):
        raise MemoryError

    files, _ = run(marked_head(), tmp_path, input="mni")
    monkeypatch.setattr(mask_step, "log_bias_field", exhaust)
    with pytest.raises(MemoryError):
        run(marked_head(), tmp_path)
    assert not files.mask_record.exists()
    assert Record.load(files.convert_record).status == "pass"


@pytest.mark.parametrize(
    ("input", "work", "error"),
    [
        ("stripped", "registration.engines.fit_affine", torch.OutOfMemoryError()),
        ("mni", "steps.finish.save_image", OSError(errno.ENOSPC, "The disk is full")),
    ],
)
def test_nor_is_a_full_gpu_or_disk(tmp_path, monkeypatch, input, work, error):
    monkeypatch.setattr(f"p2p_models.imaging.{work}", Mock(side_effect=error))
    with pytest.raises(type(error)):
        run(marked_head(), tmp_path, input=input)
    assert not list(tmp_path.rglob("*preproc_T1w.json"))


def test_weights_that_are_gone_stop_the_job_and_say_what_to_do(tmp_path):
    with pytest.raises(StudyError, match="--force synthstrip_weights"):
        run(marked_head(), tmp_path, input="raw", weights=tmp_path / "gone.pt")


@pytest.mark.slow
def test_one_and_two_threads_agree(tmp_path):
    source = saved(marked_head(), tmp_path / "a.nii")
    code = (
        "import pathlib, sys; from tests.imaging.heads import preprocess; "
        "preprocess(*map(pathlib.Path, sys.argv[1:]), registration='bspline')"
    )
    results = []
    for threads in "12":
        names = "OMP_NUM_THREADS", "MKL_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"
        env = os.environ | dict.fromkeys(names, threads) | {"PYTHONPATH": os.pathsep.join(sys.path)}
        subprocess.run(
            [sys.executable, "-c", code, source, tmp_path / threads], env=env, check=True
        )
        results.append(
            nib.load(next((tmp_path / threads).rglob("*preproc_T1w.nii.gz"))).get_fdata()
        )
    one, two = results
    assert np.abs(one - two)[one != 0].mean() < 0.05
