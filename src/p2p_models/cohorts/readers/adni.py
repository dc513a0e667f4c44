"""ADNI, phases 1, GO, 2, 3 and 4. A person is their RID: the last part of 999_S_9001."""

import re
from pathlib import Path

import pandas as pd

from p2p_models.cohorts.cohort import Download, stack_tables
from p2p_models.cohorts.folders import TableFolder
from p2p_models.cohorts.readers.ida import archive_ids, read_archive
from p2p_models.cohorts.tables.table import Table
from p2p_models.cohorts.timeline import as_years
from p2p_models.cohorts.vocabulary import (
    AD,
    CN,
    MCI,
    OTHER_DEMENTIA,
    SEX_CODES,
    SPELLINGS,
    diagnosis_name,
    each,
    tidy,
)
from p2p_models.config.formats import AdniDataset, DateOrder

BLANKS = ["-1", "-4"]
STATES = {"1": CN, "2": MCI, "3": AD}
CHANGES = STATES | {"4": MCI, "5": AD, "6": AD, "7": CN, "8": MCI, "9": CN}
# Which of these a row fills depends on its phase, and on the age of the file.
DIAGNOSIS_CODES = {"DXCURREN": STATES, "DXCHANGE": CHANGES, "DIAGNOSIS": STATES}
VISIT_KEY = ["rid", "phase", "code"]
EARLIEST_DATE = pd.Timestamp("2004-01-01")  # ADNI began in 2004, and AIBL and NIFD later.
DISPUTED_SITE = "381"


def read(settings: AdniDataset) -> Download:
    tables, order = TableFolder(settings), settings.date_order
    archive = read_archive(settings, tables, r"\d{3}_S_\d{4,5}")
    dxsum, merge, demographics, registry = (
        tables.one(rf"(?<!aibl_)(?<!RMT_){name}")  # RMT_ tables are of the remote cohort.
        for name in ("DXSUM", r"ADNIMERGE(?!\d)", "PTDEMOG", "REGISTRY")
    )
    tables.expect(dxsum + merge, "DXSUM or ADNIMERGE table")
    if archive.people.birth.isna().all():
        tables.expect(demographics + merge, "PTDEMOG or ADNIMERGE table")

    rid = each(archive.images.id, lambda ptid: ptid.rpartition("_")[2].lstrip("0"))
    subjects = archive.images.subject.dropna().groupby(rid).min()
    failed = _failed_quality_control(tables, archive.images)
    images = archive.images.assign(
        subject=rid.map(subjects),
        site=each(archive.images.id, lambda ptid: ptid[:3]),
        failed=failed,
        note=failed.map({True: "failed ADNI's own quality control"}),
    )
    merged, diagnosed = _adnimerge(merge, order), _dxsum(dxsum, registry, order)
    visits = stack_tables(diagnosed, merged[~merged.rid.isin(diagnosed.rid)])
    people = stack_tables(
        merged.assign(rank=0),
        _demographics(demographics, order).assign(rank=1),
        archive.people.assign(rid=rid),
    )
    return Download(
        images,
        visits.assign(
            subject=visits.rid.map(subjects)
            .astype(object)
            .fillna("RID " + visits.rid.astype(object))
        ),
        people.assign(subject=people.rid.map(subjects)),
        # Only some people had 3 T as well as 1.5 T in ADNI1, and only at some visits.
        preference=("failed", "field_strength", "rank"),
        sessions_are_visits=False,
        notes=[*archive.notes, *_describe_disputed_site(images)],
        earliest_date=EARLIEST_DATE,
        missing=tables.missing,
    )


def _describe_disputed_site(images: pd.DataFrame) -> list[str]:
    count = images.subject[(images.site == DISPUTED_SITE) & images.reason.isna()].nunique()
    note = (
        f"Subjects with {DISPUTED_SITE}_S_ IDs: {count}. They are included. Some published "
        "pipelines exclude them, citing an ADNI notice of March 2026 about their clinical data. "
        "Check ADNI's notices, and list their scans under `drop` to exclude them."
    )
    return [note] if count else []


def _rids(table: Table) -> pd.Series:
    return table.parts("RID", r"(?:\d{3}_S_)?0*(\d+)(?:\.0)?", "9001 or 999_S_9001")[0]


def _latest_state(text: str) -> str:
    """Some releases write a change in words, as in "Conversion: MCI to Dementia"."""
    return re.split(r"(?i) to |:", text)[-1].strip()


def _visits(table: Table, order: DateOrder | None) -> pd.DataFrame:
    keys = {"phase": each(table.text("PHASE"), tidy), "code": each(table.text("VISCODE"), tidy)}
    dates = table.dates("EXAMDATE", order)
    return pd.DataFrame({"rid": _rids(table), **keys, "date": dates, "origin": table.origins})


