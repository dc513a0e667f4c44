"""The Snakemake command that runs the shipped workflow on a study file, from any folder."""

import os
import re
import sys
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from platformdirs import site_config_path, user_config_path

from p2p_models import shipped
from p2p_models.study_file import read_study_file

# Arguments that say how many jobs may run, and that `--cores all` would overrule.
SETS_JOBS = re.compile(r"--(jobs|profile|executor)\b|-[npkqfF]*[je]")


def snakemake_command(study: Path, arguments: Sequence[str]) -> list[str]:
    """It uses all cores, unless `arguments` or a profile say otherwise."""
    read_study_file(study)  # Before Snakemake's parser, which has no limits.
    told = "SNAKEMAKE_PROFILE" in os.environ or any(map(SETS_JOBS.match, arguments))
    return [
        # -P: a file in the working folder must not pass for a module.
        *(sys.executable, "-P", "-m", "snakemake"),
        *("--configfile", str(study.absolute())),
        *("--snakefile", str(shipped.SNAKEFILE)),
        *(() if told else ("--cores", "all")),  # Of two --cores, the user's later one counts.
        *_with_shipped_profile(arguments),
    ]


def _with_shipped_profile(arguments: Sequence[str]) -> list[str]:
    """`--profile slurm` means the user's own where Snakemake finds one, and otherwise ours."""
    places = Path(), user_config_path("snakemake"), site_config_path("snakemake")
    if any((place / "slurm").exists() for place in places):
        return list(arguments)
    resolved = list(arguments)
    for index, pair in enumerate(pairwise(["", *arguments])):
        if pair == ("--profile", "slurm") or pair[1] == "--profile=slurm":
            resolved[index] = pair[1].replace("slurm", str(shipped.SLURM_PROFILE))
            print(
                f"Using the profile {shipped.SLURM_PROFILE}. To fill in your account and "
                "partitions, copy that folder to ./slurm and edit the copy.",
                file=sys.stderr,
            )
    return resolved
