"""The map from MNI space to a scan, in which every registration engine ends."""

from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.spatialimages import SpatialImage

from p2p_models.imaging.arrays import along_axes
from p2p_models.imaging.nifti import new_image, save_image
from p2p_models.space import Grid

# ITK keeps vectors in LPS coordinates. The factors are their own inverse.
RAS_TO_LPS = np.array([-1, -1, 1], dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Transform:
    """The MNI point x lies at x + field(x) in the scan's world; the affine part is included.

    `field` is (X, Y, Z, 3) float32, in RAS mm, on a coarse grid whose voxels `affine` takes to
    MNI space. Between them it is interpolated linearly, as ITK does. That grid must enclose every
    grid that the transform is used on, and have parallel axes.
    """

    field: np.ndarray
    affine: np.ndarray

    def save(self, path: str | Path) -> None:
        """Write an ITK displacement field, which `ants.apply_transforms` takes as it is."""
        vectors = (self.field * RAS_TO_LPS).astype(np.float32, copy=False)
        image = new_image(vectors[:, :, :, None, :], self.affine)
        image.header.set_intent("vector")
        save_image(image, Path(path))

    @classmethod
    def load(cls, path: str | Path) -> "Transform":
        image = nib.Nifti1Image.from_filename(path)
        return cls(image.get_fdata(dtype=np.float32)[:, :, :, 0, :] * RAS_TO_LPS, image.affine)

    def jacobian(self, grid: Grid) -> np.ndarray:
        """Volume in the scan per volume in MNI space, at each voxel of `grid`; float32."""
        positions = self._positions()
        (a, b, c), (d, e, f), (g, h, i) = (_mean_edge(positions, axis) for axis in range(3))
        cells = a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)
        cells /= float(np.linalg.det(self.affine))
        return _interpolate(cells, [nodes - 0.5 for nodes in self._nodes(grid)])

    def resample(self, image: SpatialImage, grid: Grid, nearest: bool = False) -> np.ndarray:
        """The scan's `image` on `grid`, 0 where the scan ends.

        Linear interpolation gives float32. `nearest` is for masks and labels, and keeps their type.
        """
        import torch  # Late, as those who only read Jacobians should not wait for it.

        voxels = np.asanyarray(image.dataobj)
        # Transposed, a NIfTI array is contiguous and has its axes in `grid_sample`'s order.
        volume = torch.from_numpy(np.require(voxels.T, np.float32, ["C", "W"]))
        sides = np.array(voxels.shape)
        to_cube = nib.affines.from_matvec(np.diag(2 / sides), 1 / sides - 1)
        to_cube = (to_cube @ np.linalg.inv(image.affine)).astype(np.float32)
        coarse = np.tensordot(to_cube[:3, :3], self._positions(), 1)
        coarse += to_cube[:3, 3, None, None, None]
        points = _interpolate(coarse, self._nodes(grid))
        # On a CPU `grid_sample` gives each thread whole items of a batch: make the slices a batch.
        values = torch.nn.functional.grid_sample(
            volume.expand(grid.shape[0], 1, -1, -1, -1),
            torch.from_numpy(points).movedim(0, -1)[:, None],
            mode="nearest" if nearest else "bilinear",
            padding_mode="border",
            align_corners=False,
        ).numpy()[:, 0, 0]
        for coordinate in points:
            values[np.abs(coordinate) > 1] = 0
        return values.astype(voxels.dtype) if nearest else values

    def _positions(self) -> np.ndarray:
        """(3, X, Y, Z): where each of the field's voxels lies in the scan's world."""
        points = grid_points(Grid(self.field.shape[:3], self.affine))
        return points + np.moveaxis(self.field, -1, 0)

    def _nodes(self, grid: Grid) -> list[np.ndarray]:
        """For each axis, the voxel centres of `grid` as fractional indices into the field."""
        matrix, start = nib.affines.to_matvec(np.linalg.inv(self.affine) @ grid.affine)
        steps = np.diag(matrix)
        nodes = [start[axis] + steps[axis] * np.arange(grid.shape[axis]) for axis in range(3)]
        enclosed = all(
            indices.min() > -0.51 and indices.max() < side - 0.49
            for indices, side in zip(nodes, self.field.shape[:3], strict=True)
        )
        if not (enclosed and np.allclose(matrix, np.diag(steps), atol=1e-6)):
            raise ValueError(
                "The transform's grid must enclose the target grid, with parallel axes"
            )
        return nodes


def field_grid(spacing: float) -> Grid:
    """The smallest LAS grid with this spacing in mm that encloses both MNI grids."""
    first, last = np.array([94.0, -130.0, -76.0]), np.array([-96.0, 94.0, 114.0])
    steps = spacing * np.sign(last - first)
    shape = tuple(int(cells) + 1 for cells in np.ceil((last - first) / steps))
    return Grid(shape, nib.affines.from_matvec(np.diag(steps), first))


def grid_points(grid: Grid) -> np.ndarray:
    """(3, X, Y, Z) float32: the RAS coordinates of every voxel."""
    i, j, k = np.indices(grid.shape, dtype=np.float32, sparse=True)
    rows = grid.affine[:3].astype(np.float32)
    return np.stack([row[0] * i + row[1] * j + row[3] + row[2] * k for row in rows])


def _mean_edge(positions: np.ndarray, axis: int) -> np.ndarray:
    """(3, X-1, Y-1, Z-1): the mean of the four edges along `axis` of each cell of the field."""
    edges = np.diff(positions, axis=axis + 1)
    for other in {1, 2, 3} - {axis + 1}:
        front = edges.swapaxes(0, other)
        edges = (front[1:] + front[:-1]).swapaxes(0, other)
    return edges / 4


def _interpolate(values: np.ndarray, nodes: list[np.ndarray]) -> np.ndarray:
    """Sample the last three axes linearly, one by one, at fractional indices clamped to them."""
    weights = [
        np.maximum(1 - np.abs(at.clip(0, side - 1)[:, None] - np.arange(side)), 0)
        for at, side in zip(nodes, values.shape[-3:], strict=True)
    ]
    return along_axes(weights, values)
