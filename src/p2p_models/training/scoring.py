"""Every model of every fold, applied to one dataset."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from p2p_models.analysis.metadata import with_metadata
from p2p_models.analysis.platt import shift_log_odds
from p2p_models.files import read_tsv
from p2p_models.training.predict import predict, read_prior_shift
from p2p_models.training.rows import check_no_copies, passed


def predict_folds(job: Mapping[str, Any], files: Mapping[str, Any]) -> pd.DataFrame:
    """Rows of predictions.tsv, from the plan's `predict` and `predict_files`."""
    check_no_copies(job["dataset"], files["qc"], job["trained_on"])
    volumes, intensities = read_tsv(files["volumes"]), read_tsv(files["intensities"])
    tables = {}
    for number, fold in enumerate(job["folds"]):
        rows = with_metadata(passed(fold["rows"], files["qc"]), job["metadata"])
        prior_shifts = read_prior_shifts(fold, files)
        for model, folder in fold["folders"].items():
            table = predict(model, folder, rows, fold["caches"].get(model), volumes, intensities)
            for column in ("probability", "threshold"):
                table[column] = shift_log_odds(table[column], prior_shifts[model])
            tables[model, job["dataset"], number] = table
    return pd.concat(tables, names=["model", "dataset", "fold", None]).droplevel(-1).reset_index()


def read_prior_shifts(fold: Mapping[str, Any], files: Mapping[str, Any]) -> dict[str, float]:
    """By model, for one of the `folds` of the plan's `predict`."""
    training = passed(fold["training_rows"], files["home_qc"])
    return {
        model: read_prior_shift(model, directory, training)
        for model, directory in fold["folders"].items()
    }
