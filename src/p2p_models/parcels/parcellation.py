"""An atlas on the shared MNI grid: its voxel maps and its patch membership. Needs numpy alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from p2p_models.files import atomic
from p2p_models.space import PATCH, Grid, mni_grid


@dataclass(frozen=True, eq=False)
class Parcellation:
    """The parcels of an atlas on `mni_grid(resolution)`.

    `membership` is the paper's M, (patches, parcels) in `space.to_patches` order. A row sums to 1,
    or to 0 for a patch that no parcel touches.

    The voxel maps are the rows of a compressed sparse matrix: parcel p has the probabilities
    `probabilities[starts[p]:starts[p + 1]]` at the same slice of `voxels`, which numbers the
    grid's voxels in C order.
    """

    names: list[str]
    resolution: int
    membership: np.ndarray
    starts: np.ndarray
    voxels: np.ndarray
    probabilities: np.ndarray

    @classmethod
    def from_maps(cls, names: list[str], resolution: int, maps: Iterable[np.ndarray]) -> Self:
        """From one (X, Y, Z) probability map per name. Only one is held at a time."""
        voxels, probabilities = [], []
        for _, probability in zip(names, maps, strict=True):
            voxels.append(np.flatnonzero(probability > 0).astype(np.int32))
            probabilities.append(probability.take(voxels[-1]).astype(np.float32))
        sums = _patch_sums(zip(voxels, probabilities, strict=True), mni_grid(resolution))
        totals = sums.sum(axis=1, keepdims=True)
        return cls(
            names=list(names),
            resolution=resolution,
            membership=(sums / np.where(totals > 0, totals, 1)).astype(np.float32),
            starts=np.cumsum([0, *map(len, voxels)], dtype=np.int32),
            voxels=np.concatenate(voxels),
            probabilities=np.concatenate(probabilities),
        )

    @property
    def grid(self) -> Grid:
        return mni_grid(self.resolution)

    def sparse_map(self, parcel: int) -> tuple[np.ndarray, np.ndarray]:
        """The voxels of the parcel with this index, and its probability in each."""
        span = slice(self.starts[parcel], self.starts[parcel + 1])
        return self.voxels[span], self.probabilities[span]

    def patch_sums(self) -> np.ndarray:
        """(patches, parcels): each parcel's probability, summed over each patch."""
        return _patch_sums(map(self.sparse_map, range(len(self.names))), self.grid)

    def save(self, path: str | Path) -> None:
        with atomic(path) as partial, partial.open("wb") as file:
            np.savez(file, **vars(self))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
        names, resolution = arrays.pop("names").tolist(), int(arrays.pop("resolution"))
        return cls(names, resolution, **arrays)


def _patch_sums(sparse_maps: Iterable[tuple[np.ndarray, np.ndarray]], grid: Grid) -> np.ndarray:
    patches = np.arange(np.prod(grid.patch_shape), dtype=np.int32).reshape(grid.patch_shape)
    patch_of_voxel = patches.repeat(PATCH, 0).repeat(PATCH, 1).repeat(PATCH, 2)
    sums = [
        np.bincount(patch_of_voxel.take(voxels), probabilities, minlength=patches.size)
        for voxels, probabilities in sparse_maps
    ]
    return np.stack(sums, axis=1)
