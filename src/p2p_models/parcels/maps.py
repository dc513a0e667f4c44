"""Reading an atlas image one parcel at a time, and moving each parcel to the MNI grid."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from p2p_models.errors import StudyError
from p2p_models.imaging.arrays import bounds
from p2p_models.space import Grid

MAX_VOXELS = 512**3  # in one volume: the MNI box at 0.4 mm has fewer
# Saving as scaled integers leaves a trace in every voxel, which would join every patch to every
# parcel. So a value under this share of its map's peak counts as zero.
NOISE_FLOOR = 1e-3


class AtlasImage:
    """A NIfTI or MGH image whose axes are known, and are those of MNI space in any order."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._reading():
            image = nib.load(path, keep_file_open=True)
        if not isinstance(image, nib.Nifti1Pair | nib.MGHImage):
            raise self.error("is in a format that may not say which side is left. Save it as NIfTI")
        self._image = image
        self.affine = self._checked_affine()
        shape = self._image.shape
        if len(shape) < 3 or np.prod(shape[4:]) > 1:
            raise self.error(f"has the shape {shape}, but an atlas has three or four axes")
        if np.prod(shape[:3], dtype=float) > MAX_VOXELS:
            raise self.error(f"has {shape[:3]} voxels, and the limit is 512³")
        self.n_volumes = int(np.prod(shape[3:]))

    def error(self, fault: str) -> StudyError:
        return StudyError(f"The atlas image {self.path} {fault}.")

    def volume(self, index: int) -> np.ndarray:
        """One (X, Y, Z) volume. NaN, which SPM writes outside its mask, is read as 0."""
        later_axes = (index, 0, 0, 0)[: self._image.ndim - 3]
        with self._reading():
            values = self._image.dataobj[:, :, :, *later_axes]
        return np.where(np.isnan(values), 0, values) if values.dtype.kind == "f" else values

    def _checked_affine(self) -> np.ndarray:
        image = self._image
        if isinstance(image, nib.Nifti1Pair):
            coded = (image.get_sform(coded=True), image.get_qform(coded=True))
            matrices = [matrix for matrix, code in coded if code]
        else:
            matrices = [image.affine]
        if not matrices:
            raise self.error(
                "does not say which side is left: its sform and qform codes are both 0"
            )
        if len({np.linalg.det(matrix) > 0 for matrix in matrices}) > 1:
            raise self.error("has a qform that mirrors its sform, so left and right are in doubt")
        affine = matrices[0]
        steps = np.abs(affine[:3, :3])
        along = steps > 1e-3 * steps.max(axis=0)
        if not np.array_equal(along @ along.T, np.eye(3)) or along.sum() != 3:
            raise self.error("is not in MNI space: its axes are oblique, as a scanner's are")
        return affine

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, ValueError, zlib.error, ImageFileError, HeaderDataError) as why:
            raise self.error(f"cannot be read: {why}") from why


@dataclass(frozen=True, eq=False)
class ParcelMap:
    """One parcel in the smallest box that holds it. Its probabilities are `values` × `scale`."""

    values: np.ndarray
    affine: np.ndarray
    scale: float = 1

    @classmethod
    def cropped(cls, volume: np.ndarray, affine: np.ndarray) -> "ParcelMap":
        inside = volume > 0 if volume.dtype.kind != "f" else volume > NOISE_FLOOR * volume.max()
        box = bounds(inside) if inside.any() else (slice(0, 0),) * 3
        moved = affine.copy()
        moved[:3, 3] += affine[:3, :3] @ [side.start for side in box]
        return cls(volume[box] * inside[box], moved)

    @property
    def total_ml(self) -> float:
        voxel_ml = Grid(self.values.shape, self.affine).voxel_ml
        return float(self.values.sum(dtype=float)) * self.scale * voxel_ml

    def on(self, grid: Grid) -> np.ndarray:
        """The mean probability inside each voxel of `grid`, as float32.

        Every source voxel is shared out by overlap, so a parcel keeps its volume and a thin one
        cannot fall between the voxels of a coarser grid.
        """
        to_grid = np.linalg.inv(grid.affine) @ self.affine
        order = np.abs(to_grid[:3, :3]).argmax(axis=1)
        weights = np.minimum(self.values.transpose(order).astype(np.float32) * self.scale, 1)
        box = []
        for axis, source in enumerate(order):
            step, first = to_grid[axis, source], to_grid[axis, 3]
            shares = _overlaps(first + step * np.arange(len(weights)), abs(step), grid.shape[axis])
            touched = np.flatnonzero(shares.any(axis=1))
            box.append(slice(touched[0], touched[-1] + 1) if len(touched) else slice(0, 0))
            weights = np.tensordot(weights, shares[box[-1]], axes=(0, 1))  # this axis goes last
        resampled = np.zeros(grid.shape, np.float32)
        resampled[tuple(box)] = weights
        return resampled


def _overlaps(centres: np.ndarray, width: float, n_voxels: int) -> np.ndarray:
    """(n_voxels, centres): how much of each unit voxel lies in the interval around each centre."""
    voxels = np.arange(n_voxels)[:, None]
    lengths = np.minimum(voxels + 0.5, centres + width / 2) - np.maximum(
        voxels - 0.5, centres - width / 2
    )
    # A header's rounding error must not leak a parcel into the next patch.
    return np.where(lengths > 1e-3, lengths, 0).astype(np.float32)
