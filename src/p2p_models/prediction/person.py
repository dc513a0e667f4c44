"""One person of a table of scans: their visits, and what the bundle makes of them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from p2p_models.cohorts.vocabulary import MCI
from p2p_models.derivatives import SCAN, ScanFiles
from p2p_models.prediction.controls import outside
from p2p_models.prediction.embeddings import cached_embedding
from p2p_models.prediction.output import TABLES
from p2p_models.prediction.predictor import Predictor
from p2p_models.prediction.preprocess import scan_files
from p2p_models.prediction.tables import Prediction


@dataclass(frozen=True)
class Person:
    """`scans` are in order of time. Those that pass QC are the history, and have a `visit`."""

    subject: str
    scans: pd.DataFrame
    prediction: Prediction | None  # None if no scan passes.
    past_mci: bool  # The bundle is for people with MCI, and the latest diagnosis is another.
    work: Path

    @classmethod
    def predict(cls, predictor: Predictor, scans: pd.DataFrame, work: Path) -> Self:
        """From the person's rows of `preprocess.read_scans`."""
        manifest, subject = predictor.manifest, scans["subject"].iloc[0]
        passes = scans["status"] == "pass"
        scans = scans.assign(
            visit=passes.cumsum().where(passes).astype("Int64"),
            months=12 * (scans["years"] - scans["years"][scans["status"] != "excluded"].min()),
            trained_on=scans["checksum"].map(lambda c: pd.notna(c) and predictor.was_trained_on(c)),
            outside_ages=outside(scans["age"], manifest.ages),
            other_diagnosis=manifest.conversion & (scans["diagnosis"].fillna(MCI) != MCI),
        )
        prediction = None
        if passes.any():
            history = [
                cached_embedding(predictor, scan_files(work, subject, session), work / "embeddings")
                for session in scans["session"][passes]
            ]
            months = scans["months"][passes].ffill().fillna(0)  # A capped age gives no time.
            prediction = predictor.predict(history, scans["age"][passes], months)
        diagnosed = scans.dropna(subset="diagnosis")
        past_mci = bool(diagnosed["other_diagnosis"].tail(1).any())
        return cls(
            subject,
            scans.assign(notes=_notes(scans, manifest.simulated)),
            prediction,
            past_mci,
            work,
        )

    @property
    def history(self) -> pd.DataFrame:
        return self.scans[self.scans["status"] == "pass"]

    def files(self, session: str) -> ScanFiles:
        return scan_files(self.work, self.subject, session)

    def tables(self, models: tuple[str, ...]) -> dict[str, pd.DataFrame]:
        """The person's rows of each of `TABLES`. A table that has none for them is left out."""
        rows = self.scans.merge(pd.DataFrame({"model": models}), how="cross")
        tables = {}
        if (prediction := self.prediction) is not None:
            found = prediction.probabilities.drop(columns=["age", "trained_on", "outside_ages"])
            rows = rows.merge(found, "left", ["visit", "model"])
            keys = self.history[["subject", "session", "visit"]]
            tables["fold_predictions"] = keys.merge(prediction.folds, on="visit")
            tables["parcels"] = keys.merge(prediction.parcels, on="visit")
            if len(prediction.survival) and not self.past_mci:
                tables["survival"] = keys.tail(1).merge(prediction.survival, how="cross")
        votes = pd.Series(rows.get("folds_positive"), rows.index, "Int64")
        tables["predictions"] = rows.assign(n_visits=rows["visit"], folds_positive=votes)
        return {
            name: table.reindex(columns=[*SCAN, *TABLES[name]]) for name, table in tables.items()
        }


def _notes(scans: pd.DataFrame, simulated: bool) -> list[str]:
    """The flags in words, since a table travels without its pages."""
    remarks = pd.DataFrame(
        {
            "the bundle was trained on this scan": scans["trained_on"],
            "the bundle was trained on another scan of this person": ~scans["trained_on"]
            & scans["trained_on"].any(),
            "time unknown, so ordered by session name": scans["years"].isna(),
            "outside the training ages": scans["outside_ages"],
            "the same image is listed as another scan": scans["copy"],
            "the diagnosis is not MCI": scans["other_diagnosis"],
            "the bundle was trained on simulated data": simulated,
        }
    )
    return ["; ".join(remarks.columns[row]) for row in remarks.to_numpy(bool)]
