"""Settings of the per-scan steps."""

from typing import Literal

from pydantic import Field

from p2p_models.config.base import Settings

PAPER_WARP_MM = 10  # FNIRT's warp resolution.


class Preprocessing(Settings):
    brain_extraction: Literal["synthstrip", "deepbet"] = "synthstrip"
    registration: Literal["bspline", "affine", "ants", "fsl"] = "bspline"
    # In mm, between the finest knots of `bspline`.
    knot_spacing: float = Field(default=2.5, ge=2, le=40)
    resolution: Literal[1, 2] = 1

    @property
    def finest_knots(self) -> float:
        """The spacing in mm that `bspline` ends with. At 2 mm it stops a level early."""
        return max(self.knot_spacing, 4 if self.resolution == 2 else 0)

    @property
    def has_tight_warp(self) -> bool:
        """Whether the warp is finer than the paper's, and so moves atrophy out of the image."""
        if self.registration == "bspline":
            return self.knot_spacing < PAPER_WARP_MM
        return self.registration == "ants"
