"""A scan of weight k must count as k copies of that scan, in every statistic."""

import numpy as np
import pandas as pd
import pytest

from p2p_models.analysis.calibration import calibration_tables
from p2p_models.analysis.metrics import score
from p2p_models.analysis.platt import fit_platt
from p2p_models.analysis.roc import mean_roc
from p2p_models.analysis.subgroups import odds_gaps
from p2p_models.training.selection import auc, decide
from tests.analysis.planted import planted


@pytest.fixture(params=["home", "away"])
def tables(request):
    """Weighted predictions, and the same with each row repeated in place of its weight."""
    rows = planted(dataset=request.param)
    rows["weight"] = 1 + (rows["n_visits"] + rows["subject"].str[-1].astype(int)) % 3
    repeated = rows.loc[rows.index.repeat(rows["weight"])].drop(columns="weight")
    repeated["session"] += repeated.groupby(level=0).cumcount().astype(str)
    return rows, repeated.reset_index(drop=True)


def compute_brier(rows):
    parameters = rows[["model", "fold"]].drop_duplicates()
    parameters = parameters.assign(slope=2.0, intercept=0.5, calibrated=True)
    return calibration_tables(rows, parameters, 0)["brier"]


def compute_gaps(rows):
    group = rows["subject"].str[-1].astype(int) // 5
    rows = rows.assign(sex=group, manufacturer=None, field_strength=None, age_bin=None)
    return odds_gaps(rows, 0)


@pytest.mark.parametrize(
    "compute", [lambda rows: score(rows, "home", 0), mean_roc, compute_brier, compute_gaps]
)
def test_tables_count_a_weight_as_repeats(tables, compute):
    pd.testing.assert_frame_equal(*map(compute, tables))


def test_choices_on_validation_subjects_count_a_weight_as_repeats(tables):
    results = []
    for rows in tables:
        labels, probabilities = rows["label"].to_numpy(), rows["probability"].to_numpy()
        weights = rows["weight"].to_numpy() if "weight" in rows else None
        threshold = decide(rows, probabilities, True)["threshold"]
        line = fit_platt(labels, probabilities, [30, 30], weights)
        results.append([auc(labels, probabilities, weights), threshold, *line])
    np.testing.assert_allclose(*results)
