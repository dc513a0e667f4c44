"""What the preprocessing of each used scan reads: its T1 and that T1's repeats."""

from typing import Any

import pandas as pd

from p2p_models.cohorts.timeline import YEAR
from p2p_models.t1.ranking import can_substitute, describe_kind_changes
from p2p_models.t1.source import ScanSource

COLUMNS = [
    *["subject", "session", "source", "axes", "image_id", "date", "echoes", "brain_mask", "kind"],
    *["rank", "chosen_row", "years", "field_strength"],
]


def note_kind_changes(scans: pd.DataFrame) -> pd.DataFrame:
    """Extend the `note` of each used scan whose `kind` is not that of the previous visit."""
    used = scans[scans.reason.isna() & scans.kind.notna()].sort_values(["years", "session"])
    changes = describe_kind_changes(zip(used.subject, used.kind, strict=True))
    notes = pd.Series(changes, used.index, object).dropna()
    notes = (scans.note[notes.index] + "; " + notes).where(scans.note.notna(), notes)
    return scans.assign(note=scans.note.mask(scans.index.isin(notes.index), notes))


def list_sources(scans: pd.DataFrame) -> dict[tuple[str, str], tuple[ScanSource, ...]]:
    """`Cohort.sources`, from the result of `sessions.choose_scans`."""
    table = scans[scans.chosen_row.notna()].sort_values("priority")[COLUMNS]
    table = table.drop_duplicates(["chosen_row", "source", "image_id"])
    table = table.assign(date=table.date.dt.strftime("%Y-%m-%d"), rank=table["rank"].fillna(0))
    rows = table.astype(object).where(table.notna(), None).to_dict("index")
    sources: dict[tuple[str, str], tuple[ScanSource, ...]] = {}
    for row in rows.values():
        chosen = rows[row["chosen_row"]]
        if can_substitute(row["rank"], chosen["rank"]):
            source = ScanSource(
                path=row["source"],
                echoes=row["echoes"] or (),
                differences=_describe_differences(row, chosen),
                **{name: row[name] for name in ("axes", "image_id", "date", "brain_mask", "kind")},
            )
            scan = chosen["subject"], chosen["session"]
            sources[scan] = (*sources.get(scan, ()), source)
    return sources


def _describe_differences(row: dict[Any, Any], chosen: dict[Any, Any]) -> str:
    differences = []
    if row["field_strength"] not in (None, chosen["field_strength"]):
        differences.append(f"at {row['field_strength']:g} T")
    if None not in (row["years"], chosen["years"]):
        days = round((row["years"] - chosen["years"]) * YEAR)
        differences += [f"{abs(days)} days {'later' if days > 0 else 'earlier'}"] if days else []
    return ", ".join(differences)
