"""OASIS-3. It counts days since a person's entry, and has scans and diagnoses on different days."""

import re
from pathlib import Path

import pandas as pd

from p2p_models.cohorts.cohort import NOT_T1, UNKNOWN_NAME, Download
from p2p_models.cohorts.folders import TableFolder, files_ending, sidecar_of
from p2p_models.cohorts.readers.oasis2 import rating_meanings, ratings
from p2p_models.cohorts.tables.table import Table
from p2p_models.cohorts.timeline import on_day
from p2p_models.cohorts.vocabulary import MCI, OTHER_DEMENTIA, SEX_CODES, each
from p2p_models.config.formats import Oasis3Dataset

NAME = r"/sub-(OAS3\d+)_sess?-d(-?\d+)_[^/]+$"
ADRC_ID = "ADRC_ADRCCLINICALDATA ID"
# What the clinician's `dx1` says.
NORMAL = re.compile(r"(?i)cognitively normal|no dementia")
ALZHEIMER = re.compile(r"(?i)(AD dem|DAT\b)(?!.*cannot be primary)")
OTHER_CAUSE = re.compile(r"(?i)non.?AD|DLB|lewy|vascular|frontotemporal|dementia/PD")


def read(settings: Oasis3Dataset) -> Download:
    tables = TableFolder(settings)
    rated, demographics = tables.one("UDSb4"), tables.one("OASIS3.demographics")
    older = [] if rated else tables.one("ADRC.?Clinical", [ADRC_ID])
    tables.expect(rated + older, "OASIS3_UDSb4_cdr table")
    tables.expect(demographics + older, "OASIS3_demographics table")
    with Table(demographics, ["OASISID", "AgeatEntry"], ["GENDER"]) as table:
        people = _people(table, _subjects(table))
    if older:
        with Table(older, [ADRC_ID, "cdr", "dx1", "AgeatEntry"], ["GENDER|M/F"]) as table:
            example = "OAS39001_ClinicalData_d0123"
            ids = table.parts(ADRC_ID, r"(OAS3\d+)_CLINICALDATA_D(-?\d+)", example)
            visits = _visits(table, ids[0], ids[1], "cdr", settings)
            people = people if demographics else _people(table, ids[0])
    else:
        with Table(rated, ["OASISID", "days_to_visit", "CDRTOT", "dx1"]) as table:
            days = table.counts("days_to_visit")
            visits = _visits(table, _subjects(table), days, "CDRTOT", settings)
    return Download(
        _images(settings.root).join(_scanners(tables), on=["subject", "date"]),
        visits,
        people,
        sessions_are_visits=False,
        meanings=rating_meanings(settings),
        missing=tables.missing,
    )


def _subjects(table: Table) -> pd.Series:
    return table.parts("OASISID", r"(OAS3\d+)", "OAS39001")[0]


def _people(table: Table, subject: pd.Series) -> pd.DataFrame:
    sex = table.decoded("GENDER", SEX_CODES)
    return pd.DataFrame({"subject": subject, "sex": sex, "birth": -table.ages("AgeatEntry")})


def _visits(
    table: Table, subject: pd.Series, days: pd.Series, cdr: str, settings: Oasis3Dataset
) -> pd.DataFrame:
    opinions = zip(ratings(table, cdr), table.text("dx1"), strict=True)
    diagnosis = [_diagnosis(rating, text, settings.very_mild_dementia) for rating, text in opinions]
    return pd.DataFrame(
        {"subject": subject, "date": on_day(days), "diagnosis": diagnosis, "origin": table.origins}
    )


def _diagnosis(rating: str, opinion: str, very_mild: str) -> str | None:
    """The rating where the clinician's opinion bears out its meaning, and otherwise both."""
    if pd.isna(rating):
        return opinion
    text = opinion if pd.notna(opinion) else ""
    if rating == "CDR 0":
        agrees = not text or bool(NORMAL.match(text))
    elif OTHER_CAUSE.search(text) and not ALZHEIMER.match(text):
        return OTHER_DEMENTIA
    else:
        agrees = bool(ALZHEIMER.match(text)) or (rating, very_mild) == ("CDR 0.5", MCI)
    return rating if agrees else f"{rating} with {text or 'no cause given'}"


def _images(root: Path) -> pd.DataFrame:
    sources = files_ending(root)
    names = sources.str.extract(NAME)
    reason = sources.str.contains(r"_T1w\.[^/]+$").map({False: NOT_T1}).astype(object)
    return pd.DataFrame(
        {
            "subject": names[0],
            "source": sources,
            "session": each(names[1], lambda days: "d" + days.replace("-", "minus")),
            "date": on_day(names[1]),
            "reason": reason.mask(names[0].isna(), UNKNOWN_NAME),
            "headers": [
                [json, json.replace("/NIFTI/", "/BIDS/")] for json in map(sidecar_of, sources)
            ],
        }
    )


def _scanners(tables: TableFolder) -> pd.DataFrame:
    """By subject and date."""
    optional = ["Manufacturer", "MagneticFieldStrength"]
    with Table(tables.one("OASIS3.MR.json"), ["label"], optional) as table:
        ids = table.parts("label", r"(OAS3\d+)_MR_D(-?\d+)", "OAS39001_MR_d0123")
        rows = pd.DataFrame(
            {
                "subject": ids[0],
                "date": on_day(ids[1]),
                "manufacturer": table.text("Manufacturer"),
                "field_strength": table.tesla("MagneticFieldStrength"),
            }
        )
    return rows.sort_values(list(rows)).groupby(["subject", "date"]).first()
