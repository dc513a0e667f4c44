"""Operations on volumes that need numpy alone."""

from collections.abc import Sequence

import numpy as np


def bounds(region: np.ndarray) -> tuple[slice, ...]:
    """The smallest box around what is true in `region`, which must not be empty."""
    lines = (np.flatnonzero(region.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1)))
    return tuple(slice(int(line[0]), int(line[-1]) + 1) for line in lines)


def interpolate(volume: np.ndarray, positions: Sequence[np.ndarray]) -> np.ndarray:
    """Sample linearly, axis by axis, at fractional indices. Past an edge its value goes on."""
    volume = volume.T  # The result is then in NIfTI's memory order, like the scans.
    for at, side in zip(positions[::-1], volume.shape, strict=True):
        weights = np.maximum(1 - np.abs(at.clip(0, side - 1) - np.arange(side)[:, None]), 0)
        volume = np.tensordot(volume, weights.astype(np.float32), axes=(0, 0))
    return volume.T


def along_axes(matrices: Sequence[np.ndarray], values: np.ndarray) -> np.ndarray:
    """Multiply each of the last three axes by its own matrix."""
    x, y, z = (matrix.astype(np.float32) for matrix in matrices)
    planes = y @ (np.ascontiguousarray(values, np.float32) @ z.T)
    lead = planes.shape[:-3]
    return (x @ planes.reshape(*lead, x.shape[1], -1)).reshape(*lead, len(x), len(y), len(z))
