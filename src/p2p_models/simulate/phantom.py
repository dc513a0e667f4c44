"""Drawing and writing the phantom's volumes (the paper's A.2)."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from p2p_models.config.phantom import PhantomDataset
from p2p_models.derivatives import ScanFiles
from p2p_models.files import write_tsv
from p2p_models.imaging.nifti import new_image, save_image
from p2p_models.imaging.records import Record, checksum
from p2p_models.parcels.phantom import SOLIDS
from p2p_models.simulate.cohort import Dice
from p2p_models.simulate.phantom_samples import (
    ID_PREFIX,
    SESSION,
    draw_changes,
    list_samples,
    truth_table,
)
from p2p_models.space import PHANTOM, mni_grid

# Each parcel's own look, on a background of 0.
BRIGHTNESS = np.linspace(0.6, 1.0, len(SOLIDS))[7 * np.arange(len(SOLIDS)) % len(SOLIDS)]
INNER_CONTRAST = 0.3  # of the brightness
# What each change does at full strength. That of the contrast removes it all.
CONTRACTION, EXPANSION = 0.3, 0.25  # of the radius
DARKENING = 0.5
TEXTURE, GRAIN = 0.3, 2  # Its spread as a share of the brightness, and its grain in voxels.
# What every sample has.
NOISE = 0.04
BIAS = 0.03  # The spread of each coefficient of the log field, a quadratic along each axis.
STEP = 1 / 64  # Intensities are stored as int8, in steps of this size.


def write_phantom(
    settings: PhantomDataset, seed: int, name: str, derivatives: Path, truth: Path, threads: int
) -> None:
    """Write each sample's volume and record under `derivatives`, and last `truth`."""
    truth.unlink(missing_ok=True)
    for earlier in list(derivatives.glob(f"sub-{ID_PREFIX}*/")):
        shutil.rmtree(earlier)
    samples = list_samples(settings.samples, name)
    dice = Dice.of(settings, seed, name)

    def write_sample(subject: str, diagnosis: str) -> np.ndarray:
        rng = dice.stream(subject)
        magnitudes = draw_changes(rng, diagnosis)
        volume = acquire(draw_parcels(magnitudes, rng), rng)
        _save(volume, ScanFiles(derivatives, subject, SESSION))
        return magnitudes

    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        magnitudes = list(pool.map(write_sample, samples["subject"], samples["diagnosis"]))
    write_tsv(truth_table(samples, np.stack(magnitudes)), truth)


def draw_parcels(magnitudes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The volume without bias or noise, given the magnitudes (parcels, CHANGES)."""
    volume = np.zeros(mni_grid(PHANTOM).shape, np.float32)
    for number, solid in enumerate(SOLIDS):
        contraction, expansion, intensity, texture, contrast = magnitudes[number]
        box, offsets = solid.offsets(1 - CONTRACTION * contraction + EXPANSION * expansion)
        depth = solid.depth(offsets)
        look = 1 + INNER_CONTRAST * (1 - contrast) * _structure(number, offsets, depth)
        if texture:
            grains = np.arange(len(depth)) // GRAIN
            speckle = rng.standard_normal((grains[-1] + 1,) * 3)[np.ix_(grains, grains, grains)]
            look += TEXTURE * texture * speckle
        volume[box] += (depth <= 1) * BRIGHTNESS[number] * (1 - DARKENING * intensity) * look
    return volume


def acquire(volume: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`volume` under a smooth bias field, with white noise."""
    place = np.linspace(-1, 1, len(volume))
    x, y, z = np.exp(np.polynomial.legendre.legval(place, rng.normal(0, BIAS, (3, 3))), dtype="f4")
    noise = NOISE * rng.standard_normal(volume.shape, np.float32)
    return volume * (x[:, None, None] * np.outer(y, z)) + noise


def _structure(number: int, offsets: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """From −1 to 1: in turn shells, stripes and a chequer, which scale with the parcel."""
    match number % 3:
        case 0:
            return np.cos(2 * np.pi * depth)
        case 1:
            return np.cos(2 * np.pi * offsets[number % 2])
        case _:
            return np.cos(1.5 * np.pi * offsets).prod(axis=0)


def _save(volume: np.ndarray, files: ScanFiles) -> None:
    stored = np.floor(volume / STEP).clip(-128, 127).astype(np.int8)
    image = new_image(stored, mni_grid(PHANTOM).affine, "aligned")
    # No voxel is exactly 0, which in a preprocessed scan means "outside the mask".
    image.header.set_slope_inter(STEP, STEP / 2)
    save_image(image, files.preprocessed)
    Record(checksum=checksum(stored)).save(files.record)
