import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from benchmarks.workflow import SLURM_PROFILE, count_submissions
from tests.workflow import slurm
from tests.workflow.clinic import clinic_study, dataset, write_brains

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not slurm.available(), reason="Needs root, slurm-wlm and munge"),
]
HANG_AFTER_ONE_STEP = """
SECONDS_BETWEEN = 0
def save_and_hang(self, run, save=Checkpoint.save_if_due):
    if not self.path.exists():
        save(self, run)
        time.sleep(600)
Checkpoint.save_if_due = save_and_hang
"""


def fill_in_profile(folder):
    """The shipped profile, for a node with no accounts and no GPU."""
    text = (SLURM_PROFILE / "config.yaml").read_text()
    profile = yaml.safe_load(text.replace("CPU_PARTITION", "main"))
    del profile["default-resources"]["slurm_account"], profile["set-resources"]
    profile |= {"resources": {"mem_mb": 16000}, "slurm-no-account": True, "latency-wait": 5}
    profile |= {"slurm-init-seconds-before-status-checks": 2, "seconds-between-status-checks": 2}
    folder.mkdir()
    (folder / "config.yaml").write_text(yaml.safe_dump(profile))
    return folder


def running(env, run, rule):
    """Wait for a submission of `rule` to run."""
    while not run.done():
        for job in slurm.jobs(env):
            if job.state == "RUNNING" and rule in job.comment:
                return job
        time.sleep(0.5)
    raise AssertionError(run.result().text)


def kill(env, job):
    time.sleep(2)
    subprocess.run(["scancel", "--full", "--signal=KILL", job.id], env=env, check=True)


def attempts(submissions, job):
    return [other for other in submissions if other.comment == job.comment]


def test_a_study_survives_a_corrupt_scan_and_a_killed_job(tmp_path):
    rows = write_brains(tmp_path, people=8)
    corrupt = tmp_path / rows.loc[0, "path"]
    corrupt.write_bytes(corrupt.read_bytes()[:5000])
    study = clinic_study(tmp_path / "study", dataset(tmp_path, "home", rows))
    profile = fill_in_profile(tmp_path / "profile")
    (tmp_path / "empty").mkdir()
    with slurm.cluster(tmp_path / "cluster") as env, ThreadPoolExecutor(1) as pool:
        planned = count_submissions(study.run("--profile", profile, "--dry-run", env=env).text)
        homeless = env | {"HOME": str(tmp_path / "empty")}
        run = pool.submit(study.run, "--profile", profile, env=homeless)
        kill(env, killed := running(env, run, "stage_a"))
        run.result()
        submissions = slurm.jobs(env)

    first, second = attempts(submissions, killed)
    assert (first.memory, second.memory) == ("4000M", "8000M")
    assert first.state != "COMPLETED" == second.state
    assert len(submissions) == planned + 1
    assert sum("scans" in job.comment for job in submissions) == 1
    failed = study.table("datasets/home/qc.tsv").query("status == 'fail'")
    assert failed["subject"].tolist() == [rows.loc[0, "subject"]]
    predictions = study.table("experiments/first/predictions.tsv")
    assert set(predictions["subject"]) == set(rows["subject"][1:])
    assert (study.output / "report.html").exists()


def test_training_resumes_after_a_time_out(tmp_path):
    home = dataset(tmp_path, "home", write_brains(tmp_path, people=6))
    study = clinic_study(tmp_path / "study", home)
    study.run("experiments/first/metrics.tsv")
    model = next(study.output.glob("encoders/*/fold-0/model.safetensors"))
    undisturbed = model.read_bytes()
    model.unlink()

    study.reinstall(tmp_path / "release")
    study.edit("training/checkpoint.py", HANG_AFTER_ONE_STEP)
    profile = fill_in_profile(tmp_path / "profile")
    with slurm.cluster(tmp_path / "cluster") as env, ThreadPoolExecutor(1) as pool:
        target = model.relative_to(study.output)
        run = pool.submit(study.run, "--profile", profile, "--", target, env=env)
        job = running(env, run, "stage_a")
        subprocess.run(["scontrol", "update", f"job={job.id}", "TimeLimit=1"], env=env, check=True)
        run.result()
        first, second = slurm.jobs(env)

    assert (first.state, second.state) == ("TIMEOUT", "COMPLETED")
    assert (job.time, second.time) == ("1:00:00", "2:00:00")
    assert "resuming in epoch" in next(study.output.glob("logs/stage_a/*/0.log")).read_text()
    assert model.read_bytes() == undisturbed
