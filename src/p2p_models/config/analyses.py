"""What can be made from an experiment's trained models, and the settings for it."""

from typing import Literal, get_args

from pydantic import PositiveInt

from p2p_models.config.base import Settings

Analysis = Literal["survival", "horizons", "explain", "confounds", "robustness"]
# Made for every experiment.
STANDARD_PRODUCTS = ("calibration", "comparisons", "costs", "bundle")
PRODUCTS = (*get_args(Analysis), *STANDARD_PRODUCTS)


class Explain(Settings):
    # Whose attention rollout is drawn, by subject label. Left out: three people drawn at random.
    people: tuple[str, ...] | None = None


class Robustness(Settings):
    scans: PositiveInt = 40  # Test scans sampled over all folds. Each is preprocessed 14 times.
