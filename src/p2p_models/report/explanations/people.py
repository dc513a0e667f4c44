"""Chosen people's attention rollout and parcel saliency, visit by visit (Figure 6)."""

from collections.abc import Iterator

import matplotlib.figure
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from p2p_models.report import slices, style
from p2p_models.report.blocks import Block, Paragraph
from p2p_models.report.estimates import by_model
from p2p_models.report.explanations.selection import read_above_chance
from p2p_models.report.source import Source

MAX_PEOPLE, MAX_VISITS, N_PARCELS = 6, 4, 5  # on the page
VIEW: slices.View = "coronal"


def blocks(source: Source) -> Iterator[Block]:
    rollout, saliency = read_above_chance(source, "rollout"), source.read("people")
    if rollout.empty:
        return
    if (rollout["model"] != "sa").any():
        rollout = rollout[rollout["model"] != "sa"]
    people = list(rollout.groupby("subject"))
    for subject, visits in people[:MAX_PEOPLE]:
        classes = source.experiment.classes
        yield source.figure(
            "rollout",
            f"sub-{subject}, {classes[visits['label'].iloc[-1]]} at the last visit shown. Left: "
            "attention rollout through parcels and time for the prediction at that visit, in the "
            "person's own brain, brighter where there is more. Above each slice are the age and "
            f"the probability of {classes[1]} at that visit. Right: the saliency of the leading "
            f"parcels in the prediction at each visit. Above 0 it favours {classes[1]}.",
            visits,
            _draw(source, by_model(visits), saliency[saliency["subject"] == subject]),
            subject,
        )
    if len(people) > MAX_PEOPLE:
        yield Paragraph(f"The rollouts of all {len(people)} people are in explain/rollout.")


def _draw(source: Source, visits: pd.DataFrame, saliency: pd.DataFrame) -> matplotlib.figure.Figure:
    models = visits.groupby("model", sort=False)
    n_visits = visits["session"].nunique()
    shown = np.linspace(n_visits - 1, 0, min(n_visits, MAX_VISITS)).round().astype(int)[::-1]
    scans = [source.scan(row.subject, row.session) for row in visits.iloc[shown].itertuples()]
    columns = len(shown) + 1
    widths = [1] * len(shown) + [1.3]
    figure, axes = style.panels(models.ngroups * columns, columns, 1.75, width_ratios=widths)
    for (model, own), (*views, lines) in zip(models, axes.reshape(-1, columns), strict=True):
        heat = [source.volume(file) for file in own["file"].iloc[shown]]
        for volume, scan in zip(heat, scans, strict=True):
            volume.voxels = volume.voxels * (scan.voxels != 0)  # Patches reach past the brain.
        strongest = max(heat, key=lambda volume: volume.voxels.max())
        point, top = strongest.peak(), _bright(strongest)
        for ax, scan, volume, row in zip(
            views, scans, heat, own.iloc[shown].itertuples(), strict=True
        ):
            slices.draw_slice(ax, scan, volume, VIEW, point, top)
            slices.mark_sides(ax, VIEW)
            ax.set_title(
                f"{row.age:.1f} y, p {row.probability:.2f}", weight="normal", size="medium"
            )
        views[0].set_ylabel(f"{model}, {slices.place(VIEW, point)}")
        _draw_saliency(lines, saliency[saliency["model"] == model])
    return figure


def _bright(heat: slices.Volume) -> float:
    """The top of the colour scale. The few hottest patches would hide the rest."""
    return float(np.percentile(heat.voxels[heat.voxels > 0], 99))


def _draw_saliency(ax: Axes, saliency: pd.DataFrame) -> None:
    leading = saliency.groupby("parcel")["saliency"].mean().abs().nlargest(N_PARCELS).index
    for parcel, look in zip(leading, style.PARCEL_LOOKS, strict=False):
        own = saliency[saliency["parcel"] == parcel]
        ax.plot(own["age"], own["saliency"], label=style.short(parcel, 36), **look)
    ax.axhline(0, color=style.GREY, linewidth=0.8)
    ax.set(xlabel="Age (years)", ylabel="Saliency")
    ax.locator_params(nbins=3)
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small")
