"""Predicting with a bundle: embed each scan, and then predict from a person's history."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
import pandas as pd

from p2p_models.analysis.platt import calibrate, shift_log_odds
from p2p_models.analysis.prognosis import Prognosis
from p2p_models.derivatives import ScanFiles
from p2p_models.files import read_json, read_tsv
from p2p_models.imaging.records import Record
from p2p_models.parcels.measures import measure_scans
from p2p_models.parcels.parcellation import Parcellation
from p2p_models.prediction import bundle
from p2p_models.prediction.bundle import Bundle, Input
from p2p_models.prediction.controls import Controls, outside
from p2p_models.prediction.networks import Networks
from p2p_models.prediction.preprocess import preprocess_scan
from p2p_models.prediction.tables import Prediction, across_folds, parcel_table, survival_table


@dataclass(frozen=True)
class Embedding:
    """All that a prediction needs of one scan."""

    z: np.ndarray  # (folds, parcels, width), as each fold's encoder has its own space
    volumes: np.ndarray  # (parcels), in mL; NaN for a scan without a transform
    checksum: str  # of the source's voxels
    bundle: str  # the digest of the bundle that made it


class Predictor:
    """A bundle, loaded. Its networks run on the GPU if there is one."""

    def __init__(self, opened: Bundle) -> None:
        self.bundle, self.manifest, folder = opened, opened.manifest, opened.folder
        self.parcellation = Parcellation.load(folder / bundle.PARCELLATION)
        self.calibration = read_tsv(folder / bundle.CALIBRATION)
        self.metrics = read_tsv(folder / bundle.METRICS)
        has_controls = bundle.CONTROLS in self.manifest.files
        self.controls = Controls.load(folder / bundle.CONTROLS) if has_controls else None
        self._training_scans = set(read_json(folder / bundle.TRAINING_SCANS))
        self._networks = Networks(opened)
        cox_folds = range(self.manifest.folds if self.manifest.cox_model else 0)
        self._prognoses = [Prognosis.load(folder / bundle.cox_file(fold)) for fold in cox_folds]

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Raises `StudyError` for a bundle that is damaged, or that this release cannot use."""
        return cls(Bundle.open(folder))

    def embed(
        self,
        scan: str | Path,
        *,
        input: Input | None = None,
        resources: str | Path = "resources",
        matrix: str | None = None,
        axes: str | None = None,
    ) -> Embedding:
        """Preprocess an image file or a DICOM folder as in training, and embed it.

        The options are those of a study file. Raises `ScanError` if the scan fails QC.
        """
        with TemporaryDirectory() as folder:
            files = ScanFiles(Path(folder), "new", "new")
            kind, settings = self.bundle.input(input), self.manifest.preprocessing
            preprocess_scan(Path(scan), files, kind, settings, Path(resources), matrix, axes)
            return self.embed_preprocessed(files)

    def embed_preprocessed(self, files: ScanFiles) -> Embedding:
        """Embed a scan that was preprocessed with this bundle's settings, and passed QC."""
        volumes = measure_scans([files], self.parcellation, threads=1).volumes
        return Embedding(
            z=self._networks.embed(files),
            volumes=volumes[self.parcellation.names].to_numpy(float)[0],
            checksum=Record.load(files.record).checksum or "",
            bundle=self.bundle.digest,
        )

    def was_trained_on(self, checksum: str) -> bool:
        return bundle.scan_hash(checksum) in self._training_scans

    def predict(
        self,
        history: Sequence[Embedding],
        ages: Sequence[float],
        months: Sequence[float] | None = None,
    ) -> Prediction:
        """Predict at each visit of one person. The scans are in order of time, and `ages` in years.

        `months` is each scan's time since the first, where dates tell it better than ages do.
        """
        years = np.asarray(ages, float)
        if not len(history) or years.shape != (len(history),) or not np.isfinite(years).all():
            raise ValueError("A history needs at least one scan, and an age for each.")
        times = 12 * (years - years[0]) if months is None else np.asarray(months, float)
        if times.shape != years.shape or not np.isfinite(times).all():
            raise ValueError("`months` needs a time for each scan.")
        if (np.diff(times) < 0).any():
            raise ValueError("The scans of a history must be in order of time.")
        if {scan.bundle for scan in history} != {self.bundle.digest}:
            raise ValueError("A scan of this history was embedded with another bundle.")

        z = np.stack([scan.z for scan in history], axis=1)
        folds, summaries = self._predict_folds(z, years)
        visits = pd.DataFrame(
            {
                "visit": np.arange(1, len(history) + 1),
                "age": years,
                "trained_on": [self.was_trained_on(scan.checksum) for scan in history],
                "outside_ages": outside(years, self.manifest.ages),
            }
        )
        probabilities = visits.merge(across_folds(folds), on="visit")
        saliency = self._networks.saliency(self.manifest.main_model, z, years)
        volumes = np.stack([scan.volumes for scan in history])
        return Prediction(
            probabilities,
            folds,
            parcel_table(self.parcellation.names, saliency, volumes, years, self.controls),
            survival_table(self._prognoses, summaries, times[-1]),
        )

    def _predict_folds(
        self, z: np.ndarray, ages: np.ndarray
    ) -> tuple[pd.DataFrame, list[np.ndarray]]:
        """Also each fold's summary of the whole history, if there are Cox models to read it."""
        lines = self.calibration.set_index(["model", "fold"])
        tables, summaries = [], []
        for (model, fold), threshold in self._networks.thresholds.items():
            raw, summary = self._networks.predict(model, fold, z, ages)
            if model == self.manifest.cox_model:
                summaries.append(summary)
            line = lines.loc[model, fold]
            prior_shift = line.get("prior_shift", 0)  # A bundle of release 0.1 has none.
            columns = {
                "visit": np.arange(1, len(ages) + 1),
                "model": model,
                "fold": fold,
                "probability": calibrate(raw, line["slope"], line["intercept"]),
                "uncalibrated": shift_log_odds(raw, prior_shift),
                "threshold": float(shift_log_odds(threshold, prior_shift)),
            }
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables, ignore_index=True), summaries
