"""Running the real workflow on a study in a test's own folder."""

import re
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import yaml

from p2p_models.files import read_tsv

ROOT = Path(__file__).parents[2]


@dataclass
class Run:
    code: int
    text: str

    @property
    def jobs(self):
        """How many jobs of each rule were started (or, in a dry run, would be)."""
        names = re.findall(r"^\s*(?:local)?rule (\w+):$", self.text, flags=re.MULTILINE)
        return Counter(name for name in names if name not in ("all", "preprocess", "cohort"))


@dataclass
class StudyFolder:
    """`settings` is the study file. Change it, and run again."""

    folder: Path
    settings: dict
    workflow: Path = ROOT
    python: str = sys.executable

    @property
    def output(self):
        return self.folder / self.settings.get("output", "results")

    def table(self, path):
        return read_tsv(self.output / path)

    def reinstall(self, folder):
        """Run from a new copy of the workflow and package, with new dates."""
        for part in ("src", "workflow", "profiles", "envs", "resources"):
            shutil.copytree(ROOT / part, folder / part, copy_function=shutil.copyfile)
        shutil.copyfile(ROOT / "Snakefile", folder / "Snakefile")
        self.workflow = folder

    def edit(self, module, line):
        """Add a line to a module of that copy."""
        assert self.workflow != ROOT
        with (self.workflow / "src/p2p_models" / module).open("a") as file:
            print(line, file=file)

    def command(self, *arguments, cores=2):
        (self.folder / "study.yaml").write_text(yaml.safe_dump(self.settings, sort_keys=False))
        snakemake = [self.python, "-m", "snakemake", "--snakefile", self.workflow / "Snakefile"]
        return [*snakemake, "--configfile", "study.yaml", "--cores", str(cores), *arguments]

    def run(self, *arguments, check=True, cores=2, env=None):
        done = subprocess.run(
            self.command(*arguments, cores=cores),
            cwd=self.folder,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert not check or done.returncode == 0, done.stdout[-6000:]
        return Run(done.returncode, done.stdout)
