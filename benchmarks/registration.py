"""Registration alone: ours beside Greedy, in time and in label overlap.

    python -m benchmarks.registration DATA [--json FILE]

DATA/labelled holds the skull-stripped scans and labels of the MICCAI 2012 multi-atlas challenge,
as <scan>_brain.nii.gz and <scan>_labels.nii.gz. Each time runs from the scan's file to the
transform's file, in a process that has its imports done. Both get torch's number of threads.
"""

import argparse
import json
import time
from itertools import combinations
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import nibabel as nib
import numpy as np

from p2p_models.files import write_json
from p2p_models.imaging.transform import Transform
from p2p_models.reference_data import find_template_file
from p2p_models.space import mni_grid

REFERENCE_SCANS = ("1000", "1001", "1003", "1116", "1122", "1128")
SMALLEST_LABEL = 100  # Voxels that a label must have in every scan to be scored.


def ours(brain: Path, folder: Path) -> Path:
    """Register with the default settings. Returns the transform's file."""
    from p2p_models.config.preprocessing import Preprocessing
    from p2p_models.imaging.registration.engines import register
    from p2p_models.imaging.template import template

    template.cache_clear()  # A job reads the template itself, and so do the peers.
    image = nib.load(brain)
    register(image, image, Preprocessing()).save(folder / "xfm.nii.gz")
    return folder / "xfm.nii.gz"


def greedy(brain: Path, folder: Path, threads: int) -> list[str]:
    """Register with Greedy, whose last level has 2 mm voxels. Returns its transforms."""
    affine, warp = str(folder / "affine.mat"), str(folder / "warp.nii.gz")
    fit = f'-m NCC 2x2x2 -n 100x50x0 -i "{find_template_file()}" "{brain}"'
    _call_greedy(f'-a {fit} -ia-image-centers -o "{affine}"', threads)
    _call_greedy(f'{fit} -it "{affine}" -o "{warp}"', threads)
    return [warp, affine]


def greedy_resample(
    image: Path, transforms: list[str], out: Path, threads: int, nearest: bool = False
) -> None:
    """Carry an image to the template's grid through what `greedy` returned."""
    chain = " ".join(f'"{name}"' for name in transforms)
    method = "NN" if nearest else "LINEAR"
    _call_greedy(
        f'-rf "{find_template_file()}" -ri {method} -rm "{image}" "{out}" -r {chain}', threads
    )


def _call_greedy(arguments: str, threads: int) -> None:
    from picsl_greedy import Greedy3D

    Greedy3D().execute(f"-float -V 0 -threads {threads} {arguments}")


def label_overlap(maps: list[np.ndarray]) -> float:
    """The mean Dice, over all pairs of label maps on one grid and all labels big enough in each."""
    flat = [labels.ravel().astype(np.int16) for labels in maps]
    count = max(int(labels.max()) for labels in flat) + 1
    sizes = np.array([np.bincount(labels, minlength=count) for labels in flat])
    scored = 1 + np.flatnonzero((sizes[:, 1:] >= SMALLEST_LABEL).all(0))
    dice = []
    for a, b in combinations(range(len(flat)), 2):
        shared = np.bincount(flat[a][flat[a] == flat[b]], minlength=count)
        dice.append(2 * shared[scored] / (sizes[a] + sizes[b])[scored])
    return float(np.mean(dice))


def run(data: Path) -> dict[str, float]:
    """Median seconds and label overlap on the reference scans, and our count of folded voxels."""
    import picsl_greedy  # noqa: F401  Imports are kept out of the times.
    import torch

    import p2p_models.imaging.registration.engines  # noqa: F401

    threads, grid = torch.get_num_threads(), mni_grid(1)
    our_seconds, greedy_seconds, our_maps, greedy_maps, folded = [], [], [], [], 0
    for scan in REFERENCE_SCANS:
        brain, labels = (data / "labelled" / f"{scan}_{x}.nii.gz" for x in ("brain", "labels"))
        with TemporaryDirectory() as name:
            folder, start = Path(name), time.perf_counter()
            our_file = ours(brain, folder)
            middle = time.perf_counter()
            greedy_files = greedy(brain, folder, threads)
            greedy_seconds.append(time.perf_counter() - middle)
            our_seconds.append(middle - start)

            transform = Transform.load(our_file)
            our_maps.append(transform.resample(nib.load(labels), grid, nearest=True))
            folded += int((transform.jacobian(grid) <= 0).sum())
            greedy_resample(labels, greedy_files, folder / "labels.nii", threads, nearest=True)
            greedy_maps.append(np.asarray(nib.load(folder / "labels.nii", mmap=False).dataobj))
    return {
        "registration_seconds": median(our_seconds),
        "greedy_seconds": median(greedy_seconds),
        "registration_speedup_vs_greedy": median(greedy_seconds) / median(our_seconds),
        "label_overlap": label_overlap(our_maps),
        "greedy_label_overlap": label_overlap(greedy_maps),
        "folded_voxels": folded,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time our registration beside Greedy.")
    parser.add_argument("data", type=Path)
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    options = parser.parse_args()
    figures = run(options.data)
    print(json.dumps(figures, indent=2))
    if options.json:
        write_json(figures, options.json)
