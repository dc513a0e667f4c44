"""From a dataset's settings to its cohort."""

import os
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from p2p_models.cohorts.assemble import assemble
from p2p_models.cohorts.candidates import rank_candidates
from p2p_models.cohorts.cohort import Cohort, Download
from p2p_models.cohorts.identity import shared_images
from p2p_models.cohorts.readers import adni, aibl, bids, miriad, nifd, oasis2, oasis3, table
from p2p_models.cohorts.scanners import add_scanner_facts
from p2p_models.config.formats import DownloadedDataset, TableDataset
from p2p_models.derivatives import SCAN
from p2p_models.errors import StudyError, abridged, stop_on

MISSING_FILE = "the file is missing, or is a link that leads nowhere"
READERS: dict[str, Callable[[Any], Download]] = {
    "table": table.read,
    "bids": bids.read,
    "adni": adni.read,
    "aibl": aibl.read,
    "miriad": miriad.read,
    "nifd": nifd.read,
    "oasis2": oasis2.read,
    "oasis3": oasis3.read,
}


def read_cohort(settings: DownloadedDataset, cache: Path) -> Cohort:
    """Read tables, folder listings and at most headers. `cache` is a folder for the last."""
    download = READERS[settings.format](settings)
    images = download.images
    gone = images.source[images.reason.isna()].map(_is_missing).eq(True)
    images.loc[gone.index[gone], "reason"] = MISSING_FILE
    images = rank_candidates(add_scanner_facts(images, cache), settings.input)
    if images.reason.notna().all():
        place = settings.table if isinstance(settings, TableDataset) else settings.root
        reasons = images.groupby("reason").source.agg(["size", "min"]).itertuples()
        raise StudyError(
            f"{place}: found no T1 image to use here in the `{settings.format}` format."
            + "".join(f"\n  {n} left out, such as {path}: {why}." for why, n, path in reasons)
        )
    stop_on(shared_images(images, settings.drop))
    download.images = images
    cohort = assemble(download, settings.diagnoses, settings.match_days)
    _validate_missing_scans(cohort, settings.max_missing)
    return cohort


def _is_missing(source: str) -> bool:
    """Whether `source`, its .hdr file, or the first entry of a DICOM directory is a broken link."""
    paths = [source.removesuffix(".img") + ".hdr"] if source.endswith(".img") else []
    with suppress(OSError), os.scandir(source) as entries:
        paths = [entry.path for entry in islice(entries, 1)]
    return not os.path.exists(source) or any(
        os.path.islink(path) and not os.path.exists(path) for path in paths
    )


def _validate_missing_scans(cohort: Cohort, max_missing: int) -> None:
    """Raise `StudyError` if over `max_missing` sessions have no scan because of a missing file."""
    missing = cohort.scans[cohort.scans.reason == MISSING_FILE].drop_duplicates(SCAN)
    sources = missing.source[~missing.set_index(SCAN).index.isin(cohort.used.set_index(SCAN).index)]
    if len(sources) > max_missing:
        summary = (
            f"{len(sources)} of {len(sources) + len(cohort.used)} scans cannot be used: "
            f"{MISSING_FILE}. Mount or fetch the files. To run without these scans, set the "
            f"dataset's `max_missing` to {len(sources)}."
        )
        stop_on([summary, *abridged(sources.tolist())])


def cohort_from_rows(rows: pd.DataFrame) -> Cohort:
    """The cohort of typed rows in the `table` format, whose files need not exist yet."""
    match_days = TableDataset.model_fields["match_days"].default
    return assemble(table.from_rows(rows), {}, match_days)
