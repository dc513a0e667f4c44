"""A small marked head, the ways in which it can be stored, and a scan's three steps."""

from functools import cache

import nibabel as nib
import numpy as np
import pydicom
from nibabel.affines import apply_affine, from_matvec
from nibabel.orientations import axcodes2ornt, io_orientation, ornt_transform
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid
from scipy import ndimage

from p2p_models.config.preprocessing import Preprocessing
from p2p_models.derivatives import ScanFiles
from p2p_models.imaging.records import Record
from p2p_models.imaging.steps.convert import convert
from p2p_models.imaging.steps.mask import mask
from p2p_models.imaging.steps.register import register
from p2p_models.reference_data import find_template_file

SPOT = np.array([-30.0, -18.0, 27.0])  # in the left hemisphere
PERSON = {
    "PatientName": "Lovelace^Augusta",
    "PatientID": "Z9081726",
    "PatientBirthDate": "19351210",
}


@cache
def _marked():
    template = nib.as_closest_canonical(nib.load(find_template_file()))
    voxels = template.get_fdata(dtype=np.float32)[::3, ::3, ::3]
    affine = template.affine @ np.diag([3, 3, 3, 1])
    voxels = np.where(ndimage.binary_fill_holes(voxels), np.rint(voxels.clip(2000) / 10), 0)
    points = apply_affine(affine, np.moveaxis(np.indices(voxels.shape), 0, -1))
    voxels[np.linalg.norm(points - SPOT, axis=-1) < 7] = 1600
    return voxels.astype(np.float32), affine


def marked_head():
    """The template's brain at 3 mm, stored RAS, in whole numbers, with a bright spot at `SPOT`."""
    voxels, affine = _marked()
    return nib.Nifti1Image(voxels.copy(), affine.copy())


def spot(image):
    """Where the brightest voxels of `image` lie in its world."""
    voxels = image.get_fdata()
    return apply_affine(image.affine, np.argwhere(voxels > 0.75 * voxels.max()).mean(axis=0))


def stored_as(image, axes):
    return image.as_reoriented(ornt_transform(io_orientation(image.affine), axcodes2ornt(axes)))


def turned(image, *degrees):
    """The same voxels, of a head that lay turned in the scanner."""
    rotation = nib.eulerangles.euler2mat(*np.radians(degrees))
    return nib.Nifti1Image(np.asarray(image.dataobj), from_matvec(rotation) @ image.affine)


def saved(image, path):
    nib.save(image, path)
    return path


def write_series(image, folder, number=1, name="{number}-{index}.dcm", **tags):
    """Write `image` as a DICOM series of slices along its last axis. Returns the files in order."""
    folder.mkdir(parents=True, exist_ok=True)
    lps = np.diag([-1, -1, 1, 1]) @ image.affine
    sizes = nib.affines.voxel_sizes(lps)
    voxels = np.asarray(image.dataobj).astype(np.int16)
    shared = {
        **PERSON,
        "SOPClassUID": MRImageStorage,
        "StudyInstanceUID": generate_uid(entropy_srcs=["study"]),
        "SeriesInstanceUID": generate_uid(entropy_srcs=[str(number)]),
        "SeriesNumber": number,
        "SeriesDescription": "MPRAGE",
        "Modality": "MR",
        "ImageType": ["ORIGINAL", "PRIMARY", "M"],
        "EchoTime": 3,
        "PixelSpacing": [round(sizes[1], 6), round(sizes[0], 6)],
        "SliceThickness": round(sizes[2], 6),
        "ImageOrientationPatient": list((lps[:3, :2] / sizes[:2]).T.ravel().round(6)),
    }
    paths = []
    for index in range(voxels.shape[2]):
        file = pydicom.Dataset()
        file.update(shared | tags)
        file.SOPInstanceUID = generate_uid(entropy_srcs=[f"{number} {index} {tags}"])
        file.InstanceNumber = index + 1
        file.ImagePositionPatient = list(apply_affine(lps, [0, 0, index]).round(4))
        pixels = np.ascontiguousarray(voxels[:, :, index].T)
        file.set_pixel_data(pixels, "MONOCHROME2", 16, generate_instance_uid=False)
        file.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        paths.append(folder / name.format(number=number, index=index))
        file.save_as(paths[-1], enforce_file_format=True)
    return paths


def preprocess(source, root, input="stripped", weights=None, reading=None, **settings):
    """Run the three steps, by default the quickest way. Returns the files and the last record."""
    files = ScanFiles(root, "01", "A")
    settings = Preprocessing(**{"registration": "affine", "resolution": 2, **settings})
    convert(source, files, **(reading or {}))
    mask(source, files, input=input, method=settings.brain_extraction, weights=weights)
    register(source, files, input=input, settings=settings)
    return files, Record.load(files.record)
