import resource
import signal
import subprocess
import sys
import traceback

import pytest

from p2p_models.nn import precision
from p2p_models.training import checkpoint, stage_a
from p2p_models.training.checkpoint import Checkpoint
from tests.training import toy
from tests.workflow.running import ROOT

ROWS = toy.draw_rows(20, 20, 0, visits=2)  # Five steps an epoch, and an epoch to choose.
SETTINGS = {"epochs": 4, "batch_size": 8, "lr": 0.02}
# The signal comes when half of the eighth checkpoint is written.
TIMED_OUT = """
import signal, sys, torch
from pathlib import Path
from p2p_models.nn import precision
from p2p_models.training import checkpoint
from tests.training.test_checkpoint import ROWS, SETTINGS, toy

def save(state, file, save=torch.save):
    save(state, file)
    if (state["run"]["epoch"], state["run"]["step"]) == (2, 3):
        file.truncate(file.tell() // 2)
        signal.raise_signal(signal.SIGTERM)

torch.save, checkpoint.SECONDS_BETWEEN, precision.has_bfloat16 = save, 0, lambda _: False
toy.train_b("sl", ROWS, *map(Path, sys.argv[1:]), **SETTINGS)
"""


class Killed(BaseException):
    pass


@pytest.fixture
def cache(tmp_path):
    return toy.write_cache(ROWS, tmp_path / "cache")


def train(monkeypatch, rows, cache, out, killed_after=None, **overrides):
    """The number of steps taken, with a checkpoint after each."""
    save, steps = Checkpoint.save_if_due, []

    def counting(self, run):
        save(self, run)
        steps.append(run.step)
        if len(steps) == killed_after:
            raise Killed

    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "SECONDS_BETWEEN", 0)
        patch.setattr(Checkpoint, "save_if_due", counting)
        toy.train_b("sl", rows, cache, out, **SETTINGS | overrides)
    return len(steps)


@pytest.mark.parametrize("step", [3, 10, 17, 20])
def test_a_killed_job_goes_on_to_the_same_files(tmp_path, monkeypatch, cache, step):
    assert train(monkeypatch, ROWS, cache, tmp_path / "whole") == 20
    with pytest.raises(Killed):
        train(monkeypatch, ROWS, cache, tmp_path / "killed", killed_after=step)
    assert train(monkeypatch, ROWS, cache, tmp_path / "killed") == 20 - step
    assert toy.stored(tmp_path / "killed") == toy.stored(tmp_path / "whole")


def test_a_time_out_while_saving_fails_the_job_and_spares_the_last_checkpoint(
    tmp_path, monkeypatch, cache
):
    out = tmp_path / "out"
    job = subprocess.run([sys.executable, "-c", TIMED_OUT, cache, out], cwd=ROOT, check=False)
    assert job.returncode == -signal.SIGTERM
    assert not (out / "model.safetensors").exists()
    assert train(monkeypatch, ROWS, cache, out) == 20 - 7
    train(monkeypatch, ROWS, cache, tmp_path / "whole")
    assert toy.stored(out) == toy.stored(tmp_path / "whole")


def test_a_checkpoint_that_does_not_fit_says_so_and_spares_the_last(tmp_path, monkeypatch, cache):
    out, limits = tmp_path / "out", resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(Killed):
        train(monkeypatch, ROWS, cache, out, killed_after=7)
    room = (out / "checkpoint.pt").stat().st_size // 2
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises((OSError, RuntimeError)) as failure:
            train(monkeypatch, ROWS, cache, out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "File too large" in "".join(traceback.format_exception(failure.value))
    assert train(monkeypatch, ROWS, cache, out) == 20 - 7


@pytest.mark.parametrize("bfloat16", [False, True])
def test_stage_a_resumes_to_the_same_files_without_standardising_again(
    tmp_path, monkeypatch, bfloat16
):
    monkeypatch.setattr(precision, "has_bfloat16", lambda _: bfloat16)
    rows, save = toy.draw_rows(4, 0, 0), Checkpoint.save_if_due
    cohort = toy.Cohort(rows, toy.write_scans(rows, tmp_path), toy.write_atlas(tmp_path / "a.npz"))

    def save_and_die(self, run):
        save(self, run)
        raise Killed

    whole = cohort.train(tmp_path / "whole", batch_size=2)
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "SECONDS_BETWEEN", 0)
        patch.setattr(Checkpoint, "save_if_due", save_and_die)
        with pytest.raises(Killed):
            cohort.train(tmp_path / "killed", batch_size=2)
    monkeypatch.delattr(stage_a, "standardise")
    assert toy.stored(cohort.train(tmp_path / "killed", batch_size=2)) == toy.stored(whole)


@pytest.mark.parametrize(
    ("rows", "overrides"),
    [
        (ROWS, {"lr": 0.01}),
        (ROWS, {"seed": 1}),
        (ROWS, {"key": "of another stage version"}),
        (ROWS.assign(label=1 - ROWS["label"]), {}),
    ],
)
def test_other_settings_or_rows_start_afresh(tmp_path, monkeypatch, cache, rows, overrides):
    with pytest.raises(Killed):
        train(monkeypatch, ROWS, cache, tmp_path / "out", killed_after=7)
    assert train(monkeypatch, rows, cache, tmp_path / "out", **overrides) == 20


def test_an_encoder_that_was_trained_again_starts_afresh(tmp_path, monkeypatch, cache):
    with pytest.raises(Killed):
        train(monkeypatch, ROWS, cache, tmp_path / "out", killed_after=7)
    toy.write_cache(ROWS, cache, encoder="another")
    assert train(monkeypatch, ROWS, cache, tmp_path / "out") == 20


@pytest.mark.parametrize(("parent_seed", "steps"), [(0, 13), (1, 20)])
def test_only_the_same_starting_weights_resume(tmp_path, monkeypatch, cache, parent_seed, steps):
    parent = toy.train_b("sl", ROWS, cache, tmp_path / "parent")
    with pytest.raises(Killed):
        train(monkeypatch, ROWS, cache, tmp_path / "out", killed_after=7, parent=parent)
    toy.train_b("sl", ROWS, cache, parent, seed=parent_seed)
    assert train(monkeypatch, ROWS, cache, tmp_path / "out", parent=parent) == steps
