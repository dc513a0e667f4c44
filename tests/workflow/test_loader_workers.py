"""Worker processes start only beside a GPU by default, so these tests switch them on."""

import os
from copy import deepcopy

from p2p_models.training.examples import LOADERS_VARIABLE
from tests.workflow.running import StudyFolder

SETTINGS = {
    "datasets": {
        "home": {"format": "simulated", "people": 6, "groups": {"CN": 1, "AD": 1}, "folds": 2}
    },
    "preprocessing": {"resolution": 2},
    "atlas": "harvard-oxford-65",
    "experiments": {"e": {"size": "tiny", "stage_a": {"epochs": 1}, "stage_b": {"epochs": 1}}},
}
TARGET = "experiments/e/models/sl/fold-0/model.safetensors"
RULES = ("stage_a", "embed", "stage_b")


def test_workers_start_inside_the_workflow_and_change_no_weight(tmp_path):
    study = StudyFolder(tmp_path, deepcopy(SETTINGS))
    study.run(TARGET, env=os.environ | {LOADERS_VARIABLE: "2"})
    for rule in RULES:
        (log,) = (study.output / "logs" / rule).rglob("*.log")
        assert "worker processes" in log.read_text(encoding="utf-8")
    with_workers = (study.output / TARGET).read_bytes()

    for directory in ("encoders", "experiments"):
        (study.output / directory).rename(tmp_path / directory)
    rerun = study.run(TARGET, env=os.environ | {LOADERS_VARIABLE: "0"})
    assert set(RULES) <= set(rerun.jobs)
    assert (study.output / TARGET).read_bytes() == with_workers
