"""The `table` format: a row per scan, or per clinical visit without a scan."""

import os
from pathlib import Path

import pandas as pd

from p2p_models.cohorts.cohort import Download, with_columns
from p2p_models.cohorts.folders import sidecar_of
from p2p_models.cohorts.identity import shared_images
from p2p_models.cohorts.readers.checks import (
    bids_labels,
    check_ages,
    find_id_variants,
    refuse_differences,
)
from p2p_models.cohorts.sessions import sessions_of
from p2p_models.cohorts.tables.table import Table
from p2p_models.cohorts.timeline import YEAR, discard_anonymized_dates, set_clock
from p2p_models.cohorts.vocabulary import diagnosis_name, each, sex_name, translated
from p2p_models.config.formats import TableDataset

REQUIRED = ["subject", "path", "age"]
OPTIONAL = ["diagnosis", "session", "date", "sex", "site", "manufacturer", "field_strength"]
TYPES = dict.fromkeys([*REQUIRED, *OPTIONAL], object) | {
    "age": float,
    "age_capped": float,
    "date": "datetime64[ns]",
    "field_strength": float,
}


def read(settings: TableDataset) -> Download:
    with Table([settings.table], REQUIRED, OPTIONAL, blanks=["unknown", "missing"]) as table:
        table.refuse(table.text("subject").isna(), "subject", "names nobody")
        subject = bids_labels(table, "subject", "sub")
        rows = pd.DataFrame(
            {
                "subject": subject,
                "session": bids_labels(table, "session", "ses", within=subject),
                "path": _paths(table, settings.table.parent),
                "age": table.ages("age", reject_zero=True),
                "age_capped": table.find_capped_ages("age"),
                "date": table.dates("date", settings.date_order),
                "field_strength": table.tesla("field_strength"),
                **{name: table.text(name) for name in ("diagnosis", "sex", "site", "manufacturer")},
            }
        )
        for labels, scope in ((subject, ""), (rows.session, subject)):
            ids = pd.DataFrame({"label": labels, "origin": table.origins, "scope": scope})
            table.problems += find_id_variants(ids)
        rows = rows.assign(date=discard_anonymized_dates(rows), source=rows.path)
        unknown_sex = rows.sex.notna() & each(rows.sex, sex_name).isna()
        table.refuse(unknown_sex, "sex", "is not M, F or O (or male, female or other)")
        _check_visits(table, rows, settings)
        download = from_rows(rows, table.origins)
        table.problems += shared_images(download.images.dropna(subset=["subject"]), settings.drop)
    download.images["headers"] = each(download.images.source, _header_file)
    return download


def from_rows(rows: pd.DataFrame, origins: pd.Series | None = None) -> Download:
    """Split typed rows into images, visits and people."""
    rows = with_columns(rows, TYPES)
    rows = rows.assign(source=each(rows.path, str), origin=origins)
    session = sessions_of(rows)
    rows = rows.assign(session=session, visit=session)
    people = rows[["subject", "date", "sex"]]
    return Download(
        images=rows.dropna(subset=["source"]), visits=rows, people=people, is_user_written=True
    )


def _paths(table: Table, folder: Path) -> pd.Series:
    def absolute(text: str) -> str:
        path = os.path.join(folder, os.path.expanduser(text))
        if not os.path.lexists(path):
            path = path.replace("\\", "/")  # typed on Windows
        if "/../" in path:
            # ".." may follow a link, so the directory is resolved. The image is not: its target
            # in a content store has no file extension and no sidecar.
            directory, name = os.path.split(path.rstrip("/"))
            path = os.path.join(os.path.realpath(directory), name)
        return os.path.normpath(path)

    paths = each(table.text("path", verbatim=True), absolute)
    missing = each(paths, os.path.lexists).eq(False)  # `read_cohort` counts broken links.
    cause = f"does not exist (relative paths start at {folder})"
    table.refuse(missing, "path", cause)
    return paths


def _header_file(source: str) -> str | None:
    """An image's sidecar, or a file of a DICOM folder."""
    if not os.path.isdir(source):
        return source if source.lower().endswith(".dcm") else sidecar_of(source)
    for folder, subfolders, names in os.walk(source):
        subfolders.sort()
        if files := [name for name in names if not name.startswith((".", "DICOMDIR"))]:
            return f"{folder}/{min(files, key=lambda name: (not name.endswith('.dcm'), name))}"
    return None


def _check_visits(table: Table, rows: pd.DataFrame, settings: TableDataset) -> None:
    """Every row has a place in time, and the rows of one visit agree."""
    sessions = sessions_of(rows)
    clock = set_clock(rows.assign(visit=sessions), birth=pd.Series(dtype=float))
    needed = rows.subject.notna() & (rows.path.notna() | rows.diagnosis.notna())
    table.refuse(
        needed & table.text("age").isna() & clock.age.isna(),
        "age",
        "gives no age, and none follows from the dates of this person's other rows",
    )
    check_ages(table, rows)
    visit = [rows.subject, sessions]
    refuse_differences(
        table,
        "session",
        clock.years,
        visit,
        "is also the session of {other}, at another time",
        tolerance=max(settings.match_days, 1) / YEAR,
    )
    refuse_differences(
        table,
        "diagnosis",
        each(translated(rows.diagnosis, settings.diagnoses), diagnosis_name),
        visit,
        "differs from {other}, of the same visit. If they are two visits, give each its date",
    )
