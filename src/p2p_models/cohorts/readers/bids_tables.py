"""participants.tsv, and the sessions and scans tables, with Clinica's names for their columns."""

import json
import re
from pathlib import Path

import pandas as pd

from p2p_models.cohorts.readers.checks import (
    bids_labels,
    check_ages,
    find_id_variants,
    refuse_differences,
)
from p2p_models.cohorts.tables.sheets import reject_broken_link
from p2p_models.cohorts.tables.table import Table
from p2p_models.cohorts.timeline import YEAR, discard_anonymized_dates, on_day
from p2p_models.cohorts.vocabulary import each, normalize_id, tidy
from p2p_models.config.formats import BidsDataset, DateOrder
from p2p_models.derivatives import SCAN
from p2p_models.errors import StudyError, stop_on

PLACE = r"^/sub-(?P<subject>[A-Za-z0-9+]+)/(?:ses-(?P<session>[A-Za-z0-9+]+)/)?"
ONLY_SESSION = "1"  # for a dataset without session folders
BLANKS = ["-4", "unknown", "missing"]
UNITS_IN_A_YEAR = {"year": 1, "month": 12, "week": YEAR / 7, "day": YEAR}
AGE_CAP = 89  # BIDS writes every higher age as this


def read_tables(
    settings: BidsDataset, files: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """A row per participant, per listed session, and per listed file.

    `files` has the `source`, `subject` and `session` of the dataset's files.
    """
    root, files = settings.root, files.dropna(subset="subject").set_index("source")
    column = settings.diagnosis_column or "diagnosis|pathology"
    diagnosis = column.split("|")[0]
    # Clinica leaves AIBL's dates as they come.
    from_aibl = files.subject.str.startswith("AIBL").all()
    order = settings.date_order or ("month_first" if from_aibl else None)

    def tables(ending: str) -> list[Path]:
        return [Path(path) for path in files.index if path.endswith(ending)]

    reject_broken_link(root / "participants.tsv")
    participants = Table(
        list(root.glob("participants.tsv")),
        ["participant_id"],
        [column, "age|age_bl", "sex|gender", "site"],
        BLANKS,
    )
    times = ["acq_time|examination_date|date", "source_session_id"]
    sessions = Table(tables("_sessions.tsv"), ["session_id"], [column, "age", *times], BLANKS)
    scans = Table(tables("_scans.tsv"), ["filename"], ["acq_time", "mri_field"], BLANKS)
    if settings.diagnosis_column and diagnosis not in participants.present | sessions.present:
        raise StudyError(
            f"{root}: neither participants.tsv nor any sessions.tsv has the column '{column}', "
            "which `diagnosis_column` names."
        )
    people, listed = _participants(participants, diagnosis, root), _scans(scans, files, order)
    visits = _sessions(sessions, files, diagnosis, order, root)
    # A plain 89 is a cap too, unless a higher age shows that the dataset has none.
    if not any(((rows.age > AGE_CAP) & ~rows.age_capped).any() for rows in (people, visits)):
        for rows in (people, visits):
            rows["age_capped"] |= rows.age == AGE_CAP
    visits = _checked_sessions(sessions, with_scan_dates(visits, listed))
    variants = _find_label_variants(files, people, visits)
    stop_on([*participants.problems, *sessions.problems, *scans.problems, *variants])
    return people, visits, listed


def with_scan_dates(visits: pd.DataFrame, listed: pd.DataFrame) -> pd.DataFrame:
    """`visits`, in which a session without a date has that of its first listed file."""
    first_files = listed.dropna(subset="date").sort_values("date").drop_duplicates(SCAN)
    acquired = visits[SCAN].join(first_files.set_index(SCAN), on=SCAN)
    has_date = visits.date.notna() | acquired.date.isna()
    visits = visits.assign(
        date=visits.date.fillna(acquired.date),
        origin=visits.origin.where(has_date, acquired.origin),
    )
    return visits.assign(date=discard_anonymized_dates(visits))


def _find_label_variants(
    files: pd.DataFrame, people: pd.DataFrame, visits: pd.DataFrame
) -> list[str]:
    """BIDS allows both sub-01 and sub-1, if each has a directory and a row in participants.tsv."""
    files = files.reset_index(names="origin")
    subjects = pd.concat(
        [rows[["subject", "origin"]] for rows in (files, people)], ignore_index=True
    )
    is_declared = subjects.subject.isin(set(files.subject) & set(people.subject))
    # Of two declared variants, one is enough to compare undeclared ones with.
    is_redundant = (
        is_declared & each(subjects.subject.where(is_declared), normalize_id).duplicated()
    )
    subjects = subjects[~is_redundant].rename(columns={"subject": "label"}).assign(scope="")
    in_sessions = files[files.origin.str.contains("/ses-")]
    sessions = pd.concat([rows[[*SCAN, "origin"]] for rows in (in_sessions, visits)])
    sessions = sessions.rename(columns={"session": "label", "subject": "scope"})
    return [*find_id_variants(subjects), *find_id_variants(sessions)]


def _participants(table: Table, diagnosis: str, root: Path) -> pd.DataFrame:
    people = pd.DataFrame(
        {
            "subject": bids_labels(table, "participant_id", "sub"),
            "diagnosis": table.text(diagnosis),
            "age": _ages(table, root / "participants.json"),
            "age_capped": table.find_capped_ages("age"),
            "origin": table.origins,
            "sex": table.decoded("sex", _levels(root / "participants.json", "sex")),
            "site": table.text("site"),
        }
    )
    for column, values in ((diagnosis, each(people.diagnosis, tidy)), ("age", people.age)):
        cause = "differs from {other}, of the same person. Put values by visit in sessions.tsv"
        refuse_differences(table, column, values, [people.subject], cause)
    return people


def _sessions(
    table: Table, files: pd.DataFrame, diagnosis: str, order: DateOrder | None, root: Path
) -> pd.DataFrame:
    subject = table.files.map(str).map(files.subject).astype(object)
    # Clinica keeps the day counts of OASIS-3 only in this column.
    days = table.text("source_session_id").astype("string").str.extract(r"^d(\d+)$")[0]
    return pd.DataFrame(
        {
            "subject": subject,
            "session": bids_labels(table, "session_id", "ses", within=subject),
            "diagnosis": table.text(diagnosis),
            "age": _ages(table, root / "sessions.json"),
            "age_capped": table.find_capped_ages("age"),
            "origin": table.origins,
            "date": table.dates("acq_time", order).fillna(on_day(days)),
        }
    )


def _checked_sessions(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    table.refuse(rows.duplicated(SCAN) & rows.session.notna(), "session_id", "is listed twice")
    check_ages(table, rows)
    return rows.dropna(subset="session").drop_duplicates(SCAN)


def _scans(table: Table, files: pd.DataFrame, order: DateOrder | None) -> pd.DataFrame:
    paths = table.files.map(str).astype(object)
    # Clinica puts spaces around the slash.
    names = each(table.text("filename"), lambda name: re.sub(r"\s*[/\\]\s*", "/", name))
    return pd.DataFrame(
        {
            "subject": paths.map(files.subject).astype(object),
            "session": paths.map(files.session).astype(object),
            "source": each(paths, lambda path: path.rpartition("/")[0] + "/") + names,
            "date": table.dates("acq_time", order),
            "field_strength": table.tesla("mri_field"),
            "origin": table.origins,
        }
    ).dropna(subset="source")


def _ages(table: Table, sidecar: Path) -> pd.Series:
    """In years, whatever unit the table's sidecar declares."""
    unit = str(_described(sidecar, "age").get("Units", "year"))
    names = [name for name in UNITS_IN_A_YEAR if name.startswith(unit.lower()[:1])]
    if not names:
        raise StudyError(f"{sidecar}: ages are in '{unit}', not in years, months, weeks or days.")
    return table.ages("age", UNITS_IN_A_YEAR[names[0]], reject_zero=True)


def _levels(sidecar: Path, column: str) -> dict[str, str]:
    levels = _described(sidecar, column).get("Levels", {})
    pairs = levels.items() if isinstance(levels, dict) else ()  # A list gives no codes.
    return {code: text for code, text in pairs if code.isdigit() and isinstance(text, str)}


def _described(sidecar: Path, column: str) -> dict:
    reject_broken_link(sidecar)
    try:
        return dict(json.loads(sidecar.read_bytes()).get(column, {})) if sidecar.exists() else {}
    except (ValueError, TypeError, AttributeError) as error:
        raise StudyError(f"{sidecar}: this is not a valid sidecar ({error}).") from None
