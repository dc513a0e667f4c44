"""Planning needs only the packages of envs/host.txt."""

import json
import subprocess
import sys

from envs.export_pins import JOB_ONLY
from p2p_models.derivatives import ScanFiles
from p2p_models.imaging.records import Record
from p2p_models.plan import layout
from tests.plan.tables import table_dataset, write_table

MODULE_NAMES = {"fslpy": "fsl", "simpleitk": "SimpleITK"}
PLAN_STUDY = """
import json, sys
from importlib.machinery import PathFinder
settings, blocked_modules = map(json.loads, sys.argv[1:])
find_spec = PathFinder.find_spec
PathFinder.find_spec = lambda name, *a: None if name in blocked_modules else find_spec(name, *a)
from p2p_models.config.load import load_study
from p2p_models.plan.store import make_plan
plan = make_plan(load_study(settings))
print(plan.summary(), plan.report.digest)
"""


def test_planning_a_study_with_a_scan_to_reassess_imports_no_job_package(tmp_path):
    write_table(tmp_path / "a")
    output = tmp_path / "results"
    files = ScanFiles(output / layout.DERIVATIVES.format(dataset="a"), "03", "v1")
    Record("fail", "not a T1-weighted brain: white_matter_rank is 0.55").save(files.record)
    files.preprocessed.touch()
    settings = {
        "output": str(output),
        "datasets": {
            "a": table_dataset(tmp_path / "a"),
            "b": {"format": "simulated", "people": 60, "folds": 2},
        },
        "experiments": {
            "diagnosis": {"dataset": "a", "analyses": ["explain", "confounds", "robustness"]},
            "conversion": {
                "dataset": "b",
                "task": "smci_vs_pmci",
                "horizon_months": 36,
                "analyses": ["survival", "horizons"],
            },
        },
    }
    blocked_modules = [MODULE_NAMES.get(name, name) for name in JOB_ONLY]
    arguments = map(json.dumps, (settings, blocked_modules))
    subprocess.run([sys.executable, "-c", PLAN_STUDY, *arguments], check=True)
    assert "sub-03_ses-v1" in next(output.rglob("reassessed-scans.json")).read_text()
