import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from p2p_models.files import read_tsv
from p2p_models.training.devices import n_devices
from p2p_models.training.examples import load
from p2p_models.training.histories import Histories
from tests.training import toy
from tests.workflow.running import ROOT

# Batches of 2, 2, 2, 2 and 1 leave one process without a share, and micro-batches are uneven.
SCRIPT = """
import sys
from pathlib import Path

import torch

from p2p_models.nn import precision
from p2p_models.training import devices, examples
from tests.training import toy

folder, processes = Path(sys.argv[1]), int(sys.argv[2])
devices.n_devices = lambda: processes
torch.set_num_threads(processes)
precision.has_bfloat16 = lambda _: False
examples.CPU_TOKENS = 8
rows = toy.draw_rows(3, 2, 0, visits=3)
cache = toy.write_cache(rows, folder / "cache", drift=1)
for_all = {"epochs": 2, "dropout": 0, "lr": 0.01}
toy.train_b("pl", rows, cache, folder / str(processes), batch_size=int(sys.argv[3]), **for_all)
assert torch.get_num_threads() == 1, "The processes must share the threads"
"""


def test_gpus_that_torch_counts_but_cannot_use_give_one_process(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert n_devices() == 1


@pytest.mark.filterwarnings("ignore:'pin_memory'")
def test_the_loaders_beside_a_gpu_give_each_piece_in_order(tmp_path, monkeypatch):
    rows = toy.draw_rows(4, 0, 0, visits=3)
    histories = Histories(rows, toy.write_cache(rows, tmp_path / "cache"))
    pieces = np.array_split(np.arange(12)[::-1], 5)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    monkeypatch.setattr(torch.Tensor, "to", lambda self, *_, **__: self)
    loaded = list(load(histories, pieces, torch.device("cuda")))
    torch.testing.assert_close(loaded, [histories[piece] for piece in pieces], atol=0, rtol=0)


@pytest.mark.skipif(torch.cuda.is_available(), reason="It stands two CPU processes in for GPUs")
@pytest.mark.parametrize("batch_size", [2, pytest.param(5, marks=pytest.mark.slow)])
def test_two_processes_train_the_model_that_one_does(tmp_path, batch_size):
    (tmp_path / "job.py").write_text(SCRIPT)
    env = os.environ | {"PYTHONPATH": str(ROOT), "GLOO_SOCKET_IFNAME": "lo"}
    env |= {"SLURM_NTASKS": "4", "SLURM_PROCID": "2", "SLURM_LOCALID": "2", "SLURM_JOB_NAME": "a"}
    for devices in ("1", "2"):
        command = [sys.executable, tmp_path / "job.py", tmp_path, devices, str(batch_size)]
        subprocess.run(command, env=env, check=True, timeout=300)
    one, two = (read_tsv(tmp_path / name / "curves.tsv") for name in "12")
    losses = ["train_loss", "validation_loss"]
    assert two[losses].to_numpy() == pytest.approx(one[losses].to_numpy(), abs=1e-4)
    one, two = (load_file(tmp_path / name / "model.safetensors") for name in "12")
    torch.testing.assert_close(
        two["head.second.weight"], one["head.second.weight"], atol=1e-4, rtol=0
    )
