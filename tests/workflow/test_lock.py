"""A live run keeps its lock and its plan, whatever else is started."""

import os
import signal
import subprocess

from p2p_models.plan.store import STORED_PLAN
from tests.plan.tables import table_dataset, write_table
from tests.workflow.running import StudyFolder


def test_only_a_dry_run_starts_beside_a_live_run(tmp_path):
    write_table(tmp_path / "a")
    study = StudyFolder(tmp_path, {"datasets": {"a": table_dataset(tmp_path / "a", input="mni")}})

    def read_run_state():
        paths = [study.output / STORED_PLAN, *study.output.glob(".snakemake/locks/*")]
        return {path: (path.stat().st_ino, path.read_bytes()) for path in paths}

    command = study.command("datasets/a/qc.tsv", cores=1)
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, process_group=0
    ) as live_run:
        try:
            assert any(line.startswith("localrule mask") for line in live_run.stderr)
            os.killpg(live_run.pid, signal.SIGSTOP)
            expected = read_run_state()
            assert len(expected) > 1
            for argument in ("cohort", "--unlock"):
                run = study.run(argument, check=False)
                assert run.code
                assert "Another run is using the output directory" in run.text
            study.run("--dry-run", "cohort")
            assert read_run_state() == expected
        finally:
            os.killpg(live_run.pid, signal.SIGKILL)
    assert "Unlocked" in study.run("--unlock").text
