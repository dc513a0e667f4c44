"""What the workflow itself costs on a large study: python benchmarks/workflow.py [--json FILE]

The study has the experiments of config/paper.yaml, on four tables of empty image files in the
proportions of the paper's cohorts. No job runs: empty files stand in for the finished work.
"""

import argparse
import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from p2p_models.derivatives import ScanFiles
from p2p_models.plan.store import begin_run

ROOT = Path(__file__).resolve().parents[1]
SNAKEMAKE = [sys.executable, "-m", "snakemake", "--snakefile", str(ROOT / "Snakefile")]
SLURM_PROFILE = ROOT / "workflow/profiles/slurm"
# What Snakemake's executors add to the command of each submission.
IN_A_CLUSTER_JOB = "--mode remote --force --nolock --ignore-incomplete --max-inventory-time 0"
# Each cohort's share of the scans, scans a person, and its people's diagnoses over time.
COHORTS = {
    "adni": (0.80, 5, ["CN CN", "CN CN", "AD AD", "MCI MCI", "MCI AD"]),
    "aibl": (0.08, 2, ["CN CN", "CN CN", "AD AD"]),
    "miriad": (0.05, 5, ["CN CN", "AD AD"]),
    "nifd": (0.07, 3, ["CN CN", "FTD FTD"]),
}


def write_study(folder: Path, n_scans: int) -> None:
    study = yaml.safe_load((ROOT / "config/paper.yaml").read_text())
    random = np.random.default_rng(0)
    for name, (share, visits, courses) in COHORTS.items():
        (folder / name).mkdir()
        rows = []
        for person in range(round(n_scans * share / visits)):
            first, last = courses[person % len(courses)].split()
            age = round(random.uniform(60, 85), 1)
            for visit in range(visits):
                path = f"{name}/{person}-{visit}.nii.gz"
                (folder / path).touch()
                rows.append((person, visit, path, age + visit, first))
            rows.append((person, visits, None, age + visits, last))
        columns = ["subject", "session", "path", "age", "diagnosis"]
        pd.DataFrame(rows, columns=columns).to_csv(folder / f"{name}.csv", index=False)
        study["datasets"][name] = {"format": "table", "table": f"{name}.csv", "cohort": name}
    study["preprocessing"]["registration"] = "bspline"  # The same jobs, and no need for FSL.
    study["output"] = "results"
    (folder / "study.yaml").write_text(yaml.safe_dump(study))


def timed(folder: Path, *arguments: str) -> tuple[float, float, str]:
    """The CPU seconds, peak memory in MB and output of a dry run, which keeps one core busy."""
    command = [*SNAKEMAKE, "--configfile", "study.yaml", "--dry-run", *arguments]
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        output.seek(0)
        text = output.read()
    if status:
        raise RuntimeError(text[-3000:])
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3, text


def count_submissions(dry_run: str) -> int:
    """The groups that a dry run lists, and the jobs outside them that are not for this host."""
    rules = "\n".join(file.read_text() for file in ROOT.glob("workflow/rules/*.smk"))
    local = re.findall(r"^rule (\w+):\n(?: .*\n)*? +localrule: True", rules, flags=re.MULTILINE)
    alone = re.findall(r"^rule (\w+):$", dry_run, flags=re.MULTILINE)  # Grouped ones are indented.
    return dry_run.count("] Group job ") + sum(name not in [*local, "all"] for name in alone)


def cluster_jobs(dry_run: str) -> dict[str, list[str]]:
    """Submissions as `--target-jobs`: a pack of scans, and the largest jobs of other kinds."""
    pack = dry_run.split("] Group job scans ")[1]
    scans = re.findall(r"^ +rule (\w+):\n(?: .*\n)*? +wildcards: (.*)", pack, flags=re.MULTILINE)
    training = re.search(r"encoder=\w+, fold=0$", dry_run, flags=re.MULTILINE)[0]
    jobs = {
        "pack": [f"{rule}:{wildcards}" for rule, wildcards in scans],
        "qc": ["qc:dataset=adni"],
        "stage_a": [f"stage_a:{training}"],
        "predict": ["predict:experiment=adni_diagnosis,dataset=adni"],
        "report": ["report:"],
    }
    return {name: [job.replace(" ", "") for job in targets] for name, targets in jobs.items()}


def time_parse(folder: Path, jobs: list[str]) -> float:
    """All that a submission does before its first job starts, Python's own start included."""
    rules = {job.partition(":")[0] for job in jobs}
    arguments = ["--target-jobs", *jobs, "--allowed-rules", *rules, *IN_A_CLUSTER_JOB.split()]
    return timed(folder, "--cores", "8", *arguments)[0]


def pretend_done(folder: Path) -> None:
    """Leave every output, empty, with the record that Snakemake keeps of a finished job."""
    from snakemake.api import SnakemakeApi
    from snakemake.settings import types as settings

    os.chdir(folder)
    with SnakemakeApi(settings.OutputSettings(quiet={settings.Quietness.ALL})) as api:
        workflow_api = api.workflow(
            settings.ResourceSettings(cores=32),
            settings.ConfigSettings(configfiles=[folder / "study.yaml"]),
            snakefile=ROOT / "Snakefile",
        )
        workflow_api.dag()
        workflow = workflow_api._workflow
        workflow.execution_settings = settings.ExecutionSettings()
        workflow._prepare_dag(forceall=False, ignore_incomplete=False, lock_warn_only=False)
        workflow._build_dag()
        begin_run(workflow.globals["plan"], rules={"all"})
        workflow.iocache.deactivate()

        async def finish_all() -> None:
            for level in workflow.dag.toposorted():
                for job in level:
                    for output in job.output:
                        marker = ".snakemake_timestamp" if output.is_directory else ""
                        Path(output, marker).parent.mkdir(parents=True, exist_ok=True)
                        Path(output, marker).touch()
                    await workflow.persistence.finished(job)

        asyncio.run(finish_all())
        # The plan also looks for the derivatives that are not outputs of a rule.
        names = "convert_record mask bias_field preprocessed transform log_jacobian picture"
        for dataset in workflow.globals["plan"].datasets.values():
            for scan, name in product(dataset.to_preprocess, names.split()):
                getattr(ScanFiles(dataset.derivatives, *scan), name).touch()


def measure(n_scans: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_study(folder, n_scans)
        before, before_mb, text = timed(folder, "--cores", "32")
        jobs = int(re.findall(r"^total +(\d+)", text, flags=re.MULTILINE)[-1])
        slurm, slurm_mb, listing = timed(folder, "--profile", str(SLURM_PROFILE))
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:  # It changes the directory.
            pool.submit(pretend_done, folder).result()
        after, after_mb, text = timed(folder, "--cores", "32")
        if "Nothing to be done" not in text:
            raise RuntimeError(text[-3000:])
        parses = {name: time_parse(folder, jobs) for name, jobs in cluster_jobs(listing).items()}
    return {
        "jobs": jobs,
        "dry_run_before_s": before,
        "dry_run_before_mb": before_mb,
        "dry_run_slurm_s": slurm,
        "dry_run_slurm_mb": slurm_mb,
        "dry_run_after_s": after,
        "dry_run_after_mb": after_mb,
        **{f"parse_{name}_s": seconds for name, seconds in parses.items()},
        "submissions": count_submissions(listing),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, nargs="+", default=[1400, 14000])
    parser.add_argument("--json", type=Path)
    arguments = parser.parse_args()
    results = {n_scans: measure(n_scans) for n_scans in arguments.scans}
    print(pd.DataFrame(results).round(1).to_string())
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
