"""antspyx as a peer. Each time is taken inside its process, without imports or reading."""

from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nib
import numpy as np

from p2p_models.imaging.registration.ants_environment import run_ants_code
from p2p_models.reference_data import find_template_file

N4 = """
import time, numpy as np
arrays = dict(np.load(sys.argv[1]))
spacing, return_field = arrays.pop("spacing").tolist(), bool(arrays.pop("return_field"))
images = {name: ants.from_numpy(voxels, spacing=spacing) for name, voxels in arrays.items()}
start = time.perf_counter()
result = ants.n4_bias_field_correction(**images, return_bias_field=return_field)
print(time.perf_counter() - start)
np.save(sys.argv[2], result.numpy())
"""
SYN = """
import time
fixed, moving = map(ants.image_read, sys.argv[1:3])
start = time.perf_counter()
ants.registration(fixed, moving, "SyN", outprefix=sys.argv[3])
print(time.perf_counter() - start)
"""


def run_n4(
    head: nib.Nifti1Image, mask: np.ndarray | None = None, return_field: bool = False
) -> tuple[np.ndarray, float]:
    """Return the corrected image or the bias field of N4 at its defaults, and the seconds."""
    arrays = {"image": head.get_fdata(dtype=np.float32)}
    if mask is not None:
        arrays["mask"] = mask.astype(np.float32)
    with TemporaryDirectory() as directory:
        source, result = Path(directory, "input.npz"), Path(directory, "output.npy")
        np.savez(source, **arrays, spacing=head.header.get_zooms(), return_field=return_field)
        seconds = float(run_ants_code(N4, source, result))
        return np.load(result), seconds


def time_syn(brain: Path, directory: Path) -> float:
    """Return the seconds that SyN at its defaults takes to register `brain` to the template."""
    return float(run_ants_code(SYN, find_template_file(), brain, directory / "syn"))
