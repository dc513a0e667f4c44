"""A folder that looks like FSL, whose `flirt` and `fnirt` answer with a planted truth.

The programs check their arguments and write FSL's formats, with coordinates worked out here from
FSL's documented rule, not by fslpy. Their truth is a shift between the images' centres of mass,
which is right for a test head that has been set upright.
"""

import argparse
import json
import os
import shlex
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine, from_matvec

from p2p_models.imaging.registration import fsl_home
from p2p_models.reference_data import find_template_file


def world_to_fsl(image):
    """Millimetres along the storage axes, the first reversed if the storage is right-handed."""
    sizes = np.array(image.header.get_zooms()[:3])
    scaled = np.diag([*sizes, 1.0])
    if np.linalg.det(image.affine) > 0:
        scaled[0, [0, 3]] = -sizes[0], sizes[0] * (image.shape[0] - 1)
    return scaled @ np.linalg.inv(image.affine)


def write_matrix(to_scan, scan, reference, path):
    """FLIRT's file, from scan to reference, for a world matrix that goes the other way."""
    np.savetxt(path, world_to_fsl(reference) @ np.linalg.inv(world_to_fsl(scan) @ to_scan))


def write_field(mapping, scan, reference, path):
    """FNIRT's --fout file, for a function from the reference's world to the scan's."""
    points = apply_affine(reference.affine, np.moveaxis(np.indices(reference.shape), 0, -1))
    shifts = apply_affine(world_to_fsl(scan), mapping(points))
    shifts -= apply_affine(world_to_fsl(reference), points)
    nib.save(nib.Nifti1Image(shifts.astype(np.float32), reference.affine), path)


def install(home):
    for name in fsl_home.NEEDED:
        (home / name).parent.mkdir(parents=True, exist_ok=True)
    template = nib.load(find_template_file()).slicer[::4, ::4, ::4]
    for name in (fsl_home.BRAIN, fsl_home.HEAD, fsl_home.MASK):
        nib.save(template, home / name)
    (home / fsl_home.FNIRT_CONFIG).touch()
    for program in ("flirt", "fnirt"):
        command = shlex.join([sys.executable, __file__, program])
        (home / "bin" / program).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (home / "bin" / program).chmod(0o755)
    return home


def calls(home):
    """What each program was given, in order."""
    return [json.loads(line) for line in (home / "calls.jsonl").read_text().splitlines()]


def _centre(image):
    voxels = image.get_fdata()
    indices = np.indices(voxels.shape).reshape(3, -1)
    return apply_affine(image.affine, np.average(indices, axis=1, weights=voxels.ravel()))


def main(program):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    options = {
        "flirt": "-in -ref -omat -dof",
        "fnirt": "--in --ref --refmask --config --aff --fout",
    }
    for option in options[program].split():
        parser.add_argument(option, required=True)
    given = vars(parser.parse_args(sys.argv[2:]))
    scan, reference = nib.load(given["in"]), nib.load(given["ref"])
    if program == "flirt":
        shift = from_matvec(np.eye(3), _centre(scan) - _centre(reference))
        write_matrix(shift, scan, reference, given["omat"])
    else:
        to_reference = np.loadtxt(given["aff"]) @ world_to_fsl(scan)
        to_scan = np.linalg.solve(to_reference, world_to_fsl(reference))
        ending = {"NIFTI": ".nii", "NIFTI_GZ": ".nii.gz"}[os.environ["FSLOUTPUTTYPE"]]
        field = given["fout"].removesuffix(".gz").removesuffix(".nii") + ending
        write_field(lambda points: apply_affine(to_scan, points), scan, reference, field)
    seen = {"axes": "".join(nib.aff2axcodes(scan.affine)), "darkest": scan.get_fdata().min()}
    with (Path(os.environ["FSLDIR"]) / "calls.jsonl").open("a") as log:
        print(json.dumps({"program": program, **given, **seen}), file=log)


if __name__ == "__main__":
    main(sys.argv[1])
