"""Slices of a volume with a heat map over them. The person's left is on the left."""

from typing import Literal

import matplotlib.figure
import nibabel as nib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

View = Literal["sagittal", "coronal", "axial"]
VIEWS: tuple[View, ...] = ("sagittal", "coronal", "axial")  # They cut x, y and z.
EDGES = {"sagittal": "PA", "coronal": "LR", "axial": "LR"}  # What lies to the left and right.
COLOURS, SIGNED_COLOURS = "inferno", "coolwarm"
OPAQUE_FROM = 0.35  # of the scale. Weaker values fade, so that the anatomy shows.


class Volume:
    """Voxels in RAS order, whichever way they came. Their axes must be parallel to the world's."""

    def __init__(self, voxels: np.ndarray, affine: np.ndarray) -> None:
        orientation = nib.io_orientation(affine)
        self.voxels = nib.apply_orientation(voxels, orientation)
        affine = affine @ nib.orientations.inv_ornt_aff(orientation, voxels.shape)
        self.origin, self.steps = affine[:3, 3], np.diag(affine)[:3]

    @classmethod
    def load(cls, path: object) -> "Volume":
        image = nib.Nifti1Image.from_filename(str(path))
        return cls(image.get_fdata(dtype=np.float32), image.affine)

    def peak(self) -> np.ndarray:
        """The RAS point, in mm, in the middle of the voxels that hold the largest absolute value.

        Where they lie apart, as in a parcel of both hemispheres, it is the nearest of them.
        """
        magnitudes = np.abs(self.voxels)
        places = np.argwhere(magnitudes == magnitudes.max())
        nearest = np.linalg.norm(places - places.mean(axis=0), axis=1).argmin()
        return self.origin + self.steps * places[nearest]

    def cut(self, view: View, point: np.ndarray) -> tuple[np.ndarray, tuple[float, ...]]:
        """The slice through a RAS point, with rows from the bottom up, and its extent in mm."""
        axis = VIEWS.index(view)
        index = round((point[axis] - self.origin[axis]) / self.steps[axis])
        low = self.origin - self.steps / 2
        edges = np.delete(np.c_[low, low + self.steps * self.voxels.shape], axis, axis=0)
        return self.voxels.take(index, axis).T, tuple(edges.ravel())


def draw_slice(
    ax: Axes,
    anatomy: Volume,
    heat: Volume | None,
    view: View,
    point: np.ndarray,
    top: float = 1,
    signed: bool = False,
) -> None:
    """Draw `heat` from 0, or `-top` if `signed`, to `top`. `anatomy` is 0 outside the brain."""
    plane, extent = anatomy.cut(view, point)
    inside = plane != 0
    low, high = np.percentile(plane[inside], [0.5, 99.9]) if inside.any() else (0, 1)
    grey = np.where(inside, np.interp(plane, [low, high], [0.05, 0.85]), 0)
    look = {"origin": "lower", "interpolation": "none"}
    ax.imshow(grey, cmap="gray", vmin=0, vmax=1, extent=extent, **look)  # type: ignore[arg-type]
    if heat is not None:
        values, heat_extent = heat.cut(view, point)
        colours = _build_colour_scale(top, signed).to_rgba(values)
        colours[..., 3] = 0.9 * np.minimum(np.abs(values) / (top or 1) / OPAQUE_FROM, 1)
        ax.imshow(colours, extent=heat_extent, **look)  # type: ignore[arg-type]
    ax.set(xticks=[], yticks=[], xlim=extent[:2], ylim=extent[2:])
    ax.spines[:].set_visible(False)


def mark_sides(ax: Axes, view: View) -> None:
    for letter, x, align in zip(EDGES[view], (0.04, 0.96), ("left", "right"), strict=True):
        ax.text(x, 0.96, letter, color="white", ha=align, va="top", transform=ax.transAxes)


def place(view: View, point: np.ndarray) -> str:
    """Where a slice lies, such as "x = −26 (left)"."""
    axis = VIEWS.index(view)
    mm = round(point[axis])
    side = f" ({'left' if mm < 0 else 'right'})" if view == "sagittal" and mm else ""
    return f"{'xyz'[axis]} = {mm}{side}".replace("-", "−")


def _build_colour_scale(top: float, signed: bool) -> ScalarMappable:
    limit = top or 1
    return ScalarMappable(Normalize(-limit * signed, limit), SIGNED_COLOURS if signed else COLOURS)


def colour_bar(figure: matplotlib.figure.Figure, axes: list[Axes], top: float, label: str) -> None:
    """The key of a signed heat map."""
    scale = _build_colour_scale(top, signed=True)
    figure.colorbar(
        scale, ax=axes, label=label, fraction=0.03, pad=0.01, shrink=0.85, panchor=False
    )
