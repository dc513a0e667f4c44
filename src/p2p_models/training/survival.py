"""Running the survival analysis on every model and fold of an experiment."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from p2p_models.analysis.landmarks import at_risk, landmark_people
from p2p_models.analysis.survival import fit_fold, survival_tables
from p2p_models.files import read_tsv, write_tables
from p2p_models.training.rows import passed
from p2p_models.training.summaries import summarise


def run_survival(job: Mapping[str, Any], files: Mapping[str, Any], output_directory: Path) -> None:
    """Write the Cox models and the tables, from the plan's `job` and `files`."""
    measures = read_tsv(files["volumes"]), read_tsv(files["intensities"])
    scans = passed(job["scans"], files["qc"])
    subjects = landmark_people(scans, job["times"])
    risk_sets = at_risk(subjects)
    risks = {}
    for fit in job["fits"]:
        model, fold = fit["model"], fit["fold"]
        summaries = summarise(model, fit["folder"], scans, risk_sets, fit["cache"], *measures)
        prognosis, risks[model, fold] = fit_fold(
            risk_sets, summaries, fit["tested"], fit["trained_on"]
        )
        prognosis.save(output_directory / "cox" / model / f"fold-{fold}.json")
    test_risks = pd.concat(risks, names=["model", "fold", None]).droplevel(-1).reset_index()
    write_tables(survival_tables(subjects, test_risks, job["seed"]), output_directory)
