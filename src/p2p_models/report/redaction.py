"""Removing calendar dates from the report, where they would identify subjects.

Stored session labels keep their dates, because they name the derivatives.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass, replace
from typing import Any

import pandas as pd

from p2p_models.cohorts.tables.dates import MONTHS
from p2p_models.derivatives import SCAN, scan_name
from p2p_models.report.blocks import Block
from p2p_models.report.content import StudyResults

MONTH = rf"(?:{'|'.join(MONTHS)})[a-z]*"
# A label has lost its separators, so 3/4/11 is 3411. OASIS-3's d0123 is a day count.
DATED_SESSION = re.compile(rf"(?i)^(?!d(?:minus)?\d{{4,5}}$).*(?:\d{{4}}|\d{MONTH}|{MONTH}\d)")
DATE = re.compile(
    r"(?i)(?<!\d)(?:\d{4}([-/._])\d\d?\1\d\d?|\d\d?([-/._])\d\d?\2(?:\d{4}|\d\d)"
    r"|(?<!\d\.)(?:19|20)\d\d[01]\d[0-3]\d\d*"
    rf"|\d\d?[- ]?{MONTH}[- ]?\d{{2,4}}|\b{MONTH} \d\d?,? \d{{4}})(?!\d)"
)
SCAN_NAME = re.compile(r"sub-([A-Za-z0-9+]+)_ses-([A-Za-z0-9+]+)")


def redact_study(study: StudyResults) -> StudyResults:
    """Replace the dates in free text, such as reasons and paths, before any figure draws it."""

    def redact_table(table: pd.DataFrame) -> pd.DataFrame:
        text = table.drop(columns=SCAN).select_dtypes(exclude=["number", "bool"])
        return table.assign(
            **{name: text[name].replace(DATE, "[date]", regex=True) for name in text}
        )

    datasets = [
        replace(dataset, scans=redact_table(dataset.scans), qc=redact_table(dataset.qc))
        for dataset in study.datasets
    ]
    return replace(study, datasets=datasets)


class SessionRedactor:
    """Shows a session whose label may be a date as `#2`: its subject's second in scans.tsv."""

    def __init__(self, study: StudyResults) -> None:
        self._indices: dict[tuple[str, str], int] = {}
        for dataset in reversed(study.datasets):
            sessions = dataset.scans[SCAN].dropna().drop_duplicates()
            keys = sessions.itertuples(index=False, name=None)
            self._indices.update(zip(keys, sessions.groupby("subject").cumcount() + 1, strict=True))

    def redact_blocks(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Lazy, because sections draw their figures under the page's style."""
        return map(self._redact_value, blocks)

    def _redact_value(self, value: Any) -> Any:
        if isinstance(value, str):
            return SCAN_NAME.sub(lambda m: scan_name(m[1], self._get_alias(m[1], m[2])), value)
        if isinstance(value, list):
            return [self._redact_value(item) for item in value]
        if isinstance(value, pd.DataFrame):
            return self._redact_table(value)
        if is_dataclass(value) and not isinstance(value, type):
            names = [field.name for field in fields(value)]
            return replace(value, **{n: self._redact_value(getattr(value, n)) for n in names})
        return value

    def _redact_table(self, table: pd.DataFrame) -> pd.DataFrame:
        table = table.copy()
        for name in table.select_dtypes(include=["object", "string"]):
            table[name] = table[name].map(self._redact_value)
        if "session" in table:
            subjects = table.get("subject", [""] * len(table))
            table["session"] = list(map(self._get_alias, subjects, table["session"]))
        return table

    def _get_alias(self, subject: str, session: str) -> str:
        if pd.isna(session) or not DATED_SESSION.match(str(session)):
            return session
        return f"#{self._indices.get((subject, session), '')}"
