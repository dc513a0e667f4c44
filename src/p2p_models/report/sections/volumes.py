"""Hippocampal and ventricular volume against age, where the atlas has those parcels."""

from collections.abc import Iterator

import matplotlib.figure
import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from p2p_models.analysis.quality import checked_scans
from p2p_models.analysis.volumes import (
    BAND_YEARS,
    MIN_PEOPLE_IN_BAND,
    medians_by_age,
    structure_parcels,
    structure_volumes,
)
from p2p_models.report import style
from p2p_models.report.blocks import Block, Cautions, Figure, Heading, file_name
from p2p_models.report.content import StudyResults

AFFINE_ONLY = (
    "An affine registration scales every parcel alike, so these volumes show the size of the "
    "brain and not the atrophy of a region."
)


def blocks(study: StudyResults) -> Iterator[Block]:
    for dataset in study.datasets:
        passed = checked_scans(dataset.scans, dataset.qc).query("not failed")
        volumes = structure_volumes(dataset.volumes, passed)
        if volumes.empty:
            continue
        sums = "; ".join(map(" + ".join, structure_parcels(dataset.volumes.columns).values()))
        yield Heading(f"Dataset “{dataset.name}”")
        if study.preprocessing.registration == "affine" and dataset.settings.input != "mni":
            yield Cautions([AFFINE_ONLY])
        yield Figure(
            file_name("volumes", dataset.name),
            "Each scan that passed QC, by the diagnosis at its visit. Lines join the medians of "
            f"{BAND_YEARS}-year bands with at least {MIN_PEOPLE_IN_BAND} people. Volumes come from "
            f"the transform to the template, and are not adjusted for head size. Parcels: {sums}.",
            volumes,
            study.warning(dataset.name),
            _draw(volumes, medians_by_age(volumes)),
        )


def _draw(volumes: pd.DataFrame, medians: pd.DataFrame) -> matplotlib.figure.Figure:
    structures = volumes.groupby("structure")
    figure, axes = style.panels(structures.ngroups, 2, 3.0)
    looks = style.diagnosis_looks(volumes["diagnosis"])
    outline = [withStroke(linewidth=4, foreground="white")]
    for (structure, scans), ax in zip(structures, axes, strict=True):
        for diagnosis, look in looks.items():
            group = scans[scans["diagnosis"] == diagnosis]
            ax.plot(group["age"], group["volume_ml"], **look, **style.dots(len(scans)))
            trend = medians.query("structure == @structure and diagnosis == @diagnosis")
            if len(trend) > 1:  # A lone median would pass for a scan.
                ax.plot(trend["age"], trend["volume_ml"], **look, path_effects=outline, zorder=3)
        ax.set(xlabel="Age (years)", ylabel="Volume (mL)", title=structure)
    style.legend(figure, [Line2D([], [], **look) for look in looks.values()])
    return figure
