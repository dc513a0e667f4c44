"""The package as its users get it."""

import os
import subprocess
import sys
import zipfile

import pytest
from uv import find_uv_bin

from tests.workflow.demo import assert_demo_finds_what_was_planted
from tests.workflow.running import ROOT

SHIPPED = ["Snakefile", "config", "envs", "profiles", "resources", "workflow"]


def run(*command, cwd, **variables):
    """With nothing of the checkout on any path."""
    path = [part for part in os.get_exec_path() if not part.startswith(str(ROOT))]
    env = os.environ | {"PATH": os.pathsep.join(path), "PYTHONPATH": ""} | variables
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-6000:]
    return done.stdout + done.stderr


def build_wheel(folder):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_the_package_and_the_workflow_and_no_download(tmp_path):
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    package, workflow = (run(*listing, *paths, cwd=ROOT).split() for paths in (["src"], SHIPPED))
    expected = {name.removeprefix("src/") for name in package}
    expected |= {f"p2p_models/bundled/{name}" for name in workflow}
    with zipfile.ZipFile(build_wheel(tmp_path)) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_new_environment_runs_the_demo_and_predicts_with_it(tmp_path, source):
    package = build_wheel(tmp_path) if source == "wheel" else f"git+{ROOT.as_uri()}"
    directories = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    run(find_uv_bin(), "tool", "install", "--python", "3.14", package, cwd=tmp_path, **directories)
    p2p = tmp_path / "bin/p2p"

    run(p2p, "init", "my study", "--demo", cwd=tmp_path)
    study = tmp_path / "my study"
    assert str(ROOT) not in run(p2p, "run", "config.yaml", cwd=study)
    assert_demo_finds_what_was_planted(study / "results")

    head = next((study / "results/datasets/heads/raw").rglob("*.nii.gz"))
    (study / "new.csv").write_text(f"subject,path,age\nnew,{head},75\n")
    bundle = "results/experiments/diagnosis/bundle"
    run(p2p, "predict", bundle, "new.csv", "--output", "predicted", cwd=study)
    page = (study / "predicted/people/sub-new.html").read_text(encoding="utf-8")
    assert "as the probability of AD rather than CN" in page
