"""The one look of all figures."""

from collections.abc import Iterable
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from p2p_models.config.catalogue import NETWORKS

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
SKY, PURPLE, BLACK, GREY = "#56B4E9", "#CC79A7", "#222222", "#8A8A8A"
WARNING = "#9A3F00"  # dark enough to read as small text
WIDTH = 9.0  # inches

# Each model's colour and description, in the order in which models are shown.
MODELS = {
    "sa": (GREEN, "single scan"),
    "sl": (BLUE, "scan-level history"),
    "pl": (PURPLE, "parcel-level history"),
    "pl_b": ("#882255", "joint history"),
    "sl_e2e": (SKY, "trained end to end"),
    "resnet152": ("#999933", "ResNet"),
    "resnet_gru": ("#6B6B1F", "ResNet + GRU"),
    "resnet_lt": ("#BBAA33", "ResNet + LT"),
    "densenet121": (VERMILION, "DenseNet"),
    "densenet_gru": ("#8C3B00", "DenseNet + GRU"),
    "densenet_lt": ("#EE8866", "DenseNet + LT"),
    "vit": ("#332288", "ViT"),
    "vit_gru": ("#7766CC", "ViT + GRU"),
    "vit_lt": ("#AA4499", "ViT + LT"),
    "regional": (ORANGE, "baseline, no network"),
    "schedule": (BLACK, "baseline, no image"),
    "age": (GREY, "age alone"),
    "metadata": ("#555555", "metadata alone"),
}
_ADDED = [name for name in NETWORKS if name not in MODELS]
MODELS |= {name: (f"C{number}", "added network") for number, name in enumerate(_ADDED)}
GROUP_ORDER = ("CN", "MCI", "sMCI", "pMCI", "AD")
# Colours and markers: those of the usual diagnoses, and those that any others take in turn.
DIAGNOSES = {"CN": (BLUE, "o"), "MCI": (GREEN, "^"), "AD": (VERMILION, "s")}
SPARE = (
    (PURPLE, "D"),
    (ORANGE, "v"),
    (SKY, "P"),
    (BLACK, "X"),
    (GREY, "*"),
    (PURPLE, "<"),
    (SKY, ">"),
)
# The colour and marker of each parcel that a plot follows.
PARCEL_LOOKS: list[dict[str, Any]] = [
    {"color": colour, "marker": marker, "markersize": 4.5, "linewidth": 1.3}
    for colour, marker in zip(
        (VERMILION, BLUE, GREEN, ORANGE, PURPLE, BLACK),
        "os^DvP",
        strict=True,
    )
]

RC: dict[Any, Any] = {
    "text.parse_math": False,  # A name such as $x$ is text.
    "font.size": 9.5,
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": BLACK,
    "ytick.labelcolor": BLACK,
    "grid.color": "#E6E6E6",
    "figure.constrained_layout.wspace": 0.05,
    "figure.constrained_layout.hspace": 0.06,
    "legend.frameon": False,
    "savefig.dpi": 200,  # of the dense layers, which are bitmaps so that size is bounded
    "svg.fonttype": "none",
    "svg.hashsalt": "p2p",  # The same figure gives the same file.
}


def panels(count: int, columns: int, height: float, **options: Any) -> tuple[Figure, np.ndarray]:
    """A page-wide figure and its `count` axes, in rows that are `height` inches high."""
    rows = -(-count // columns)
    figure = Figure(figsize=(WIDTH, rows * height + 0.5), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options).ravel()
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def model_order(models: Iterable[str]) -> list[str]:
    return sorted(set(models), key=list(MODELS).index)


def model_colour(model: str) -> str:
    return MODELS[model][0]


def model_label(model: str) -> str:
    return f"{model} ({MODELS[model][1]})"


def short(name: str, limit: int = 44) -> str:
    """A name, cut in the middle: a parcel's side may be at either end."""
    name, half = name.removesuffix(" division"), limit // 2
    return name if len(name) <= limit else f"{name[: half - 1]}…{name[-half:]}"


def group_order(groups: Iterable[str]) -> list[str]:
    """From healthy to ill, and then any others by name."""
    present = set(groups)
    return [name for name in GROUP_ORDER if name in present] + sorted(present - set(GROUP_ORDER))


def diagnosis_looks(diagnoses: Iterable[str]) -> dict[str, dict[str, Any]]:
    """The colour, marker and label that each diagnosis is plotted with."""
    spare = cycle(SPARE)
    looks = {name: DIAGNOSES.get(name) or next(spare) for name in group_order(diagnoses)}
    return {name: {"color": c, "marker": m, "label": name} for name, (c, m) in looks.items()}


def legend(figure: Figure, keys: list[Any]) -> None:
    """One key for all panels, above them."""
    figure.legend(handles=keys, loc="outside upper right", ncols=5)


def dots(count: int) -> dict[str, Any]:
    """How to plot `count` scans: the more there are, the smaller and fainter."""
    size, alpha = (
        np.interp(count, [10, 300, 5000], [6, 4, 2]),
        np.interp(count, [10, 300], [1, 0.4]),
    )
    return {
        "linestyle": "",
        "markersize": size,
        "markeredgewidth": 0,
        "alpha": alpha,
        "rasterized": count > 500,
    }
