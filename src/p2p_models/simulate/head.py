"""A head around the template's brain: fluid, skull, scalp, face and neck, as T1 shows them."""

import numpy as np
from nibabel.affines import from_matvec

from p2p_models.imaging.transform import grid_points
from p2p_models.simulate.fields import axes_of, regrid, sample, smooth_noise
from p2p_models.simulate.reference import CSF, FINE, MEDIUM, Reference
from p2p_models.space import Grid

CORNER = (-100, -130, -140)
HEAD = Grid((201, 245, 247), from_matvec(np.eye(3), CORNER))
SKETCH = Grid((101, 123, 124), from_matvec(2 * np.eye(3), CORNER))

# Intensities, with white matter at 1.
AIR, BONE, MARROW, MUSCLE, SKIN, CORD, FAT = 0, 0.07, 0.5, 0.42, 0.55, 0.8, 1.25
# Layers, as mm and intensity: outwards from the inside of the skull, and inwards from the skin.
SKULL = ((-0.5, 0.5, 2, 3, 4.5, 5.5), (CSF, BONE, BONE, MARROW, MARROW, BONE))
FLESH = ((-0.5, 0.5, 1.5, 2.5, 5.5, 7), (AIR, SKIN, SKIN, FAT, FAT, MUSCLE))
SKULL_MM, SCALP_MM = 7, 6

# Ellipsoids, as centre and radii in MNI mm. Each is mirrored in the midline.
Ellipsoid = tuple[tuple[float, float, float], tuple[float, float, float]]
OUTLINE: tuple[Ellipsoid, ...] = (
    ((0, 22, -58), (68, 64, 74)),  # face
    ((0, 84, -62), (12, 22, 24)),  # nose
    ((0, -36, -110), (62, 62, 150)),  # neck
    ((80, -22, -42), (7, 15, 28)),  # ear
)
PARTS: tuple[tuple[Ellipsoid, float], ...] = (
    (((31, 46, -37), (18, 27, 16)), FAT),  # orbit
    (((33, 59, -37), (12, 12, 12)), CSF),  # eye
    (((25, 46, -72), (13, 17, 14)), AIR),  # maxillary sinus
    (((6, 52, -62), (4, 36, 18)), AIR),  # nasal cavity
    (((0, 12, -44), (13, 13, 9)), AIR),  # sphenoid sinus
    (((0, -2, -105), (12, 7, 45)), AIR),  # pharynx
    (((52, -32, -52), (18, 15, 14)), BONE),  # petrous bone
    (((0, -44, -125), (19, 21, 70)), MARROW),  # spine
)
CANAL: Ellipsoid = ((0, -46, -110), (11, 10, 70))
SPINAL_CORD: Ellipsoid = ((0, -46, -110), (6.5, 5.5, 70))


def build_head(reference: Reference) -> np.ndarray:
    """The template's brain inside a head, on `HEAD`."""
    skull = sample(reference.skull_distance[None], MEDIUM, grid_points(SKETCH))[0]
    # The distance map ends below the cerebellum, where the skull does not go on.
    skull += np.maximum(MEDIUM.affine[2, 3] - axes_of(SKETCH)[2], 0)
    depth = np.maximum.reduce([SKULL_MM + SCALP_MM - skull, *map(_depth, OUTLINE)])

    marbling = np.exp(0.3 * smooth_noise(np.random.default_rng(0), SKETCH, 2.5, 1)[0])
    head = np.interp(depth, *FLESH) * np.where(depth > FLESH[0][-1], marbling, 1)
    for shape, intensity in PARTS:
        head = _paint(head, _depth(shape), intensity)
    head = _paint(head, SKULL_MM - skull, np.interp(skull, *SKULL))
    head = _paint(head, _depth(CANAL), CSF)
    head = _paint(head, _depth(SPINAL_CORD), CORD)

    brain, mask = regrid(reference.brain, FINE, HEAD)
    return brain + (1 - mask) * regrid(head, SKETCH, HEAD)


def _depth(shape: Ellipsoid) -> np.ndarray:
    """Roughly the mm from each voxel of `SKETCH` to the surface; negative outside."""
    x, y, z = np.ix_(*axes_of(SKETCH))
    squares = sum(
        ((at - mid) / radius) ** 2 for at, mid, radius in zip((abs(x), y, z), *shape, strict=True)
    )
    return (1 - np.sqrt(np.asarray(squares))) * min(shape[1])


def _paint(head: np.ndarray, depth: np.ndarray, intensity: np.ndarray | float) -> np.ndarray:
    """Put `intensity` where `depth` is positive, with partial volumes at the edge."""
    return head + np.clip(0.5 + depth / 2, 0, 1) * (intensity - head)
