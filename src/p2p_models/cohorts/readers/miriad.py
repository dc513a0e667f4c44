"""MIRIAD. A file's name gives the person, diagnosis, sex and visit; a session table, the age."""

import re
from pathlib import Path

import pandas as pd

from p2p_models.cohorts.cohort import UNKNOWN_NAME, Download
from p2p_models.cohorts.folders import TableFolder, absent, files_ending
from p2p_models.cohorts.tables.table import Table
from p2p_models.cohorts.vocabulary import each
from p2p_models.config.formats import MiriadDataset

NAME = (
    r"(?i)/miriad_(?P<subject>\d+)_(?P<diagnosis>[a-z]+)_(?P<sex>[MF])_(?P<number>\d+)"
    r"_MR_(?P<rank>\d+)\.[^/]+$"
)
COLUMNS = ["MR ID|Label", "Age"]
SESSION_ID = r"MIRIAD_(\d+)_(\d+)_MR_\d+"


def read(settings: MiriadDataset) -> Download:
    tables = TableFolder(settings)
    paths = tables.one(None, COLUMNS, _is_session_table)  # Its name is the user's.
    tables.expect(paths, "session table with the columns 'MR ID' (or 'Label') and 'Age'")
    with Table(paths, COLUMNS) as table:
        ids = table.parts("MR ID", SESSION_ID, "miriad_901_1_MR_2")
        listed = _keys(ids[0], ids[1])
        rows = {"age": table.ages("Age"), "age_capped": table.find_capped_ages("Age")}
        sessions = pd.DataFrame(rows).assign(key=listed, origin=table.origins)
    sessions = sessions.dropna().sort_values(["age_capped", "age"]).groupby("key").first()

    sources = files_ending(settings.root)
    images = sources.str.extract(NAME)
    session, found = each(images.number, _session), _keys(images.subject, images.number)
    images = images.assign(
        source=sources,
        session=session,
        visit=session,
        **sessions.reindex(found).set_axis(images.index),
        reason=images.subject.isna().map({True: UNKNOWN_NAME}),
        manufacturer="GE",
        field_strength=1.5,
    )
    return Download(
        images,
        visits=images,
        people=images,
        notes=absent("Visits in the session table", listed, found),
        missing=tables.missing,
    )


def _is_session_table(path: Path) -> bool:
    """The clinical export has the same columns, with labels such as miriad_901_1_MMSE."""
    labels = Table([path], COLUMNS).text("MR ID").dropna()
    return any(re.fullmatch(SESSION_ID, label.upper()) for label in labels)


def _session(number: str) -> str:
    return f"{int(number):02}"  # Files pad the visit's number, and the table does not.


def _keys(subject: pd.Series, number: pd.Series) -> pd.Series:
    return subject.astype(object) + "_" + each(number, _session)
