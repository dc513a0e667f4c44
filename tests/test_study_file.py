import json
import subprocess
import sys

import pytest
import yaml

from p2p_models.errors import StudyError
from p2p_models.launch import snakemake_command
from p2p_models.study_file import read_study_file
from tests.workflow.running import ROOT


def build_alias_levels(level_count, width, template="[{}]"):
    lines = ["a0: &a0 {x: 1}"]
    for level in range(1, level_count + 1):
        aliases = ", ".join([f"*a{level - 1}"] * width)
        lines.append(f"a{level}: &a{level} {template.format(aliases)}")
    return "\n".join(lines)


INVALID_FILES = {
    "top-level key": ("seed: 1\ndatasets: {}\nseed: 2", "line 3: the key 'seed' .* line 1"),
    "nested key": ("datasets:\n  a: {}\n  'a': {}", "line 3: the key 'a' .* line 2"),
    "numeric key": ("diagnoses:\n  1: CN\n  '1': AD", "line 3: the key '1'"),
    "JSON key": ('{\n\t"seed": 1,\n\t"seed": 2\n}', "line 3: the key 'seed'"),
    "brackets": ("seed: 1\na: " + "[" * 2000 + "]" * 2000, "line 2: nesting is deeper"),
    "braces": ("a: " + "{a: " * 2000 + "}" * 2000, "line 1: nesting is deeper"),
    "wide aliases": (build_alias_levels(10, 10), "line 6: with aliases expanded"),
    "deep aliases": (build_alias_levels(10, 2), "line 10: aliases are nested"),
    "merges": (build_alias_levels(10, 10, "{{<<: [{}]}}"), "line 6: with aliases expanded"),
    "cycle": ("seed: 1\na: &a [*a]", r"line 2: the alias \*a contains itself"),
    "date": ("output: 2024-13-45", "not valid YAML"),
}


@pytest.mark.parametrize("name", INVALID_FILES)
def test_an_invalid_study_file_is_rejected_with_its_line(tmp_path, name):
    text, message = INVALID_FILES[name]
    (tmp_path / "study.yaml").write_text(text)
    with pytest.raises(StudyError, match=message):
        snakemake_command(tmp_path / "study.yaml", [])


@pytest.mark.parametrize("path", sorted(ROOT.glob("config/*.yaml")), ids=lambda path: path.name)
def test_shipped_study_files_parse_as_pyyaml_parses_them(path):
    assert read_study_file(path) == yaml.safe_load(path.read_text(encoding="utf-8"))


def test_a_key_may_override_a_merged_key_and_json_may_have_tabs(tmp_path):
    expected = {"a": {"x": 1, "y": 1}, "b": {"x": 2, "y": 1}}
    for text in ("a: &a {x: 1, y: 1}\nb: {<<: *a, x: 2}", json.dumps(expected, indent="\t")):
        (tmp_path / "study").write_text(text)
        assert read_study_file(tmp_path / "study") == expected


def test_plain_snakemake_rejects_a_duplicate_key(tmp_path):
    (tmp_path / "study.yaml").write_text("datasets: {a: {format: simulated}}\nseed: 1\nseed: 2")
    arguments = ["--snakefile", ROOT / "Snakefile", "--configfile", "study.yaml", "--dry-run"]
    command = [sys.executable, "-m", "snakemake", *arguments]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert "line 3: the key 'seed'" in result.stderr
