"""Finding one image that is listed as two scans."""

import os
from pathlib import Path

import pandas as pd

from p2p_models.cohorts.folders import walk
from p2p_models.cohorts.scanners import read_metadata
from p2p_models.cohorts.vocabulary import each
from p2p_models.derivatives import scan_name
from p2p_models.errors import abridged
from p2p_models.t1.dicom_header import get_examination_date


def _file_identity(path: str) -> str:
    """The same for every name of a file or folder, through symbolic and hard links."""
    try:
        status = os.stat(path)
    except OSError:
        return path
    return f"{status.st_dev}:{status.st_ino}" if status.st_ino else os.path.realpath(path)


def _are_separate_examinations(rows: list[dict]) -> bool:
    """Whether one subject's rows name, by their dates, different examinations in a directory."""
    source = rows[0]["source"]
    dates = {f"{row['date']:%Y-%m-%d}" for row in rows if pd.notna(row["date"])}
    if len({row["subject"] for row in rows}) > 1 or len(dates) < len(rows):
        return False
    for directory, names in walk(Path(source)) if os.path.isdir(source) else ():
        for path in filter(os.path.exists, (f"{directory}/{name}" for name in names)):
            dates -= {get_examination_date(read_metadata(path))}
            if not dates:
                return True
    return False


def shared_images(images: pd.DataFrame, drop: tuple[str, ...]) -> list[str]:
    """A message for each image that is listed under two people, or at two visits of one person."""
    is_dropped = pd.Index(map(scan_name, images.subject, images.session)).isin(drop)
    images = images[images.reason.isna() & ~is_dropped].sort_values(["subject", "source"])
    images = images.assign(
        file=each(images.source, _file_identity), place=images.origin.astype(object)
    )
    distinct = images.drop_duplicates(["file", "image_id", "subject", "session"])
    shared = distinct[distinct.duplicated(["file", "image_id"], keep=False)]

    def listing(row: dict) -> str:
        place = f"{row['place']}: " if pd.notna(row["place"]) else ""
        return f"{place}{row['source']} (subject {row['subject']})"

    listings: dict[tuple, list[dict]] = {}
    for row in shared.to_dict("records"):
        listings.setdefault((row["file"], str(row["image_id"])), []).append(row)
    return abridged(
        [
            "One image is listed "
            + ("under two people" if rows[0]["subject"] != rows[-1]["subject"] else "at two visits")
            + f": {listing(rows[0])}, and {listing(rows[-1])}."
            for rows in listings.values()
            if not _are_separate_examinations(rows)
        ]
    )
