"""Acquisition artefacts at the levels of the paper's A.4, applied to an image on any grid."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from p2p_models.nn.monai_compat import transforms

# The paper's Table A3: the largest coefficient of the log field, gamma, the share of k-space's
# radius that is cut, degrees, and voxels.
LEVELS = {
    "bias_field": (0.1, 0.2, 0.3),
    "contrast": (0.5, 1.5, 2.0),
    "gibbs": (0.1, 0.2, 0.3),
    "rotation": (1, 2),
    "translation": (1, 2),
}
DIRECTIONS = np.r_[np.eye(3), -np.eye(3)]


class Scan(NamedTuple):
    voxels: np.ndarray  # (X, Y, Z), float32
    voxel_size: np.ndarray  # (3), in mm
    mask: np.ndarray  # The brain of a skull-stripped image, and otherwise every voxel.


def perturbed(scan: Scan, rng: np.random.Generator) -> Iterator[tuple[str, float, np.ndarray]]:
    """`scan` at each of LEVELS. The field, axis and direction are drawn once for all levels."""
    for kind, levels in LEVELS.items():
        seed = int(rng.integers(2**32))
        for level in levels:
            yield kind, level, perturb(scan, kind, level, seed)


def perturb(scan: Scan, kind: str, level: float, seed: int) -> np.ndarray:
    """The voxels after one perturbation. A change of intensity applies inside `scan.mask` only."""
    if kind in ("rotation", "translation"):
        direction = np.random.default_rng(seed).permutation(DIRECTIONS)[0]
        return _move(scan, kind, level * direction)
    # The transforms need magnitudes: on z-scores, a bias field would not change average tissue.
    offset = min(scan.voxels[scan.mask].min(), 0)
    magnitudes = np.where(scan.mask, scan.voxels - offset, 0)[None]
    transform = (
        transforms.RandBiasField(coeff_range=(0, level), prob=1).set_random_state(seed)
        if kind == "bias_field"
        else {"contrast": transforms.AdjustContrast, "gibbs": transforms.GibbsNoise}[kind](level)
    )
    (changed,) = np.abs(np.asarray(transform(magnitudes)))  # type: ignore[operator]
    return np.where(scan.mask, changed + offset, scan.voxels).astype(np.float32)


def _move(scan: Scan, kind: str, amounts: np.ndarray) -> np.ndarray:
    """Rotate rigidly about the centre, or translate: `amounts` is degrees or voxels per axis."""
    matrix, offset = np.eye(3), amounts
    if kind == "rotation":
        rotation = Rotation.from_rotvec(amounts, degrees=True).as_matrix()
        matrix = rotation * scan.voxel_size / scan.voxel_size[:, None]
        centre = (np.array(scan.voxels.shape) - 1) / 2
        offset = centre - matrix @ centre
    return ndimage.affine_transform(scan.voxels, matrix, offset, order=1, mode="nearest")
