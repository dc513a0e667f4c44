"""The separate environment of antspyx, which needs an older Python, numpy and scipy than ours.

Planning imports this module, so it imports nothing heavy.
"""

import os
import subprocess
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path
from uv import find_uv_bin

from p2p_models.errors import StudyError
from p2p_models.jobs import progress

ANTSPYX_VERSION = "0.6.3"
PYTHON_VERSIONS = ">=3.11,<3.14"  # Those for which antspyx has wheels.
# Names an interpreter that has antspyx. A run sets it for its jobs, unless the user has.
PYTHON_VARIABLE = "P2P_ANTS_PYTHON"


def prepare_ants_python(parent_directory: Path | None = None) -> Path:
    """Return an interpreter that has antspyx, and export it to child processes.

    Unless `PYTHON_VARIABLE` is set, the environment is created on first use under
    `parent_directory`, which is the user's cache by default.
    """
    if not os.environ.get(PYTHON_VARIABLE):
        parent_directory = parent_directory or user_cache_path("parcel2progression")
        directory = parent_directory / f"antspyx-{ANTSPYX_VERSION}"
        os.environ[PYTHON_VARIABLE] = str(_ensure_environment(directory))
    return Path(os.environ[PYTHON_VARIABLE])


def run_ants_code(code: str, *arguments: str | Path) -> str:
    """Run Python `code` in the environment, with `ants` and `sys` imported. Return its stdout."""
    python = prepare_ants_python()
    try:
        process = _run_code(python, code, *arguments)
    except OSError as error:
        raise StudyError(f"Cannot run {PYTHON_VARIABLE}={python}: {error.strerror}.") from None
    # The exit status does not distinguish a bad scan from a lack of memory, so the job fails.
    if process.returncode:
        raise RuntimeError(
            f"antspyx ({python}) exited with status {process.returncode}:\n{process.stderr}"
        )
    return process.stdout


def _run_code(python: Path, code: str, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    # -I ignores PYTHONPATH, which can hold packages that were built for another Python.
    command = [python, "-I", "-c", f"import sys, ants\n{code}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, errors="replace")


def _ensure_environment(directory: Path) -> Path:
    """Create the environment unless it works. An interrupted or moved one is created again."""
    python = directory / "bin" / "python"
    directory.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{directory}.lock"):
        if python.exists() and _run_code(python, "").returncode == 0:
            return python
        progress.warning("Installing antspyx %s in %s", ANTSPYX_VERSION, directory)
        _run_uv(directory, "venv", "--clear", "--force", "--python", PYTHON_VERSIONS, directory)
        requirement = f"antspyx=={ANTSPYX_VERSION}"
        _run_uv(directory, "pip", "install", "--no-build", "--python", python, requirement)
    return python


def _run_uv(directory: Path, *arguments: str | Path) -> None:
    # A downloaded Python goes beside the environment, as compute nodes may lack the home directory.
    variables = os.environ | {"UV_PYTHON_INSTALL_DIR": str(directory.parent / "python")}
    command = [find_uv_bin(), "--quiet", "--directory", directory.anchor, *arguments]
    process = subprocess.run(command, env=variables, capture_output=True, text=True)
    if process.returncode:
        raise StudyError(
            f"`registration: ants` could not install antspyx {ANTSPYX_VERSION} in {directory}:\n"
            f"{process.stderr}It needs PyPI, and downloads Python {PYTHON_VERSIONS} if there is "
            f"none. Without a network, set {PYTHON_VARIABLE} to an interpreter that has antspyx."
        )
