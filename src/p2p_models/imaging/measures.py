"""The measures of a scan's quality, and the fixed limits that pass or fail it."""

from math import inf
from typing import NamedTuple

import numpy as np
from nibabel.affines import apply_affine

from p2p_models.imaging.template import template
from p2p_models.space import mni_grid

DEEP_WHITE_MATTER = 7200  # the template is brighter than this there
TEMPLATE_CSF = 3000  # the template is darker than this in the ventricles
VENTRICLE_BOX_MM = ((-25, -35, 10), (25, 25, 28))  # MNI corners, around the lateral ventricles
ENLARGED_BOX_MM = ((-50, -80, -5), (50, 45, 50))  # and around those of severe atrophy
# Ventricles within this rank of the darkest or the brightest voxel show the intensity of CSF.
CSF_RANK = 0.25
# A voxel is tissue if it is this far along the way from CSF to the brain's median intensity.
TISSUE_FRACTION = 0.75


class Limit(NamedTuple):
    low: float
    high: float
    cause: str


# A scan that is past several limits fails for the first.
LIMITS = {
    "brain_volume_ml": Limit(600, 2600, "the mask is not the size of a brain"),
    "coverage": Limit(0.97, inf, "part of the brain is missing"),
    "white_matter_rank": Limit(0.6, inf, "not a T1-weighted brain"),
    "template_correlation": Limit(0.3, inf, "poor fit to the template"),
    "template_dice": Limit(0.85, inf, "the brain's outline does not fit the template"),
    "folded_fraction": Limit(0, 0.001, "the warp folds"),
    "jacobian_min": Limit(-1, inf, "the warp folds"),
    "jacobian_max": Limit(0, 100, "the warp is implausible"),
}


def template_correlation(image: np.ndarray, mask: np.ndarray, resolution: int) -> float:
    """Pearson's r with the template. `image` and `mask` are on `mni_grid(resolution)`.

    Below the limit it is taken again without the ventricles, which an affine leaves enlarged.
    """
    # Only inside both brains, or any blob of the right shape would correlate.
    reference = template(resolution)
    both = (reference > 0) & mask
    correlation = _correlate(image[both], reference[both])
    if correlation < LIMITS["template_correlation"].low:
        ventricle_rank, tissue = _find_tissue(image, mask, resolution)
        if ventricle_rank < CSF_RANK:
            both &= tissue | ~_build_box_mask(ENLARGED_BOX_MM, resolution)
            return max(correlation, _correlate(image[both], reference[both]))
    return correlation


def anatomy_measures(image: np.ndarray, mask: np.ndarray, resolution: int) -> dict[str, float]:
    """Whether this is a whole T1-weighted brain. Best taken before any warp.

    In a T1, and in no other common contrast, deep white matter is brighter than most of the brain.
    Large ventricles fill the template's white matter, so it is also ranked without CSF.
    """
    reference = template(resolution)
    brain, white_matter = reference > 0, reference > DEEP_WHITE_MATTER
    ventricle_rank, tissue = _find_tissue(image, mask, resolution)
    rank = _rank_region(image, white_matter, mask)
    if ventricle_rank < CSF_RANK:
        rank = max(rank, _rank_region(image, white_matter, tissue))
    elif ventricle_rank > 1 - CSF_RANK:  # Bright CSF, as in a T2, could pass for white matter.
        rank = min(rank, _rank_region(image, white_matter, tissue))
    total = np.count_nonzero(brain) + np.count_nonzero(mask)
    return {
        "white_matter_rank": rank,
        "ventricle_rank": ventricle_rank,
        "template_dice": 2 * np.count_nonzero(brain & mask) / total,
    }


def has_t1_tissue_contrast(image: np.ndarray, mask: np.ndarray, resolution: int) -> bool:
    """Whether the ventricles are dark, and white matter is the brighter part of the tissue."""
    ventricle_rank, tissue = _find_tissue(image, mask, resolution)
    rank = _rank_region(image, template(resolution) > DEEP_WHITE_MATTER, tissue)
    return ventricle_rank < CSF_RANK and rank >= LIMITS["white_matter_rank"].low


def _correlate(first: np.ndarray, second: np.ndarray) -> float:
    varies = first.size > 1 and np.ptp(first) > 0 and np.ptp(second) > 0
    return float(np.corrcoef(first, second)[0, 1]) if varies else 0.0


def _rank_region(image: np.ndarray, region: np.ndarray, mask: np.ndarray) -> float:
    """The fraction of `mask` that is darker than the median of `region` within it."""
    values = image[mask & region]
    return float(np.mean(image[mask] < np.median(values))) if values.size else 0.0


def _find_tissue(image: np.ndarray, mask: np.ndarray, resolution: int) -> tuple[float, np.ndarray]:
    """The ventricles' intensity rank, and `mask` without the voxels of about their intensity."""
    ventricles = _build_box_mask(VENTRICLE_BOX_MM, resolution) & mask
    ventricles &= template(resolution) < TEMPLATE_CSF
    if not ventricles.any():  # Some masks leave them out.
        return 0.5, mask
    csf = np.median(image[ventricles])
    contrast = np.median(image[mask]) - csf
    is_tissue = (image - csf) * np.sign(contrast) >= TISSUE_FRACTION * abs(contrast)
    return _rank_region(image, ventricles, mask), mask & is_tissue


def _build_box_mask(corners_mm: tuple[tuple[int, ...], ...], resolution: int) -> np.ndarray:
    grid = mni_grid(resolution)
    corners = np.sort(apply_affine(np.linalg.inv(grid.affine), corners_mm), axis=0).astype(int)
    box = np.zeros(grid.shape, bool)
    box[tuple(map(slice, *corners))] = True
    return box


def warp_measures(jacobian: np.ndarray) -> dict[str, float]:
    """The range of the Jacobian, given its values in the brain."""
    return {
        "jacobian_min": jacobian.min(),
        "jacobian_max": jacobian.max(),
        "folded_fraction": np.count_nonzero(jacobian <= 0) / jacobian.size,
    }


def fault(measures: dict[str, float]) -> str | None:
    """Why a scan with these measures fails, or None. Measures that it lacks are not judged."""
    for name, (low, high, cause) in LIMITS.items():
        value = measures.get(name)
        if value is not None and not low <= value <= high:
            limit = f"above {high}" if value > high else f"below {low}"
            return f"{cause}: {name} is {value:.4g}, {limit}"
    return None
