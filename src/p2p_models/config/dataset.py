"""The settings that datasets of every format share."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from p2p_models.config.base import Settings


def _checked_axes(axes: str) -> str:
    if sorted(axes.upper().translate(str.maketrans("LPI", "RAS"))) != sorted("RAS"):
        raise ValueError(
            f"'{axes}' is no orientation. Say where the three voxel axes point, as in ASL, "
            "with one letter each of L or R, A or P, and S or I."
        )
    return axes.upper()


class DatasetSettings(Settings):
    input: Literal["raw", "stripped", "mni"] = "raw"
    folds: int = Field(5, ge=2, le=20)
    # One ID in two datasets is one subject, unless the datasets name different cohorts.
    cohort: str | None = None
    # The matrix to trust where a header's two disagree, and the axes to assume where it has none.
    matrix: Literal["sform", "qform"] | None = None
    axes: Annotated[str, AfterValidator(_checked_axes)] | None = None
    # Scans to keep or drop whatever QC says, as sub-S_ses-T.
    keep: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    max_failed: float = Field(0.2, ge=0, le=1)
