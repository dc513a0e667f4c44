"""A dataset as a reader finds it, and as the rest of the workflow sees it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from p2p_models.t1.source import ScanSource

# What a reader may say of an image. Only one with a `reason` may lack a `subject`.
IMAGE_COLUMNS = {
    "subject": object,  # a BIDS label
    "source": object,  # an absolute path: a file, or a DICOM folder
    "session": object,  # a BIDS label, where the format names its sessions
    "visit": object,  # the key of its clinical visit, where the format links the two
    "date": "datetime64[ns]",
    "age": float,
    "age_capped": float,  # 1 if `age` is only a lower bound, as 89+ is
    "reason": object,  # why it is not a scan to use
    "note": object,  # what the user should know of it
    "rank": float,  # of a visit's images, the lowest is used
    "failed": float,  # 1 if the cohort's own quality control failed it
    "site": object,
    "manufacturer": object,
    "field_strength": float,
    "headers": object,  # files that may name the scanner, the most specific first
    "axes": object,  # the orientation to impose if its header has none
    "image_id": object,  # which image it is, if `source` holds several
    "origin": object,  # the table row that lists it
    "description": object,  # its series description, where the format has one
    "brain_mask": object,  # see `ScanSource` for this and the next two
    "echoes": object,
    "kind": object,
}
VISIT_COLUMNS = {
    "subject": object,
    "diagnosis": object,  # as the dataset spells it
    "visit": object,
    "date": "datetime64[ns]",
    "age": float,
    "age_capped": float,
    "origin": object,
}
# Of a person's rows, the first by `rank` and `date` that has a value gives it.
PEOPLE_COLUMNS = {
    "subject": object,
    "rank": float,
    "date": "datetime64[ns]",
    "sex": object,
    "birth": float,  # on the scale of `timeline.as_years`
    "site": object,
}
NOT_T1 = "not a T1-weighted scan"
UNKNOWN_NAME = "its name or folder is not of this format"


def with_columns(table: pd.DataFrame, columns: dict) -> pd.DataFrame:
    """`table` with just these columns and types. Those that it lacks are empty."""
    return table.reindex(columns=list(columns)).astype(columns).reset_index(drop=True)


def stack_tables(*tables: pd.DataFrame) -> pd.DataFrame:
    """Concatenate untyped, as pandas warns about empty tables and absent date columns."""
    filled = [table.astype(object) for table in tables if len(table)]
    return pd.concat(filled or tables[:1], ignore_index=True)


@dataclass
class Download:
    """What a reader found: every image, every clinical visit, and facts about people."""

    images: pd.DataFrame
    visits: pd.DataFrame
    people: pd.DataFrame
    preference: tuple[str, ...] = ("rank",)  # the columns that order a visit's images
    sessions_are_visits: bool = True  # if not, sessions a few weeks apart are one visit
    meanings: Mapping[str, str] = field(default_factory=dict)  # of the format's diagnosis values
    notes: Sequence[str] = ()
    missing: Sequence[str] = ()  # a message for each table that labels need and that is absent
    is_user_written: bool = False  # if so, an implausible time is an error and not an exclusion
    earliest_date: pd.Timestamp | None = None  # of any visit, where the format implies one

    def __post_init__(self) -> None:
        self.images = with_columns(self.images, IMAGE_COLUMNS)
        self.visits = with_columns(self.visits, VISIT_COLUMNS)
        self.people = with_columns(self.people, PEOPLE_COLUMNS)


@dataclass(frozen=True)
class Cohort:
    """A dataset's images and clinical visits, each sorted by person and time.

    `scans` has a row per image found, and is written as scans.tsv. `visits` has `subject`,
    `years`, `diagnosis` and `group`, which is the diagnosis or a part of it such as LMCI. In both,
    `years` counts from the person's first record; a row of unknown time has none, and comes last.
    `scans.visit_years` is the time of the clinical visit that gave the scan its diagnosis.
    """

    scans: pd.DataFrame
    visits: pd.DataFrame
    notes: tuple[str, ...] = ()  # what the user should know of the dataset as a whole
    missing: tuple[str, ...] = ()  # absent tables: preprocessing goes on, but no task can
    # By (subject, session) of each used scan: its T1, then its repeats in order of preference.
    sources: Mapping[tuple[str, str], tuple[ScanSource, ...]] = field(default_factory=dict)
    # By subject, the date at which `years` is 0, as `timeline.as_years`. Only of dated subjects.
    start_years: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))

    @property
    def used(self) -> pd.DataFrame:
        return self.scans[self.scans.status == "used"]
