"""The preprocessing that `preprocessing.py` times: ours through the workflow, and the peers'."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nib
import numpy as np
import pandas as pd
import yaml

from benchmarks.ants_peer import run_n4, time_syn
from p2p_models.derivatives import ScanFiles
from p2p_models.imaging.records import Record

SNAKEFILE = Path(__file__).absolute().parents[1] / "Snakefile"


@dataclass(frozen=True)
class Ours:
    scans: list[ScanFiles]
    seconds: float  # from starting Snakemake until it ends
    peak_gb: float  # of the largest process

    def figures(self) -> dict:
        kept = [sum(f.stat().st_size for f in scan.mask.parent.iterdir()) for scan in self.scans]
        records = {scan.subject: Record.load(scan.record) for scan in self.scans}
        return {
            "seconds_per_scan": self.seconds / len(self.scans),
            "peak_memory_gb": self.peak_gb,
            "most_disk_mb": max(kept) / 1e6,
            "failed_qc": {name: r.reason for name, r in records.items() if r.status == "fail"},
        }


def ours(
    sources: dict[str, Path], data: Path, work: Path, cores: int, env: dict | None = None
) -> Ours:
    """Run the per-scan rules, with default settings, as a new study in `work`."""
    work.mkdir()
    rows = {"subject": list(sources), "session": "1", "path": list(sources.values()), "age": 50}
    pd.DataFrame(rows).to_csv(work / "scans.csv", index=False)
    study = {
        "resources": str(data / "resources"),
        "datasets": {"heads": {"format": "table", "table": "scans.csv"}},
    }
    (work / "study.yaml").write_text(yaml.safe_dump(study), encoding="utf-8")
    command = [sys.executable, "-m", "snakemake", "preprocess", "--until", "register"]
    command += ["--snakefile", str(SNAKEFILE), "--configfile", "study.yaml", "--cores", str(cores)]
    with (work / "log.txt").open("w") as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=work, env=os.environ | (env or {}), stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        raise SystemExit((work / "log.txt").read_text())
    root = work / "results/datasets/heads/derivatives"
    return Ours(
        [ScanFiles(root, name, "1") for name in sources], seconds, usage.ru_maxrss * 1024 / 1e9
    )


def peer_seconds(source: Path, weights: Path, threads: int) -> dict[str, float]:
    """Each step of both outside chains, without imports or the files between steps."""
    import picsl_greedy  # noqa: F401  Loaded before the clock starts.

    from benchmarks import registration
    from benchmarks.plain_synthstrip import brain_mask

    seconds = {}

    def timed(name, function, *arguments):
        start = time.perf_counter()
        result = function(*arguments)
        seconds[name] = time.perf_counter() - start
        print(f"  {name}: {seconds[name]:.1f} s", flush=True)
        return result

    head = nib.load(source)
    mask = timed("synthstrip", brain_mask, head, weights)
    with TemporaryDirectory() as name:
        folder, brain = Path(name), Path(name) / "brain.nii"
        corrected, seconds["n4"] = run_n4(head)
        nib.save(nib.Nifti1Image(corrected * mask, head.affine), brain)
        seconds["syn"] = time_syn(brain, folder)
        masked, seconds["n4_masked"] = run_n4(head, mask)
        nib.save(nib.Nifti1Image(masked * mask, head.affine), brain)
        timed("greedy", registration.greedy, brain, folder, threads)
    return seconds


def mask_dice(source: Path, mask: Path, weights: Path) -> float:
    """Between our mask and that of the plain network in float32."""
    from benchmarks.plain_synthstrip import brain_mask

    theirs, mine = brain_mask(nib.load(source), weights), np.asarray(nib.load(mask).dataobj) > 0
    return float(2 * (theirs & mine).sum() / (theirs.sum() + mine.sum()))


def bias_errors(source: Path, brain: Path) -> dict[str, float]:
    """Plant a field in a head, and give the SD of the log error that is left in its brain.

    `error` compares the corrected planted head with the corrected original. `absolute_error`
    compares it with the original itself, so it also counts anatomy that was taken for bias.
    """
    from p2p_models.imaging.bias import corrected, log_bias_field

    head, mask = nib.load(source), np.asarray(nib.load(brain).dataobj) > 0
    points = np.moveaxis(np.indices(head.shape, np.float32), 0, -1) * head.header.get_zooms()
    rng = np.random.default_rng(0)
    planted = np.zeros(head.shape, np.float32)
    for _ in range(4):  # waves of ±12%, 200 to 400 mm long
        wave = rng.normal(size=3)
        wave *= 2 * np.pi / rng.uniform(200, 400) / np.linalg.norm(wave)
        planted += 0.12 * np.cos(points @ wave + rng.uniform(0, 2 * np.pi))

    ones = nib.Nifti1Image(np.ones(head.shape, np.float32), head.affine)
    methods = {
        "ours": lambda image: -np.log(corrected(ones, log_bias_field(image, mask))),
        "stock": lambda image: np.log(run_n4(image, return_field=True)[0]),
    }
    voxels = head.get_fdata(dtype=np.float32)
    images = [nib.Nifti1Image(v, head.affine) for v in (voxels, voxels * np.exp(planted))]
    errors = {"planted": float(planted[mask].std())}
    for name, log_field in methods.items():
        before, after = map(log_field, images)
        errors[f"{name}_error"] = float((after - before - planted)[mask].std())
        errors[f"{name}_absolute_error"] = float((after - planted)[mask].std())
    return errors


def uses_bfloat16() -> bool:
    from p2p_models.hardware import best_device, has_bfloat16

    return has_bfloat16(best_device())


def registration_figures(data: Path) -> dict:
    from benchmarks import registration

    return registration.run(data)
