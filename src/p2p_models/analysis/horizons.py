"""How early conversion shows, and how much a longer history helps (the paper's C.7.1)."""

import pandas as pd

from p2p_models.analysis.bootstrap import person_weights
from p2p_models.analysis.concordance import SCORE, dynamic_auc
from p2p_models.derivatives import SCAN

HORIZONS = (6, 12, 18, 24, 36)  # Months after the scan.
HISTORY_STEP, LONGEST_HISTORY = 6, 48  # Months.


def horizon_tables(
    predictions: pd.DataFrame, scans: pd.DataFrame, times: pd.DataFrame, seed: int
) -> dict[str, pd.DataFrame]:
    """The AUC of each model's probability for conversion within each horizon, by history.

    `predictions` is of every held-out scan, whether or not its outcome is known. `scans` has
    `subject session months`, and `times` has `subject months event` on the same clock.
    """
    risks = predictions[["model", "fold", "subject", "session", "probability"]].merge(
        _histories(scans, times), on=SCAN
    )
    risks = risks.rename(columns={"probability": "risk"})
    aucs = []
    for history, everyone in risks.groupby("history"):
        weights = person_weights(everyone.assign(label=everyone["event"]), seed)
        for model, rows in everyone.groupby("model"):
            names = {"model": model, "history": history}
            aucs += [names | {"horizon": h} | dynamic_auc(rows, weights, h) for h in HORIZONS]
    columns = ["model", "history", "horizon", *SCORE]
    return {"risks": risks, "auc": pd.DataFrame(aucs, columns=columns)}


def _histories(scans: pd.DataFrame, times: pd.DataFrame) -> pd.DataFrame:
    """Each person's scan nearest to each length of history, and the `months` that follow it."""
    rows = scans.merge(times, on="subject", suffixes=("_scan", ""), validate="many_to_one")
    length = rows["months_scan"] - rows.groupby("subject")["months_scan"].transform("min")
    history = HISTORY_STEP * (length / HISTORY_STEP).round().astype(int)
    rows = rows.assign(
        history=history,
        off=(length - history).abs(),
        months=(rows["months"] - rows["months_scan"]).round(3),
    )
    nearest = rows.sort_values("off", kind="stable").drop_duplicates(["subject", "history"])
    followed = nearest[(nearest["months"] > 0) & (nearest["history"] <= LONGEST_HISTORY)]
    return followed[["subject", "session", "history", *times.columns.drop("subject")]]
