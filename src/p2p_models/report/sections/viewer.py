"""The saliency maps of every model above chance, to explore in NiiVue."""

import gzip
from collections.abc import Iterator
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.processing import resample_from_to

from p2p_models.analysis.saliency import ALL_AGES
from p2p_models.imaging.nifti import new_image
from p2p_models.imaging.template import template
from p2p_models.report.blocks import Block, Overlay, Viewer
from p2p_models.report.content import StudyResults
from p2p_models.report.estimates import by_model
from p2p_models.report.explanations.selection import read_above_chance
from p2p_models.report.slices import Volume
from p2p_models.report.source import Source, sources
from p2p_models.space import mni_grid

# These bound the page's size.
RESOLUTION, LEVELS, MAX_MAPS = 2, 255, 24
GRID = mni_grid(RESOLUTION)


def blocks(study: StudyResults) -> Iterator[Block]:
    maps = [
        (source, row)
        for source in sources(study, "explain")
        if not source.dataset.phantom
        for row in _list_maps(source).itertuples()
    ]
    if not maps:
        return
    caption = (
        "Mean saliency over a class's test scans, and the difference between the classes, on the "
        f"MNI152 template at {RESOLUTION} mm. Warm colours are above 0 and cool ones below. L and "
        "R are the subject's left and right. Each map has its own scale, and opens at its peak. "
        "Click or drag to move through the brain. The maps are NIfTI files in explain/maps."
    )
    if len(maps) > MAX_MAPS:
        caption += f" The first {MAX_MAPS} of {len(maps)} are here."
    overlays = [
        _overlay(
            f"{source.experiment.name}: {row.model}, {row.group} ({row.n_people:,} subjects)",
            source.folder / row.file,
        )
        for source, row in maps[:MAX_MAPS]
    ]
    warning = study.warning(*(source.dataset.name for source, _ in maps))
    yield Viewer(caption, warning, _packed(template(RESOLUTION)), overlays)


def _list_maps(source: Source) -> pd.DataFrame:
    """The maps over all ages: the differences first, then those of class 1 and of class 0."""
    contrast = "{1} minus {0}".format(*source.experiment.classes)
    differences = by_model(read_above_chance(source, "difference_maps")).assign(group=contrast)
    means = by_model(read_above_chance(source, "maps"))
    maps = pd.concat([differences, means.sort_values("label", ascending=False, kind="stable")])
    return maps[maps["age_bin"] == ALL_AGES]


def _overlay(title: str, path: Path) -> Overlay:
    image = resample_from_to(nib.load(path), (GRID.shape, GRID.affine), order=0)
    voxels = image.get_fdata(dtype=np.float32)
    peak = Volume(voxels, GRID.affine).peak()
    return Overlay(title, _packed(voxels), float(np.abs(voxels).max()) or 1, peak.tolist())


def _packed(voxels: np.ndarray) -> bytes:
    """A .nii.gz file with LEVELS integers of each sign, scaled to give the values back."""
    step = float(np.abs(voxels).max()) / LEVELS or 1
    image = new_image(np.rint(voxels / step).astype(np.int16), GRID.affine, "mni")
    image.header.set_slope_inter(step, 0)
    return gzip.compress(image.to_bytes(), compresslevel=6, mtime=0)
