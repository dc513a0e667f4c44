"""The person's volumes against those of the training cohort's controls."""

from collections.abc import Iterator

import matplotlib.figure
import numpy as np
import pandas as pd

from p2p_models.analysis.volumes import structure_parcels
from p2p_models.prediction.case import Case
from p2p_models.prediction.controls import Controls
from p2p_models.report import style
from p2p_models.report.blocks import Block, Cautions, Figure, Paragraph

N_VOLUMES = 4


def blocks(case: Case) -> Iterator[Block]:
    controls, names = case.predictor.controls, case.predictor.parcellation.names
    ages = case.person.history[["session", "age"]]
    parcels = case.tables["parcels"].dropna(subset="volume_ml").merge(ages, on="session")
    if parcels.empty:
        yield Paragraph("There are no volumes. They need a scan that is not yet in MNI space.")
        return
    structures = structure_parcels(names).values()
    leading = case.select_salient_parcels(N_VOLUMES)["parcel"]
    chosen = list(dict.fromkeys([*(name for own in structures for name in own), *leading]))
    if not chosen:
        yield Paragraph("The parcels' volumes are in parcels.tsv.")
        return
    against = "The training cohort had too few controls with volumes to compare them with."
    if controls:
        against = (
            f"The grey line is the median of {controls.people} {controls.group} people of the "
            f"training cohort, aged {controls.ages[0]:g} to {controls.ages[1]:g}, and 95% of "
            "such people are expected in the band."
        )
    if case.manifest.preprocessing.registration == "affine":
        yield Cautions(["An affine registration measures the volume of a region poorly."])
    yield Figure(
        "volumes",
        f"This person's volumes, not adjusted for head size or sex. {against}",
        parcels,
        case.warning,
        _draw(parcels, {name: names.index(name) for name in chosen[:N_VOLUMES]}, controls),
    )


def _draw(
    parcels: pd.DataFrame, chosen: dict[str, int], controls: Controls | None
) -> matplotlib.figure.Figure:
    """A panel for each of `chosen`, which gives the parcels' places in the atlas by name."""
    figure, axes = style.panels(len(chosen), 2, 2.0)
    for (name, place), ax in zip(chosen.items(), axes, strict=True):
        if controls:
            ages = np.linspace(*controls.ages)
            low, median, high = (controls.quantile(q, ages)[:, place] for q in (0.025, 0.5, 0.975))
            ax.fill_between(ages, low, high, color=style.GREY, alpha=0.2, linewidth=0)
            ax.plot(ages, median, color=style.GREY)
        own = parcels[parcels["parcel"] == name]
        ax.plot(own["age"], own["volume_ml"], "o-", color=style.VERMILION)
        ax.set(title=style.short(name), xlabel="Age (years)", ylabel="Volume (mL)")
    return figure
