"""Reading a user's image file, with every check that needs no brain mask."""

import errno
import math
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import nibabel as nib
import numpy as np
from isal import igzip
from nibabel.arrayproxy import ArrayProxy
from nibabel.filebasedimages import FileBasedImage
from nibabel.openers import ImageOpener
from nibabel.spatialimages import HeaderDataError, SpatialImage

from p2p_models.errors import ScanError, raise_if_machine_failed
from p2p_models.imaging.geometry import without_shear, world_matrix
from p2p_models.imaging.nifti import new_image

MOST_VOXELS = 1024**3
GZIP_SUFFIXES = (".gz", ".mgz")
CHUNK_BYTES = 2**20


def read_scan(
    path: Path, matrix: str | None = None, axes: str | None = None
) -> tuple[nib.Nifti1Image, list[str]]:
    """A finite float32 volume in the file's storage order, and notes on how its grid came about.

    Without notes, the grid is simply the file's. See `geometry.world_matrix` for the settings.
    """
    notes: list[str] = []
    try:
        with blaming_the_file():
            image = _load_header(path)
            if not isinstance(image, SpatialImage):
                raise ScanError("not a 3-D image: the file holds a surface or a table")
            _check_layout(image)
            affine = world_matrix(image, matrix, axes, notes)
            _check_data_size(image)
            voxels = _voxels(image).reshape(image.shape[:3])
    except FileNotFoundError as error:
        if not path.exists():
            raise
        raise ScanError("unreadable file: the other file of its pair is gone") from error
    voxels[~np.isfinite(voxels)] = 0
    if voxels.min() == voxels.max():
        raise ScanError("the image is constant: all of its voxels have one value")
    return new_image(*without_shear(voxels, affine, notes)), notes


@contextmanager
def blaming_the_file() -> Iterator[None]:
    """Turn a parser's many errors into a `ScanError`, but not those of the machine."""
    try:
        yield
    except ScanError:
        raise
    except Exception as error:
        raise_if_machine_failed(error)
        raise ScanError(
            f"unreadable file: it is truncated, damaged or no image ({type(error).__name__})"
        ) from error


def _load_header(path: Path) -> FileBasedImage:
    try:
        return nib.load(path, mmap=False)
    except MemoryError:
        _check_extensions(path)
        raise
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        # MGH has a footer after the voxels, and a seek to an impossible offset gives EINVAL.
        raise ScanError("unreadable file: its header claims an impossible size") from error


def _check_extensions(path: Path) -> None:
    """Parse a NIfTI header from memory, where an extension cannot allocate more than there is."""
    if not path.exists():
        return
    with ImageOpener(str(path)) as file:
        content = file.read()
    for header_class in (nib.Nifti1Header, nib.Nifti2Header):
        if header_class.may_contain_header(content):
            try:
                header_class.from_fileobj(BytesIO(content))
            except HeaderDataError:
                raise ScanError("unreadable file: its header claims a missing extension") from None


def _check_layout(image: SpatialImage) -> None:
    shape = tuple(int(side) for side in image.shape)
    sides = " × ".join(map(str, shape))
    if math.prod(shape) > MOST_VOXELS:
        raise ScanError(f"too many voxels: the header claims {sides}, and the limit is 1024³")
    if len(shape) < 3 or min(shape[:3]) < 2 or math.prod(shape[3:]) != 1:
        raise ScanError(f"not a 3-D image: its shape is {sides}")
    if image.get_data_dtype().kind not in "iuf":
        raise ScanError("not a greyscale image: its voxels are complex numbers or colours")


def _check_data_size(image: SpatialImage) -> None:
    """Count the file's decompressed bytes, as nibabel allocates the claimed size before reading."""
    if isinstance(image, nib.Minc2Image):  # HDF5 compresses the voxels inside the file.
        return
    data_bytes = math.prod(map(int, image.shape)) * image.get_data_dtype().itemsize
    expected_bytes = getattr(image.dataobj, "offset", 0) + data_bytes
    filename, byte_count = str(image.file_map["image"].filename), 0
    with (igzip.open if filename.endswith(GZIP_SUFFIXES) else ImageOpener)(filename) as file:
        while byte_count < expected_bytes and (chunk := file.read(CHUNK_BYTES)):
            byte_count += len(chunk)
    if byte_count < expected_bytes:
        raise ScanError(
            f"unreadable file: its header claims {expected_bytes:,} bytes, "
            f"and it holds {byte_count:,}"
        )


def _voxels(image: SpatialImage) -> np.ndarray:
    proxy = image.dataobj
    if not (isinstance(proxy, ArrayProxy) and str(proxy.file_like).endswith(GZIP_SUFFIXES)):
        return np.asarray(proxy, dtype=np.float32)
    with igzip.open(proxy.file_like) as proxy.file_like:
        voxels = np.asarray(proxy, dtype=np.float32)
        # gzip's checksum comes last. nibabel stops short of it, and would miss damaged voxels.
        proxy.file_like.read(2**20)
    return voxels
