"""The phantom's gates and rollout beside its truth (the paper's Figure 7)."""

from collections.abc import Iterator

import matplotlib.figure
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from p2p_models.analysis.localisation import REPORTED_RANKS
from p2p_models.parcels.phantom import NAMES, SOLIDS
from p2p_models.report import slices, style
from p2p_models.report.blocks import Block, Paragraph, number
from p2p_models.report.source import Source
from p2p_models.space import PHANTOM, mni_grid

MAX_SAMPLES = 4  # whose rollout is on the page
METRICS = {
    **{f"hit_at_{k}": f"Hit@{k}" for k in REPORTED_RANKS},
    "rollout_share": "Share of rollout inside the altered parcels",
}


def blocks(source: Source) -> Iterator[Block]:
    gates, ranks = source.read("gates_and_truth"), source.read("severity_by_rank")
    model = gates["model"].iloc[0]
    yield Paragraph(
        "The phantom is synthetic: spheres and cubes, of which 2 to 4 are altered in each ATR "
        f"sample. Training saw only the class. These results are of {style.model_label(model)} on "
        "held-out ATR samples."
    )
    found = source.read("localisation")
    values = found.set_index("metric")["value"]
    shown = [
        {
            "Measure": title,
            "Model": number(values[name]),
            "Chance": number(values[f"chance_{name}"]),
        }
        for name, title in METRICS.items()
    ]
    caption = "Hit@k is the share of samples with an altered parcel among the k largest gates."
    yield source.table("localisation", caption, found, pd.DataFrame(shown))
    yield source.figure(
        "phantom-gates",
        "The gates of some CN and ATR samples, and the true severity in the same ATR samples.",
        gates,
        _draw_gates(gates),
    )
    yield source.figure(
        "phantom-ranks",
        "Hit@k, and the mean true severity of the parcel at each rank of the gates. The dashed "
        "lines are chance.",
        ranks,
        _draw_ranks(ranks),
    )
    rollout = source.read("rollout")
    if len(rollout := rollout[rollout["model"] == model].sort_values("label").head(MAX_SAMPLES)):
        yield source.figure(
            "phantom-rollout",
            "A slice through each layer of four parcels. Each sample is shown bare, and then with "
            "its attention rollout, on a scale of its own. A frame marks an altered parcel, with "
            "its severity.",
            rollout,
            _draw_rollout(source, rollout, source.read("people").query("model == @model")),
        )


def _draw_gates(table: pd.DataFrame) -> matplotlib.figure.Figure:
    gates, severity = (
        table.pivot(index="subject", columns="parcel", values=name)[NAMES].to_numpy()
        for name in ("gate", "severity")
    )
    altered = severity.any(axis=1)
    figure, axes = style.panels(3, 3, 2.3)
    panels = {
        "Gates, CN": (gates[~altered], gates.max()),
        "Gates, ATR": (gates[altered], gates.max()),
        "True severity, ATR": (severity[altered], severity.max()),
    }
    for (title, (values, top)), ax in zip(panels.items(), axes, strict=True):
        edges = (np.arange(size + 1) + 0.5 for size in values.shape[::-1])
        figure.colorbar(ax.pcolormesh(*edges, values, vmin=0, vmax=top, cmap=slices.COLOURS))
        ax.set(title=title, xlabel="Parcel", xticks=[1, 4, 8, 12, 16], yticks=[])
    axes[0].set_ylabel("Sample")
    return figure


def _draw_ranks(ranks: pd.DataFrame) -> matplotlib.figure.Figure:
    figure, (hits, severity) = style.panels(2, 2, 2.2)
    hits.plot(ranks["rank"], ranks["hit"], "o-", color=style.BLUE, markersize=4, label="gates")
    hits.plot(ranks["rank"], ranks["chance_hit"], "--", color=style.GREY, label="chance")
    hits.set(xlabel="k", ylabel="Hit@k", ylim=(0, 1.05), xticks=ranks["rank"])
    hits.legend(loc="lower right")
    severity.bar(ranks["rank"], ranks["severity"], color=style.BLUE)
    severity.axhline(ranks["severity"].mean(), linestyle="--", color=style.GREY)
    severity.set(xlabel="Gate rank", ylabel="Mean true severity", xticks=ranks["rank"])
    return figure


def _draw_rollout(
    source: Source, rollout: pd.DataFrame, parcels: pd.DataFrame
) -> matplotlib.figure.Figure:
    affine = mni_grid(PHANTOM).affine
    centres = np.array([solid.centre for solid in SOLIDS]) @ affine[:3, :3].T + affine[:3, 3]
    layers = np.unique(centres[:, 2])
    columns = 2 * len(layers)
    figure, axes = style.panels(len(rollout) * columns, columns, 1.2)
    figure.get_layout_engine().set(wspace=0, w_pad=0.02)  # type: ignore[union-attr, call-arg]
    for sample, row in zip(rollout.itertuples(), axes.reshape(-1, 2, len(layers)), strict=True):
        scan, heat = source.scan(sample.subject, sample.session), source.volume(sample.file)
        own = parcels[parcels["subject"] == sample.subject].set_index("parcel")
        severity = own.loc[NAMES, "severity"].to_numpy()
        for z, pair in zip(layers, row.T, strict=True):
            for ax, overlay in zip(pair, (None, heat), strict=True):
                slices.draw_slice(ax, scan, overlay, "axial", np.r_[0, 0, z], heat.voxels.max())
                for parcel in np.flatnonzero((severity > 0) & (centres[:, 2] == z)):
                    _frame(ax, centres[parcel], severity[parcel])
        row[0, 0].set_ylabel(source.experiment.classes[sample.label])
    axes[0].set_title("Volume")
    axes[len(layers)].set_title("Rollout")
    return figure


def _frame(ax: Axes, centre: np.ndarray, severity: float, half: float = 27) -> None:
    x, y = centre[:2, None] + half * np.array([[-1, 1, 1, -1, -1], [-1, -1, 1, 1, -1]])
    ax.plot(x, y, color=style.SKY, linewidth=0.9, scalex=False, scaley=False)
    towards = -1 if centre[1] > 0 else 1
    look = {"color": style.SKY, "fontsize": "small", "ha": "center", "va": "center"}
    ax.text(centre[0], centre[1] + towards * 1.5 * half, f"{severity:.1f}", look)
