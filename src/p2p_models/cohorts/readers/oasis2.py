"""OASIS-2. Visits are diagnosed by their CDR, as `Group` describes a person's whole follow-up."""

import os

import pandas as pd

from p2p_models.cohorts.cohort import UNKNOWN_NAME, Download
from p2p_models.cohorts.folders import IMAGE_ENDINGS, TableFolder, absent, files_ending
from p2p_models.cohorts.tables.table import Table
from p2p_models.cohorts.timeline import YEAR, on_day
from p2p_models.cohorts.vocabulary import AD, CN, each
from p2p_models.config.formats import Oasis2Dataset, OasisCohort

COLUMNS = ["MRI ID", "MR Delay", "Age", "CDR"]
MRI_ID = r"OAS2_(\d+)_(MR\d+)"
AXES = "ASL"  # Imposed only on a header without an orientation of its own.


def read(settings: Oasis2Dataset) -> Download:
    tables = TableFolder(settings)
    paths = tables.one("oasis.longitudinal", COLUMNS)
    tables.expect(paths, "oasis_longitudinal_demographics table")
    with Table(paths, COLUMNS, ["M/F"]) as table:
        visits = _visits(table.parts("MRI ID", MRI_ID, "OAS2_9001_MR1")).assign(
            date=on_day(table.counts("MR Delay")),
            diagnosis=ratings(table, "CDR"),
            sex=table.text("M/F"),
            origin=table.origins,
        )
        is_orphan = table.text("MRI ID").isna() & (visits.date.notna() | visits.diagnosis.notna())
        table.refuse(is_orphan, "MRI ID", "names no session. Delete the row if it holds totals")
        # Ages are in whole years, so only the first counts, and the delays give the rest.
        birth = table.counts("MR Delay") / YEAR - table.ages("Age")
    images = _images(settings)
    return Download(
        images.assign(date=images.id.map(visits.groupby("id").date.min().to_dict())),
        visits,
        people=visits.assign(birth=birth),
        meanings=rating_meanings(settings),
        notes=absent("Sessions in the table", visits.id, images.id),
        missing=tables.missing,
    )


def ratings(table: Table, column: str) -> pd.Series:
    """Clinical Dementia Ratings as diagnosis values, such as "CDR 0.5"."""
    return each(table.numbers(column, 0, 5), lambda rating: f"CDR {rating:g}")


def rating_meanings(settings: OasisCohort) -> dict[str, str]:
    dementia = dict.fromkeys(["CDR 1", "CDR 2", "CDR 3"], AD)
    return {"CDR 0": CN, "CDR 0.5": settings.very_mild_dementia, **dementia}


def _visits(ids: pd.DataFrame) -> pd.DataFrame:
    number, session = ids[0].astype(object), ids[1].astype(object)
    mri_id = "OAS2_" + number + "_" + session
    return pd.DataFrame(
        {"id": mri_id, "subject": "OAS2" + number, "session": session, "visit": session}
    )


def _images(settings: Oasis2Dataset) -> pd.DataFrame:
    files = files_ending(settings.root, (*IMAGE_ENDINGS, ".hdr"))
    # A pair is listed by its .img, even if that is the half that is missing.
    sources = files.str.replace(r"\.hdr$", ".img", regex=True).drop_duplicates()
    repeat = sources.str.extract(rf"/{MRI_ID}/RAW/mpr-(\d+)(?:\.nifti)?\.(?:img|nii|nii\.gz)$")[2]
    headless = sources.map(
        lambda path: path.endswith(".img") and not os.path.lexists(path[:-3] + "hdr")
    )
    reason = headless.map({True: "its .hdr file is missing"}).astype(object)
    return _visits(sources.str.extract(rf".*/{MRI_ID}/")).assign(
        source=sources,
        rank=repeat,
        reason=reason.mask(repeat.isna(), UNKNOWN_NAME),
        axes=AXES,
        manufacturer="Siemens",
        field_strength=1.5,
    )
