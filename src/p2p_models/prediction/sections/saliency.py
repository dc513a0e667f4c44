"""The parcels behind the latest prediction."""

from collections.abc import Iterator

import matplotlib.figure
import numpy as np
import pandas as pd

from p2p_models.explain.maps import parcel_map
from p2p_models.parcels.parcellation import Parcellation
from p2p_models.prediction.case import Case
from p2p_models.report import slices, style
from p2p_models.report.blocks import Block, Figure, Paragraph, Table, number

N_PARCELS = 8  # whose saliency is listed


def blocks(case: Case) -> Iterator[Block]:
    latest, parcels = case.latest, case.latest_parcels
    leading = case.select_salient_parcels(N_PARCELS)
    if leading.empty:
        yield Paragraph(_describe_omission(case))
        return
    negative_class, positive_class = case.manifest.classes
    scan = slices.Volume.load(case.person.files(latest.session).preprocessed)
    yield Figure(
        "saliency",
        f"How far each parcel moves {case.manifest.main_model} towards {positive_class} (red) or "
        f"{negative_class} (blue) at session {latest.session}, against the mean {negative_class} "
        "training scan. It is the mean over folds, on the subject's own scan in MNI space. "
        "The model fits those scans best, so a new control tends to lie above 0 too. "
        "Saliency shows what the model used, which need not be where the brain is abnormal.",
        parcels,
        case.warning,
        _draw(scan, parcels["saliency"].to_numpy(), case.predictor.parcellation),
    )
    columns = {
        "Saliency (log-odds)": ("saliency", "+.3f"),
        "Volume (mL)": ("volume_ml", ".2f"),
        "Controls' median (mL)": ("control_ml", ".2f"),
    }
    shown = pd.DataFrame({"Parcel": leading["parcel"]})
    for title, (name, spec) in columns.items():
        if leading[name].notna().any():
            shown[title] = [number(value, spec) for value in leading[name]]
    if leading["centile"].notna().any():
        shown["Centile"] = leading["centile"].map(_centile)
    caption = f"The leading parcels of the {len(parcels)}, by absolute saliency."
    yield Table("parcels", caption, leading, "", shown)


def _describe_omission(case: Case) -> str:
    if not case.is_above_chance:
        return (
            f"No parcels are shown: without a 95% interval of the AUC above 0.5, "
            f"{case.manifest.main_model} supports no anatomical conclusion."
        )
    if case.latest_parcels["saliency"].isna().any():
        return (
            "No parcels are shown, as this bundle has no reference embedding to compare with. It "
            "was made by an earlier release, or from too few training controls. In the first case, "
            "run its study again with this release."
        )
    return "No parcel moves the latest prediction away from that for the reference."


def _centile(value: float) -> str:
    return "< 1" if value < 1 else "> 99" if value > 99 else number(value, ".0f")


def _draw(
    scan: slices.Volume, saliency: np.ndarray, parcellation: Parcellation
) -> matplotlib.figure.Figure:
    """Three slices through the strongest parcel."""
    heat = slices.Volume(parcel_map(saliency, parcellation), parcellation.grid.affine)
    point, top = heat.peak(), float(np.abs(heat.voxels).max())
    x, y, z = scan.voxels.shape
    figure, axes = style.panels(3, 3, 2.6, width_ratios=[y / z, x / z, x / y])  # One height.
    for view, ax in zip(slices.VIEWS, axes, strict=True):
        slices.draw_slice(ax, scan, heat, view, point, top, signed=True)
        slices.mark_sides(ax, view)
        ax.set_title(slices.place(view, point), weight="normal")
    slices.colour_bar(figure, list(axes), top, "Saliency (log-odds)")
    return figure
