"""AIBL. Its tables are keyed by RID and visit code, and the one with diagnoses has no dates."""

import pandas as pd

from p2p_models.cohorts.cohort import Download, stack_tables
from p2p_models.cohorts.folders import TableFolder
from p2p_models.cohorts.readers.adni import BLANKS, EARLIEST_DATE, STATES
from p2p_models.cohorts.readers.ida import read_archive
from p2p_models.cohorts.tables.table import Table
from p2p_models.cohorts.timeline import as_years
from p2p_models.cohorts.vocabulary import CN, MCI, OTHER_DEMENTIA, SEX_CODES, each, tidy
from p2p_models.config.formats import AiblDataset, DateOrder

TESLA = {"mrimeta": 1.5, "mri3meta": 3.0}
DATED = ["neurobat", "mmse", "cdr", *TESLA]  # A diagnosis takes its date from the first with one.
VISIT_KEY = ["subject", "visit"]
UNLISTED = "its date is in neither MRI table, so the nearest visit is taken"


def read(settings: AiblDataset) -> Download:
    tables = TableFolder(settings)
    # The sample folder that comes with a download has seven digits.
    archive = read_archive(settings, tables, r"[1-9]\d{0,5}")
    dates = {name: _dates(tables, name, settings.date_order) for name in DATED}
    tables.expect(tables.all_named(f"aibl.({'|'.join(DATED)})"), "aibl_neurobat table")

    scanned = stack_tables(*(dates[name].assign(tesla=tesla) for name, tesla in TESLA.items()))
    scanned = scanned.astype({"date": "datetime64[ns]", "tesla": float})
    by_day = scanned.drop(columns="origin").groupby(["subject", "date"])
    # What two rows of one day disagree on is left to the headers, and to the nearest visit.
    agreed = by_day.first().where(by_day.nunique() == 1)
    images = archive.images.join(agreed, on=["subject", "date"])
    images = images.assign(
        field_strength=images.field_strength.fillna(images.tesla),
        note=images.visit.isna().map({True: UNLISTED}),
    )
    when = stack_tables(*dates.values()).drop_duplicates(VISIT_KEY)
    people = _people(tables, settings.date_order)
    return Download(
        images,
        _diagnoses(tables).merge(when, on=VISIT_KEY, how="left", validate="m:1"),
        stack_tables(people, archive.people),
        sessions_are_visits=False,
        notes=archive.notes,
        earliest_date=EARLIEST_DATE,
        missing=tables.missing,
    )


def _subjects(table: Table) -> pd.Series:
    return table.parts("RID", r"0*(\d+)(?:\.0)?", "9001")[0]


def _visits(table: Table) -> pd.DataFrame:
    return pd.DataFrame({"subject": _subjects(table), "visit": each(table.text("VISCODE"), tidy)})


def _dates(tables: TableFolder, name: str, order: DateOrder | None) -> pd.DataFrame:
    with Table(tables.one(f"aibl.{name}"), ["RID", "VISCODE", "EXAMDATE"], blanks=BLANKS) as table:
        dates = table.dates("EXAMDATE", order)
        return _visits(table).assign(date=dates, origin=table.origins).dropna().sort_values("date")


def _diagnoses(tables: TableFolder) -> pd.DataFrame:
    paths = tables.one("aibl.pdxconv")
    tables.expect(paths, "aibl_pdxconv table")
    with Table(paths, ["RID", "VISCODE", "DXCURREN"], ["DXOTHDEM"], BLANKS) as table:
        diagnosis = table.decoded("DXCURREN", STATES)
        other = (each(table.text("DXOTHDEM"), tidy) == "1") & ~diagnosis.isin([CN, MCI])
        return _visits(table).assign(diagnosis=diagnosis.mask(other, OTHER_DEMENTIA))


def _people(tables: TableFolder, order: DateOrder | None) -> pd.DataFrame:
    paths = tables.one("aibl.ptdemog")
    tables.expect(paths, "aibl_ptdemog table")
    with Table(paths, ["RID", "PTDOB"], ["PTGENDER", "SITEID"], [*BLANKS, "/-4", "/"]) as table:
        return pd.DataFrame(
            {
                "subject": _subjects(table),
                "rank": 0,
                "sex": table.decoded("PTGENDER", SEX_CODES),
                "birth": as_years(table.births("PTDOB", order)),
                "site": table.text("SITEID"),
            }
        )
