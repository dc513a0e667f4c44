"""Each scan's QC picture and verdict."""

from collections.abc import Iterator
from typing import Any

from p2p_models.prediction.case import Case
from p2p_models.report.blocks import Block, Gallery, Picture


def blocks(case: Case) -> Iterator[Block]:
    pictures = []
    for row in case.person.scans.query("status != 'excluded'").itertuples():
        jpeg = case.person.files(row.session).picture
        text = verdict(row) or "passes QC"
        pictures.append(Picture(f"Session {row.session}", text, jpeg if jpeg.exists() else None))
    yield Gallery(
        "Red outlines the brain mask, and yellow the template's brain and white matter. If "
        "either is off, so is the prediction.",
        pictures,
    )


def verdict(scan: Any) -> str:
    return {"fail": f"fails QC: {scan.reason}", "excluded": f"not used: {scan.reason}"}.get(
        scan.status, ""
    )
