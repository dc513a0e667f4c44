"""Smooth fields on grids whose axes run along the world's. Vectors are (3, ...) in RAS mm."""

import numpy as np
import torch

from p2p_models.imaging.arrays import along_axes
from p2p_models.space import Grid


def steps_of(grid: Grid) -> np.ndarray:
    """The signed distance in mm from one voxel to the next, along each axis."""
    return np.diag(grid.affine)[:3]


def axes_of(grid: Grid) -> list[np.ndarray]:
    """The world coordinates of the voxel centres, along each axis."""
    return [
        (start + step * np.arange(side)).astype(np.float32)
        for start, step, side in zip(grid.affine[:3, 3], steps_of(grid), grid.shape, strict=True)
    ]


def apply(affine: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Take `points` (3, ...) through a 4×4 matrix."""
    rows = affine[:3].astype(np.float32)
    return (rows[:, :3] @ points.reshape(3, -1) + rows[:, 3:]).reshape(points.shape)


def regrid(volume: np.ndarray, source: Grid, target: Grid, blur: float = 0) -> np.ndarray:
    """`volume` on another grid, as averages over tents that reach one voxel of the coarser one.

    That is linear interpolation if `target` is finer. `blur` widens the tents by so many mm.
    """
    reaches = np.maximum(abs(steps_of(source)), abs(steps_of(target))) + blur
    tents = [
        np.maximum(1 - abs(new[:, None] - old) / reach, 0)
        for new, old, reach in zip(axes_of(target), axes_of(source), reaches, strict=True)
    ]
    return along_axes([t / np.maximum(t.sum(axis=1, keepdims=True), 1) for t in tents], volume)


def smooth_noise(rng: np.random.Generator, grid: Grid, sigma: float, count: int) -> np.ndarray:
    """(count, X, Y, Z): white noise blurred by a Gaussian of `sigma` mm, with unit variance."""
    kernels = []
    for axis in axes_of(grid):
        knots = np.arange(axis.min() - 2 * sigma, axis.max() + 3 * sigma, 1.5 * sigma)
        kernel = np.exp(-0.5 * np.minimum(abs(axis[:, None] - knots) / sigma, 6) ** 2)
        kernels.append(kernel / np.linalg.norm(kernel, axis=1, keepdims=True))
    shape = (count, *(kernel.shape[1] for kernel in kernels))
    return along_axes(kernels, rng.standard_normal(shape, dtype=np.float32))


def swirl(
    rng: np.random.Generator, grid: Grid, sigma: float, depth: np.ndarray | float = np.inf
) -> np.ndarray:
    """A smooth random vector field without divergence, whose components have about unit variance.

    It is a curl, so it changes shapes and leaves volumes alone. It fades out towards the places
    where `depth`, in mm, is 0.
    """
    fade = np.clip(depth / (2 * sigma), 0, 1, dtype=np.float32)
    potential = sigma * fade * smooth_noise(rng, grid, sigma, 3)

    def slope(component: int, axis: int) -> np.ndarray:
        return np.gradient(potential[component], float(steps_of(grid)[axis]), axis=axis)

    return np.stack([slope(j, i) - slope(i, j) for i, j in ((1, 2), (2, 0), (0, 1))])


def sample(volumes: np.ndarray, grid: Grid, points: np.ndarray) -> np.ndarray:
    """Float32 `volumes` (C, X, Y, Z) at `points` (3, ...), linearly; edge values go on outside."""
    # On a CPU `grid_sample` is vectorised in 2-D only. So the slices are laid end to end as one
    # tall picture, and each point is looked up in the slice before it and the one after.
    slices, height, width = grid.shape
    rows = slices * height
    i, j, k = apply(np.linalg.inv(grid.affine), points).reshape(3, -1)
    before = np.floor(i).clip(0, slices - 2)
    lookups = np.empty((1, 2, len(i), 2), np.float32)
    lookups[..., 0] = k * (2 / (width - 1)) - 1
    lookups[..., 1] = (before * height + j.clip(0, height - 1)) * (2 / (rows - 1)) - 1
    lookups[0, 1, :, 1] += 2 * height / (rows - 1)
    values = torch.nn.functional.grid_sample(
        torch.from_numpy(volumes.reshape(1, -1, rows, width)),
        torch.from_numpy(lookups),
        padding_mode="border",
        align_corners=True,
    ).numpy()[0]
    first, second = values[:, 0], values[:, 1]
    blend = first + (i - before).clip(0, 1) * (second - first)
    return blend.reshape(len(volumes), *points.shape[1:])
