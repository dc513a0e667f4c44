"""The brain that all simulated people start from: the MNI152 template and its regions."""

import csv
import re
from dataclasses import dataclass
from functools import cache

import nibabel as nib
import numpy as np
from isal import igzip
from scipy import ndimage

from p2p_models.imaging.template import template
from p2p_models.reference_data import find_reference_file
from p2p_models.simulate.fields import regrid
from p2p_models.simulate.flow import GRID, NODES
from p2p_models.simulate.regions import REGIONS, SIDES
from p2p_models.space import Grid, mni_grid

FINE, MEDIUM = mni_grid(1), mni_grid(2)
CSF = 0.2
# Averaging has washed the template out. These are its CSF, grey and white matter, and a scan's.
CONTRAST = ((2200, 3600, 5400, 7500, 8400), (CSF, 0.3, 0.6, 1.0, 1.06))
SKULL_GAP = 3  # mm from the template's outline to the skull


@dataclass(frozen=True, eq=False)
class Reference:
    # (2, X, Y, Z) on FINE: the intensity, white matter being 1 and outside 0; and the brain mask.
    brain: np.ndarray
    # On MEDIUM: mm outside the inner surface of the skull, negative within.
    skull_distance: np.ndarray
    # (columns + 1, X, Y, Z) on the flow's grid: how much of each node belongs to each of the
    # VOLUME_COLUMNS and, last, to the space inside the skull; and where each of these can swell.
    regions: np.ndarray
    sources: np.ndarray


@cache
def reference() -> Reference:
    # The template is 0 in parts of the ventricles too. Only the blank at its corner is outside.
    blanks, _ = ndimage.label(template(1) == 0)
    mask = (blanks != blanks[0, 0, 0]).astype(np.float32)
    intensity = np.interp(template(1), *CONTRAST).astype(np.float32) * mask
    skull_distance = _skull_distance(mask)
    tissue = regrid(np.clip((intensity - 0.3) / 0.25, 0, 1), FINE, GRID)
    in_skull = np.maximum(regrid(skull_distance < 0, MEDIUM, GRID), tissue)

    named = _named_regions()
    unnamed = np.maximum(1 - named.sum(axis=0), 0)
    rest = np.stack([NODES[0] < 0, NODES[0] >= 0]) * np.minimum(tissue, unnamed)
    # A region swells evenly, also where the atlas is unsure of it.
    swelling = named / np.maximum(1 - unnamed, 0.45)
    # The skull stays as it is: the fluid around the brain takes the place of lost tissue.
    fluid = np.minimum(2 * (in_skull - tissue), 1) * np.maximum(1 - swelling.sum(axis=0), 0)
    # Interpolating a flow blurs it a little. Measuring with that blur makes up for it.
    regions, sources = (
        regrid(np.concatenate(maps), GRID, GRID, blur=0.5)
        for maps in ([named, rest, in_skull[None]], [swelling, rest, fluid[None]])
    )
    return Reference(np.stack([intensity, mask]), skull_distance, regions, sources)


def _skull_distance(mask: np.ndarray) -> np.ndarray:
    outline = regrid(mask, FINE, MEDIUM, blur=8) > 0.45
    outside, inside = (ndimage.distance_transform_edt(m, 2) for m in (~outline, outline))
    return regrid(outside - inside - SKULL_GAP, MEDIUM, MEDIUM, blur=3)


def _named_regions() -> np.ndarray:
    """The Harvard-Oxford probability of each region but the last, left then right."""
    with find_reference_file("atlases/labels_harvard_oxford.csv").open(encoding="utf-8") as file:
        names = [row["name"] for row in csv.DictReader(file)]
    patterns = [f"{side.title()}_{region.parcels}" for region in REGIONS[:-1] for side in SIDES]
    regions = np.zeros((len(patterns), *GRID.shape), np.float32)
    # One pass through the file, as all of its maps together take half a gigabyte.
    with igzip.open(find_reference_file("atlases/atlas_harvard_oxford.nii.gz")) as stream:
        atlas = nib.Nifti1Image.from_stream(stream)
        grid = Grid(atlas.shape[:3], atlas.affine)
        for index, name in enumerate(names):
            for region, pattern in zip(regions, patterns, strict=True):
                if re.match(pattern, name):
                    region += regrid(atlas.dataobj[..., index], grid, GRID) / 100
    return regions
