"""What jobs ask of a workstation and of SLURM."""

import os
import re
import sys

import pytest

from benchmarks.workflow import SLURM_PROFILE, count_submissions
from tests.plan.tables import table_dataset, write_table
from tests.workflow.running import StudyFolder

NETWORKS = {"stage_a", "embed", "stage_b", "predict", "calibration"}
PLENTY = ("--resources", "mem_mb=100000")


@pytest.fixture
def study(tmp_path):
    write_table(tmp_path / "a", people=50)
    settings = {"datasets": {"a": table_dataset(tmp_path / "a")}}
    return StudyFolder(tmp_path, settings | {"experiments": {"e": {"size": "small"}}})


def requests(run, resource):
    """How much of `resource` each rule that names it asks for."""
    pattern = rf"rule (\w+):\n(?: +(?!rule )\S.*\n)*? +resources: .*\b{resource}=(\w+)"
    return dict(re.findall(pattern, run.text))


def with_gpus(folder, *sizes_mb):
    driver = folder / "nvidia-smi"
    driver.write_text(f"#!{sys.executable}\nprint(*{sizes_mb}, sep='\\n')\n")
    driver.chmod(0o755)
    path = f"{folder}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"PATH": path, "CUDA_VISIBLE_DEVICES": "0,1"}


def test_a_network_has_the_gpus_to_itself_and_scans_share_the_smallest(study):
    run = study.run("--dry-run", *PLENTY, env=with_gpus(study.folder, 24000, 11000))
    whole = dict.fromkeys(NETWORKS, "11000")
    assert requests(run, "gpu_mb") == whole | {"mask": "4000", "register": "2000"}
    memory = requests(run, "mem_mb")
    assert (memory["stage_a"], memory["embed"]) == ("24000", "12000")


def test_a_limit_on_jobs_cannot_turn_the_sharing_off(study):
    run = study.run("--jobs", "2", "--", "cohort", check=False)
    assert "give --cores without --jobs" in run.text
    assert run.code


def test_hidden_gpus_hold_no_job_back(study):
    env = with_gpus(study.folder, 24000) | {"CUDA_VISIBLE_DEVICES": ""}
    run = study.run("--dry-run", env=env)
    assert not requests(run, "gpu_mb")
    assert requests(run, "mem_mb")["stage_a"] == "6000"


def test_scans_wait_for_room_on_the_gpu(study):
    """The images are no images, so each job only notes that."""
    records = [f"datasets/a/derivatives/sub-0{n}/ses-v0/anat/sub-0{n}_ses-v0" for n in range(3)]
    targets = [f"{record}_desc-brain_mask.json" for record in records]
    study.settings["preprocessing"] = {"brain_extraction": "deepbet"}
    run = study.run(*PLENTY, "--", *targets, cores=3, env=with_gpus(study.folder, 9000))
    events = re.findall(r"^(localrule mask|Finished jobid)", run.text, flags=re.MULTILINE)
    assert events[:3] == ["localrule mask", "localrule mask", "Finished jobid"]
    assert run.jobs["mask"] == 3


def test_on_slurm_scans_are_packed_and_only_networks_ask_for_gpus(study):
    run = study.run("--dry-run", "--profile", SLURM_PROFILE)
    assert requests(run, "gpu") == dict.fromkeys(NETWORKS, "1")
    assert requests(run, "nodes") == dict.fromkeys(NETWORKS, "1")
    assert requests(run, "tasks_per_gpu") == dict.fromkeys(NETWORKS, "0")
    partitions = requests(run, "slurm_partition")
    assert {rule for rule, name in partitions.items() if name == "GPU_PARTITION"} == NETWORKS
    assert run.text.count("Group job scans") == 2
    # Beside them: two folds of three rules, six single jobs, the summaries and the bundle.
    assert count_submissions(run.text) == 2 + 2 * 3 + 6 + 2


def test_a_cluster_job_gets_memory_for_each_of_its_gpus(study):
    gpus = ["--set-resources", "stage_a:gpu=2", "embed:gres='gpu:a100:1'"]
    memory = requests(study.run("--dry-run", *gpus, "--jobs=9"), "mem_mb")
    assert (memory["stage_a"], memory["embed"], memory["predict"]) == ("24000", "12000", "3000")
