import os

import pytest

from p2p_models.errors import StudyError
from p2p_models.imaging.registration import ants_environment
from p2p_models.imaging.registration.ants_environment import (
    ANTSPYX_VERSION,
    PYTHON_VARIABLE,
    prepare_ants_python,
    run_ants_code,
)


def test_an_interrupted_installation_is_repaired_and_then_reused_offline(tmp_path, monkeypatch):
    (tmp_path / f"antspyx-{ANTSPYX_VERSION}/bin").mkdir(parents=True)
    monkeypatch.setenv(PYTHON_VARIABLE, "")
    python = prepare_ants_python(tmp_path)
    assert python.is_relative_to(tmp_path)
    assert os.environ[PYTHON_VARIABLE] == str(python)
    assert (
        run_ants_code("print(ants.__version__, sys.argv[1])", "a b") == f"{ANTSPYX_VERSION} a b\n"
    )

    monkeypatch.setenv(PYTHON_VARIABLE, "")
    monkeypatch.setattr(ants_environment, "find_uv_bin", lambda: "false")
    assert prepare_ants_python(tmp_path) == python


def test_a_failed_installation_names_the_offline_alternative(tmp_path, monkeypatch):
    monkeypatch.setenv(PYTHON_VARIABLE, "")
    monkeypatch.setattr(ants_environment, "find_uv_bin", lambda: "false")
    with pytest.raises(StudyError, match=f"set {PYTHON_VARIABLE} to an interpreter"):
        prepare_ants_python(tmp_path)


def test_a_missing_interpreter_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv(PYTHON_VARIABLE, str(tmp_path / "python"))
    with pytest.raises(StudyError, match=f"Cannot run {PYTHON_VARIABLE}="):
        run_ants_code("")
