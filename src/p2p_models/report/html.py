"""report.html: which sections it has, and in what order."""

from pathlib import Path

from p2p_models.report.content import StudyResults
from p2p_models.report.page import write_page
from p2p_models.report.redaction import SessionRedactor, redact_study
from p2p_models.report.sections import (
    ablations,
    answer,
    calibration,
    cohort,
    comparisons,
    confounds,
    costs,
    explain,
    horizons,
    learning,
    methods,
    quality,
    robustness,
    roc,
    survival,
    viewer,
    volumes,
)

# Each section's title, and the function that yields its blocks. One without blocks is left out.
SECTIONS = {
    "Results": answer.blocks,
    "Experiments side by side": ablations.blocks,
    "Cohort": cohort.blocks,
    "Quality control": quality.blocks,
    "ROC curves": roc.blocks,
    "Calibration": calibration.blocks,
    "Learning curves": learning.blocks,
    "Differences between models": comparisons.blocks,
    "Size and cost": costs.blocks,
    "Survival": survival.blocks,
    "Horizons": horizons.blocks,
    "Confounds": confounds.blocks,
    "Robustness": robustness.blocks,
    "Explanations": explain.blocks,
    "Regional volumes": volumes.blocks,
    "Saliency viewer": viewer.blocks,
    "Methods": methods.blocks,
}
FOLDER = "report"


def write_report(content: StudyResults, path: str | Path) -> None:
    """Write the page at `path`, and its figures and tables in the folder `report` beside it."""
    content, redactor = redact_study(content), SessionRedactor(content)
    sections = {
        title: redactor.redact_blocks(blocks(content)) for title, blocks in SECTIONS.items()
    }
    write_page(path, "Parcel2Progression report", sections, Path(path).with_name(FOLDER))