def _dxsum(paths: list[Path], registry: list[Path], order: DateOrder | None) -> pd.DataFrame:
    required, keys = ["RID|PTID", "EXAMDATE"], ["PHASE|COLPROT", "VISCODE"]
    with Table(paths, required, [*keys, *DIAGNOSIS_CODES, "DXDDUE", "DXOTHDEM"], BLANKS) as table:
        if paths and table.present.isdisjoint(DIAGNOSIS_CODES):
            table.problems.append(
                f"{paths[0]}: there is no column 'DIAGNOSIS', 'DXCHANGE' or 'DXCURREN'."
            )
        visits = _visits(table, order).assign(diagnosis=_diagnoses(table))
    undated = visits.date.isna() & visits.diagnosis.notna()
    with Table(registry if undated.any() else [], required, keys, BLANKS) as table:
        dates = _visits(table, order).dropna(subset=["code", "date"])
    dates = dates.sort_values("date").drop_duplicates(VISIT_KEY)
    registered = visits[VISIT_KEY].merge(dates, on=VISIT_KEY, how="left", validate="m:1").date
    return visits.assign(date=visits.date.fillna(registered))


def _diagnoses(table: Table) -> pd.Series:
    """Each row's first valid code or, if it has none, its first unknown one."""
    named = [
        each(table.decoded(column, codes), lambda text: diagnosis_name(_latest_state(text)))
        for column, codes in DIAGNOSIS_CODES.items()
    ]
    choices = [*(names[names.isin(SPELLINGS)] for names in named), *named]
    diagnosis = pd.concat(choices).groupby(level=0).first()
    other_cause = each(
        table.text("DXDDUE"), lambda text: tidy(text) == "2" or "OTHER" in tidy(text)
    ).eq(True) | each(table.text("DXOTHDEM"), tidy).isin(["1", "YES"])
    return diagnosis.mask((diagnosis == AD) & other_cause, OTHER_DEMENTIA)


def _adnimerge(paths: list[Path], order: DateOrder | None) -> pd.DataFrame:
    """Its `AGE` is the age at baseline on every row, and its `DX_bl` is never a visit's."""
    required = ["RID|PTID", "EXAMDATE", "DX", "AGE"]
    with Table(paths, required, ["EXAMDATE_bl", "PTGENDER"], BLANKS) as table:
        rid, date = _rids(table), table.dates("EXAMDATE", order)
        baseline = table.dates("EXAMDATE_bl", order).fillna(date.groupby(rid).transform("min"))
        return pd.DataFrame(
            {
                "rid": rid,
                "date": date,
                "origin": table.origins,
                "diagnosis": each(table.text("DX"), _latest_state),
                "sex": table.decoded("PTGENDER", SEX_CODES),
                "birth": as_years(baseline.where(baseline >= EARLIEST_DATE)) - table.ages("AGE"),
            }
        )


def _demographics(paths: list[Path], order: DateOrder | None) -> pd.DataFrame:
    optional = ["PTDOB", "PTDOBMM", "PTDOBYY", "PTGENDER", "VISDATE"]
    with Table(paths, ["RID|PTID"], optional, BLANKS) as table:
        if paths and table.present.isdisjoint(["PTDOB", "PTDOBYY"]):
            table.problems.append(f"{paths[0]}: there is no column 'PTDOB' or 'PTDOBYY'.")
        # PTDOBYY may be a date, whose 1 January means nothing.
        year = table.births("PTDOBYY", "month_first").dt.year
        part = ((table.numbers("PTDOBMM", 1, 12) - 0.5) / 12).fillna(0.5)
        birth = as_years(table.births("PTDOB", order)).fillna(year - 1970 + part)
        return pd.DataFrame(
            {
                "rid": _rids(table),
                "date": table.dates("VISDATE", order),
                "sex": table.decoded("PTGENDER", SEX_CODES),
                "birth": birth,
            }
        )


def _failed_quality_control(tables: TableFolder, images: pd.DataFrame) -> pd.Series:
    """Which images ADNI's optional tables fail. Their processed copies fail with them."""
    with Table(tables.all_named("MRIQUALITY"), ["LONIUID", "PASS"], blanks=BLANKS) as table:
        series = archive_ids(table, "LONIUID", "S")[each(table.text("PASS"), tidy) == "0"]
    columns = ["loni_image", "series_quality"]
    paths = tables.all_named("MAYOADIRL_MRI_(?:IMAGEQC|QUALITY)")
    with Table(paths, columns, blanks=BLANKS) as table:
        ids = archive_ids(table, "loni_image", "I")[each(table.text(columns[1]), tidy) == "4"]
    failed = images.archive_id.isin(ids.dropna())
    return failed | images.series_id.isin(pd.concat([series, images.series_id[failed]]).dropna())
