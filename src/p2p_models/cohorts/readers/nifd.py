"""NIFD: frontotemporal dementia and controls, with one clinical table."""

import pandas as pd

from p2p_models.cohorts.cohort import Download, stack_tables
from p2p_models.cohorts.folders import TableFolder
from p2p_models.cohorts.readers.adni import EARLIEST_DATE
from p2p_models.cohorts.readers.ida import read_archive
from p2p_models.cohorts.tables.table import Table
from p2p_models.cohorts.timeline import as_years
from p2p_models.cohorts.vocabulary import FTD, SEX_CODES, bids_label, each
from p2p_models.config.formats import NifdDataset

ID = r"\d_S_\d{4,5}"
REQUIRED = ["LONI_ID", "DX", "CLINICAL_LINKDATE", "DOB"]
# Behavioural, semantic and non-fluent variants. L_SD and PATIENT (OTHER) are in no built-in task.
MEANINGS = dict.fromkeys(["BV", "SV", "PNFA"], FTD)


def read(settings: NifdDataset) -> Download:
    tables, order = TableFolder(settings), settings.date_order
    archive = read_archive(settings, tables, ID)
    paths = tables.one("NIFD.Clinical", REQUIRED)
    tables.expect(paths, "NIFD_Clinical_Data table")
    with Table(paths, REQUIRED, ["GENDER", "SITE"]) as table:
        ids = table.parts("LONI_ID", f"({ID})", "9_S_9001")[0]
        rows = pd.DataFrame(
            {
                "subject": each(ids, lambda text: bids_label(text, "sub")),
                "diagnosis": table.text("DX"),
                "date": table.dates("CLINICAL_LINKDATE", order),
                "origin": table.origins,
                "rank": 0,
                "sex": table.decoded("GENDER", SEX_CODES),
                "birth": as_years(table.births("DOB", order)),
                "site": table.text("SITE"),
            }
        )
    return Download(
        archive.images,
        visits=rows,
        people=stack_tables(rows, archive.people),
        sessions_are_visits=False,
        meanings=MEANINGS,
        notes=archive.notes,
        earliest_date=EARLIEST_DATE,
        missing=tables.missing,
    )
