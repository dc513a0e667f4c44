import os
import shutil
import subprocess
import venv

import pytest
import yaml
from uv import find_uv_bin

from envs.export_pins import render_files
from tests.workflow.demo import assert_demo_finds_what_was_planted
from tests.workflow.running import ROOT, StudyFolder


def test_the_lock_file_and_the_exported_pins_are_current():
    subprocess.run([find_uv_bin(), "lock", "--check", "--offline"], cwd=ROOT, check=True)
    for path, content in render_files().items():
        assert path.read_text(encoding="utf-8") == content, "Run `make lock`."


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("conda"), reason="Needs conda")
def test_the_demo_runs_under_conda_from_a_bare_host(tmp_path):
    venv.create(tmp_path / "host", with_pip=True)
    python = tmp_path / "host/bin/python"
    subprocess.run([python, "-m", "pip", "install", "-r", ROOT / "envs/host.txt"], check=True)
    demo = yaml.safe_load((ROOT / "config/config.yaml").read_text())
    study = StudyFolder(tmp_path, demo, python=python)
    outside = [part for part in os.get_exec_path() if not part.startswith(str(ROOT))]
    env = os.environ | {"PATH": os.pathsep.join(outside)}
    assert "Activating conda environment" in study.run("--use-conda", env=env).text
    assert_demo_finds_what_was_planted(study.output)
    assert "Nothing to be done" in study.run("--use-conda", env=env).text
