"""Converting a DICOM series with dcm2niix."""

import errno
import os
import re
import shutil
import signal
import subprocess
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nib

from p2p_models.errors import ScanError, StudyError
from p2p_models.imaging.dicom_files import DicomFile, list_series
from p2p_models.imaging.echoes import combine_echoes
from p2p_models.imaging.read import MOST_VOXELS, read_scan
from p2p_models.imaging.records import CONVERTED_NOTE, KIND_NOTE
from p2p_models.imaging.series import check_complete, count_slices, describe_choice, rank_series
from p2p_models.t1.dicom_header import get_missing_prefix
from p2p_models.t1.ranking import describe_kind

# dcm2niix says these, and then writes an image all the same.
DOUBTS = re.compile(
    "Interslice distance varies|Bogus spatial matrix|Unable to determine spatial orientation"
)
# Ends that the machine brought about. A crash on a damaged file is SIGSEGV or SIGFPE.
KILLED = (
    *(signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGABRT),
    *(signal.SIGILL, signal.SIGBUS, signal.SIGXCPU, signal.SIGXFSZ),
)
NOT_STARTED = (126, 127)
# How dcm2niix, its decoders and its launcher script tell of a lack of disk or memory.
SHORTAGES = re.compile(
    "Unable to write|Memory exhausted|allocation failed|(Failed to|Cannot) allocate memory"
    "|(Not enough|insufficient) memory|Traceback|Fatal Python error"
)


def read_dicom(
    source: Path, image_id: str | None, date: str | None = None, series_index: int = 0
) -> tuple[nib.Nifti1Image, list[str]]:
    """Like `read_scan`, for a DICOM directory's T1 or, with `series_index` over 0, a repeat."""
    groups = list_series(source, image_id)
    series = rank_series(groups, date)[series_index]
    notes = [CONVERTED_NOTE]
    if len(groups) > 1:
        notes.append(describe_choice(series, len(groups)))
    notes.append(KIND_NOTE + describe_kind(series.traits))
    image, repairs = combine_echoes(map(_convert_volume, series.echoes))
    return image, notes + repairs


def _convert_volume(series: list[DicomFile]) -> tuple[nib.Nifti1Image, list[str]]:
    """Only voxels and geometry are taken."""
    check_complete(series)
    voxels = sum(file.voxels for file in series)
    if voxels > MOST_VOXELS:
        raise ScanError(f"too many voxels: the headers claim {voxels}, and the limit is 1024³")
    with TemporaryDirectory() as name:
        folder = Path(name)
        # Copies, as dcm2niix would report an error of the scan's disk as a broken series.
        for number, file in enumerate(series):
            content = get_missing_prefix(file.path) + file.path.read_bytes()
            (folder / f"{number}.dcm").write_bytes(content)
        try:
            image, repairs = read_scan(_run_dcm2niix(folder))
        except ScanError as error:
            # Not every version of dcm2niix notices a full disk.
            if shutil.disk_usage(folder).free < 4 * voxels:
                raise OSError(errno.ENOSPC, "No room to convert a DICOM series", name) from error
            raise
    if image.shape[2] != count_slices(series):
        raise ScanError("broken DICOM series: some of its slices cannot be read")
    return image, repairs


def _run_dcm2niix(folder: Path) -> Path:
    places = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    program = shutil.which("dcm2niix", path=places)
    if program is None:
        raise StudyError("dcm2niix, which reads DICOM, is not installed.")
    # Ignore the user's defaults; no sidecar, reordering or compression.
    options = ["-g", "i", "-b", "n", "-x", "i", "-z", "n", "-f", "scan"]
    run = subprocess.run(
        [program, *options, "."], cwd=folder, capture_output=True, text=True, errors="replace"
    )
    # A launcher script in between reports a signal modulo 256.
    if -run.returncode % 256 in KILLED:
        raise RuntimeError("dcm2niix was killed, perhaps for lack of memory")
    if run.returncode in NOT_STARTED:
        raise StudyError(f"{program} does not start on this machine: {run.stderr.strip()}")
    said = run.stdout + run.stderr
    if shortage := SHORTAGES.search(said):
        raise RuntimeError(f"dcm2niix lacks memory, or room in {folder.parent}: '{shortage[0]}'")
    images = list(folder.glob("*.nii"))
    if doubt := DOUBTS.search(said):
        raise ScanError(f"broken DICOM series: dcm2niix says '{doubt[0]}'")
    if run.returncode != 0 or len(images) != 1:
        raise ScanError(
            f"broken DICOM series: dcm2niix made {len(images)} images of it, "
            f"and ended with code {run.returncode}"
        )
    return images[0]
