"""Whether a risk puts those who convert sooner first, when some follow-up is cut short.

`rows` has one row per held-out person: `fold subject risk months event`. Both statistics are a
share of pairs of people within a fold, so that all resamples are scored by one matrix product.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from p2p_models.analysis.bootstrap import ESTIMATE, MIN_PEOPLE, over_folds
from p2p_models.cohorts.censoring import estimate_retention
from p2p_models.cohorts.horizon import assign_horizon_labels, is_horizon_in_data

SCORE = [*ESTIMATE, "folds", "cases", "controls"]
# From a fold's rows: each pair's weight, (people who convert, people), 0 if it is unusable.
Pairing = Callable[[pd.DataFrame], np.ndarray]


def c_index(rows: pd.DataFrame, weights: pd.DataFrame) -> dict[str, float]:
    """Harrell's C: each person who converts, against all who are known to last longer."""
    return _score(rows, weights, _harrell_pairs)


def dynamic_auc(rows: pd.DataFrame, weights: pd.DataFrame, horizon: float) -> dict[str, float]:
    """Uno's cumulative/dynamic AUC: those who convert by `horizon`, against those who do not.

    `rows` may have `gap_months` and `remaining_months`, as `labels.conversion_times` defines them.
    Without them, conversion times are exact and the data have no end.
    """
    rows = rows[is_horizon_in_data(rows["months"] + rows.get("remaining_months", np.inf), horizon)]
    return _score(rows, weights, partial(_horizon_pairs, horizon=horizon))


def _harrell_pairs(rows: pd.DataFrame) -> np.ndarray:
    months, events = rows["months"].to_numpy(float), rows["event"].to_numpy(bool)
    converted = months[events, None]
    return ((months > converted) | ((months == converted) & ~events)).astype(float)


def _horizon_pairs(rows: pd.DataFrame, horizon: float) -> np.ndarray:
    months, events = rows["months"].to_numpy(float), rows["event"].to_numpy(bool)
    clear_months = months - np.asarray(rows.get("gap_months", 0))
    labels = assign_horizon_labels(clear_months, np.where(events, months, np.nan), horizon)
    # A case also stands for those like them who left before they could be seen to convert.
    case_weights = (labels == 1) / estimate_retention(months, events)
    return np.outer(case_weights[events], labels == 0)


def _score(rows: pd.DataFrame, weights: pd.DataFrame, pairing: Pairing) -> dict[str, float]:
    """The columns `SCORE`, over the folds that have a pair. No estimate with too few people."""
    by_fold, cases, controls = [], 0, 0
    for _, fold in rows.dropna(subset="risk").groupby("fold"):
        risk, events = fold["risk"].to_numpy(), fold["event"].to_numpy(bool)
        pairs = pairing(fold)
        if not pairs.any():
            continue
        wins = pairs * (np.sign(risk[events, None] - risk) + 1) / 2
        drawn = weights.loc[fold["subject"]].to_numpy(float)
        won, played = ((drawn[events] * (games @ drawn)).sum(axis=0) for games in (wins, pairs))
        with np.errstate(invalid="ignore"):
            by_fold.append(won / played)
        cases += int(pairs.any(axis=1).sum())
        controls += int(pairs.any(axis=0).sum())
    enough = min(cases, controls) >= MIN_PEOPLE
    score = over_folds(np.stack(by_fold)) if enough else dict.fromkeys(ESTIMATE, np.nan)
    return score | {"folds": len(by_fold), "cases": cases, "controls": controls}
