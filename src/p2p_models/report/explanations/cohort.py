"""Class differences in saliency: leading parcels, and maps and ranks by age (Figure A9)."""

from collections.abc import Iterator

import matplotlib.figure
import numpy as np
import pandas as pd

from p2p_models.analysis.saliency import ALL_AGES, MIN_PEOPLE_IN_BIN
from p2p_models.config.catalogue import main_model
from p2p_models.reference_data import find_template_file
from p2p_models.report import slices, style
from p2p_models.report.blocks import Block, Paragraph
from p2p_models.report.estimates import by_model, spread_out, with_interval
from p2p_models.report.explanations.selection import read_above_chance
from p2p_models.report.source import Source

LEADING = 10
VIEWS: tuple[slices.View, ...] = ("sagittal", "coronal")


def blocks(source: Source) -> Iterator[Block]:
    too_few = f"fewer than {MIN_PEOPLE_IN_BIN} subjects in a class"
    if source.read("class_differences").empty:
        yield Paragraph(f"Class differences are not estimable with {too_few}.")
    differences = read_above_chance(source, "class_differences")
    if differences.empty:
        return
    contrast = "{1} minus {0}".format(*source.experiment.classes)
    overall = differences[differences["age_bin"] == ALL_AGES]
    leading = by_model(overall[overall["rank"] <= LEADING].sort_values("rank"))
    yield source.table(
        "leading-parcels",
        f"The parcels with the largest difference in mean saliency, {contrast}, in log-odds. The "
        "95% intervals are from a bootstrap over test subjects, for each parcel alone.",
        overall,
        spread_out(
            leading,
            {"Rank": leading["rank"].astype(str)},
            map(style.model_label, leading["model"]),
            lambda row: f"{row.parcel}: {with_interval(row, '+.3f')}",
        ),
        n_labels=1 + leading["model"].nunique(),
    )
    model = main_model(differences["model"])
    differences, maps = (
        table[table["model"] == model] for table in (differences, source.read("difference_maps"))
    )
    yield source.figure(
        "saliency-maps",
        f"The difference in mean saliency of {style.model_label(model)}, {contrast}, by age, on "
        "the MNI152 template. Red parcels separate the classes, and blue ones work against that. "
        "The slices pass through the peak for all ages. L and R are the subject's left and right. "
        f"A bin with {too_few} is left out. Every model's maps are NIfTI files in explain/maps.",
        differences,
        _draw_maps(source, maps),
    )
    binned = differences[differences["age_bin"] != ALL_AGES]
    if len(binned):
        yield source.figure(
            "saliency-ranks",
            "The rank in each age bin of the parcels with the largest difference over all bins, "
            f"for {style.model_label(model)}. The bins mostly hold different subjects.",
            binned,
            _draw_ranks(binned),
        )


def _bins(table: pd.DataFrame) -> list[str]:
    return sorted(set(table["age_bin"]) - {ALL_AGES}, key=lambda name: int(name.split("-")[0]))


def _draw_maps(source: Source, maps: pd.DataFrame) -> matplotlib.figure.Figure:
    maps = maps.set_index("age_bin").loc[[ALL_AGES, *_bins(maps)]]
    template = slices.Volume.load(find_template_file())
    volumes = [source.volume(file) for file in maps["file"]]
    point, top = volumes[0].peak(), max(np.abs(volume.voxels).max() for volume in volumes)
    figure, axes = style.panels(len(VIEWS) * len(maps), len(maps), min(1.8, 7.5 / len(maps)))
    grid = axes.reshape(len(VIEWS), len(maps))
    for row, volume, column in zip(maps.itertuples(), volumes, grid.T, strict=True):
        for view, ax in zip(VIEWS, column, strict=True):
            slices.draw_slice(ax, template, volume, view, point, top, signed=True)
            slices.mark_sides(ax, view)
        ages = "All ages" if row.Index == ALL_AGES else row.Index.replace("-", "–")
        column[0].set_title(f"{ages}\n{row.n_people:,} subjects", fontsize="medium")
    for view, ax in zip(VIEWS, grid[:, 0], strict=True):
        ax.set_ylabel(slices.place(view, point))
    slices.colour_bar(figure, list(axes), top, "Difference in saliency (log-odds)")
    return figure


def _draw_ranks(binned: pd.DataFrame) -> matplotlib.figure.Figure:
    bins = _bins(binned)
    figure, (ax,) = style.panels(1, 1, 1.9)
    persistent = binned.groupby("parcel")["mean"].sum().nlargest(len(style.PARCEL_LOOKS)).index
    ranks = binned.pivot(index="age_bin", columns="parcel", values="rank").reindex(bins)
    ranks = ranks.clip(upper=LEADING + 1)
    for parcel, look in zip(persistent, style.PARCEL_LOOKS, strict=False):
        ax.plot(ranks[parcel].to_numpy(), label=style.short(parcel), **look)
    ax.set_yticks([1, 3, 5, 7, 9, LEADING + 1], [1, 3, 5, 7, 9, f"> {LEADING}"])
    ax.set_xticks(range(len(bins)), [name.replace("-", "–") for name in bins])
    ax.set(xlabel="Age (years)", xlim=(-0.3, len(bins) - 0.7))
    ax.set(ylabel="Rank", ylim=(LEADING + 1.6, 0.4))
    ax.legend(loc="center left", bbox_to_anchor=(1.01, 0.5))
    return figure
