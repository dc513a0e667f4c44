"""A person's page: which sections it has, and in what order."""

from pathlib import Path

from p2p_models.prediction.case import Case
from p2p_models.prediction.sections import probability, quality, saliency, survival, volumes
from p2p_models.report.page import write_page


def write_person_page(case: Case, path: Path) -> None:
    sections = {"Prediction": probability.blocks(case)}
    if case.person.prediction is not None:
        sections |= {
            "Conversion-free survival": survival.blocks(case),
            "Parcels behind it": saliency.blocks(case),
            "Volumes": volumes.blocks(case),
        }
    sections["Quality control"] = quality.blocks(case)
    write_page(path, f"sub-{case.person.subject}", sections)
