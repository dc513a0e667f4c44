"""The MNI152 grids that all scans share, and the patches that tile them."""

from dataclasses import dataclass

import numpy as np

PATCH = 8
# FSL's MNI152 boxes by voxel size in mm. Both start at the same voxel centre and are stored LAS.
FSL_SHAPES = {1: (182, 218, 182), 2: (91, 109, 91)}
FSL_ORIGIN = (90.0, -126.0, -72.0)
# Stands for the resolution of the synthetic phantom, which is no brain and has a grid of its own.
PHANTOM = 0
PHANTOM_SIDE, PHANTOM_VOXEL = 96, 2.0


@dataclass(frozen=True, eq=False)
class Grid:
    """A box of voxels. `affine` takes voxel indices to RAS millimetres."""

    shape: tuple[int, ...]
    affine: np.ndarray

    @property
    def patch_shape(self) -> tuple[int, ...]:
        return tuple(side // PATCH for side in self.shape)

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.affine))) / 1000


def mni_grid(resolution: int) -> Grid:
    """FSL's grid, padded evenly to whole patches: 184×224×184 at 1 mm, 96×112×96 at 2 mm."""
    if resolution == PHANTOM:
        affine = np.diag([PHANTOM_VOXEL] * 3 + [1.0])
        affine[:3, 3] = -PHANTOM_VOXEL * (PHANTOM_SIDE - 1) / 2
        return Grid((PHANTOM_SIDE,) * 3, affine)
    inner = np.array(FSL_SHAPES[resolution])
    padding = -inner % PATCH
    steps = resolution * np.array([-1.0, 1.0, 1.0])
    affine = np.diag([*steps, 1.0])
    affine[:3, 3] = FSL_ORIGIN - steps * (padding // 2)
    return Grid(tuple(int(side) for side in inner + padding), affine)


def to_patches(volume: np.ndarray) -> np.ndarray:
    """(X, Y, Z) to (patches, 512). Patches, and the voxels of each, are numbered in C order."""
    x, y, z = (side // PATCH for side in volume.shape)
    blocks = volume.reshape(x, PATCH, y, PATCH, z, PATCH).transpose(0, 2, 4, 1, 3, 5)
    return blocks.reshape(-1, PATCH**3)
