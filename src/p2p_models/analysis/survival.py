"""Landmark analysis of the time to conversion (the paper's C.7.2)."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from p2p_models.analysis.bootstrap import person_weights
from p2p_models.analysis.concordance import SCORE, c_index, dynamic_auc
from p2p_models.analysis.landmarks import count_people, round_to_scheduled_visits
from p2p_models.analysis.prognosis import LANDMARKS, Prognosis
from p2p_models.analysis.risk_calibration import (
    HORIZONS,
    PROBABILITY_COLUMNS,
    compare_predicted_with_observed,
    estimate_calibration_slopes,
)
from p2p_models.analysis.risk_groups import compare_groups, risk_group
from p2p_models.analysis.shrinkage import fit_calibrated_cox


def fit_fold(
    at_risk: pd.DataFrame,
    summaries: np.ndarray,
    tested: Collection[str],
    trained_on: Collection[str] = (),
) -> tuple[Prognosis, pd.DataFrame]:
    """Calibrated Cox models of all but the `tested` subjects, and those subjects' rows with risks.

    `summaries` has a row for each of `at_risk`, from a network that was fitted to the subjects
    `trained_on`, if any. The risks are missing where no model was fitted.
    """
    held_out = at_risk["subject"].isin(tested).to_numpy()
    is_unseen = ~at_risk["subject"].isin(trained_on).to_numpy()
    months, events = round_to_scheduled_visits(at_risk), at_risk["event"].to_numpy(int)
    risk, components = np.full((2, len(at_risk)), np.nan)
    probabilities = np.full((len(at_risk), len(HORIZONS)), np.nan)
    models = {}
    for landmark in LANDMARKS:
        present = (at_risk["landmark"] == landmark).to_numpy()
        training = (
            values[present & ~held_out] for values in (summaries, months, events, is_unseen)
        )
        if cox := fit_calibrated_cox(*training):
            models[landmark] = cox
            risk[present], components[present] = cox.risk(summaries[present]), cox.components
            probabilities[present] = 1 - cox.survival(summaries[present, None], HORIZONS)
    columns = dict(zip(PROBABILITY_COLUMNS.values(), probabilities.T, strict=True))
    return Prognosis(models), at_risk.assign(risk=risk, components=components, **columns)[held_out]


def survival_tables(
    people: pd.DataFrame, risks: pd.DataFrame, seed: int
) -> dict[str, pd.DataFrame]:
    """The product's tables, from `landmark_people` and the risks of each `model` and `fold`."""
    risks = risks.assign(group=risk_group(risks))
    concordances, aucs = [], []
    for landmark, everyone in risks.groupby("landmark"):
        weights = person_weights(everyone.assign(label=everyone["event"]), seed)
        for model, rows in everyone.groupby("model"):
            names = {"model": model, "landmark": landmark}
            concordances.append(names | c_index(rows, weights))
            aucs += [names | {"horizon": h} | dynamic_auc(rows, weights, h) for h in HORIZONS]
    groups, curves = compare_groups(risks)
    return {
        "people": count_people(people),
        "risks": risks,
        "c_index": pd.DataFrame(concordances, columns=["model", "landmark", *SCORE]),
        "auc": pd.DataFrame(aucs, columns=["model", "landmark", "horizon", *SCORE]),
        "groups": groups,
        "curves": curves,
        "calibration": compare_predicted_with_observed(risks),
        "calibration_slope": estimate_calibration_slopes(risks),
    }
