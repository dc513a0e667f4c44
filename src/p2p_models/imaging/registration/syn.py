"""The `ants` engine: antspyx's SyN at its defaults, in a process of its own."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk
from nibabel.affines import from_matvec
from nibabel.spatialimages import SpatialImage

from p2p_models.imaging.registration.alignment import Alignment
from p2p_models.imaging.registration.ants_environment import run_ants_code
from p2p_models.imaging.transform import RAS_TO_LPS, Transform

# The affine stage samples points at random, and reads its seed from the environment.
REGISTER = """
import os
os.environ["ANTS_RANDOM_SEED"] = "1"
fixed, moving, prefix = sys.argv[1:]
ants.registration(ants.image_read(fixed), ants.image_read(moving), "SyN", outprefix=prefix)
"""


def align(brain: SpatialImage, template: SpatialImage, folder: Path) -> Alignment:
    """Register a brain to the template, with working files in `folder`."""
    brain.to_filename(folder / "brain.nii")
    template.to_filename(folder / "template.nii")
    run_ants_code(REGISTER, folder / "template.nii", folder / "brain.nii", folder / "syn")
    warp = Transform.load(folder / "syn1Warp.nii.gz")
    return Alignment(_read_matrix(folder / "syn0GenericAffine.mat"), warp.field, warp.affine)


def _read_matrix(path: Path) -> np.ndarray:
    """ITK's affine, which turns about a centre in LPS coordinates, as a 4×4 matrix in RAS."""
    itk = sitk.ReadTransform(str(path))
    parameters, centre = np.array(itk.GetParameters()), np.array(itk.GetFixedParameters())
    matrix, shift = parameters[:9].reshape(3, 3), parameters[9:]
    flip = np.diag([*RAS_TO_LPS, 1])
    return flip @ from_matvec(matrix, shift + centre - matrix @ centre) @ flip
