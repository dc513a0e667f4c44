"""The DICOM images in a folder, and what their headers say."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from p2p_models.errors import ScanError
from p2p_models.imaging.read import blaming_the_file
from p2p_models.t1.dicom_header import DATE_KEYWORDS, get_examination_date, read_dicom_header
from p2p_models.t1.traits import Trait, merge_traits, parse_metadata

LONI_IMAGE_ID = re.compile(r"_I(\d+)(?:\.\w+)?$")
TAGS = (
    *("PatientID", "Modality", "StudyInstanceUID", "SeriesInstanceUID", "SeriesNumber"),
    *("EchoTime", "NumberOfFrames", *DATE_KEYWORDS),
    *("Rows", "Columns", "PixelSpacing", "ImagePositionPatient", "ImageOrientationPatient"),
)


@dataclass(frozen=True)
class DicomFile:
    """What one file's header says. Enhanced DICOM has all frames in a file, and no `position`."""

    path: Path
    person: str
    study_uid: str
    date: str | None
    series: tuple  # equal for all echoes of one series
    number: int
    modality: str
    image_type: str
    traits: Trait
    echo_ms: float
    frames: int
    voxels: int
    pixel_mm: float
    position: np.ndarray | None
    orientation: np.ndarray | None


def list_series(source: Path, image_id: str | None) -> list[list[DicomFile]]:
    """The files of each series in a folder (or one file). `image_id` is LONI's, as in I12345."""
    paths = sorted(_files_under(source)) if source.is_dir() else [source]
    if image_id and any(map(_loni_id, paths)):
        paths = [path for path in paths if _loni_id(path) == image_id.removeprefix("I")]
    groups = defaultdict(list)
    for path in paths:
        # What is no DICOM image is passed over. If it should have been one, it leaves a gap.
        with suppress(ScanError), blaming_the_file():
            file = _read_header(path)
            groups[file.series, file.echo_ms, file.image_type].append(file)
    return list(groups.values())


def _files_under(folder: Path) -> Iterator[Path]:
    """Not by `rglob`, which passes over a folder or a link that this machine cannot open."""
    for path in folder.iterdir():
        if path.is_dir():
            yield from () if path.is_symlink() else _files_under(path)
        # Hidden files are no part of a scan: the plan would not notice that one is gone.
        elif not path.name.startswith("."):
            yield path


def _loni_id(path: Path) -> str | None:
    match = LONI_IMAGE_ID.search(path.name)
    return match[1] if match else None


def _read_header(path: Path) -> DicomFile:
    header = read_dicom_header(path, TAGS)
    number = int(header.get("SeriesNumber", 0))
    frames = int(header.get("NumberOfFrames", 1))
    position, orientation = (
        np.array(header[tag], float).reshape(-1, 3) if tag in header else None
        for tag in ("ImagePositionPatient", "ImageOrientationPatient")
    )
    date = get_examination_date(header)
    return DicomFile(
        path=path,
        person=str(header.get("PatientID", "")),
        study_uid=str(header.get("StudyInstanceUID", "")),
        date=date,
        series=(header.get("SeriesInstanceUID"), number, _loni_id(path), header.get("StudyDate")),
        number=number,
        modality=str(header.get("Modality", "MR")),
        image_type=str([header.get("ImageType"), header.get("ImageTypeText")]),
        traits=merge_traits(parse_metadata(header).values()),
        echo_ms=float(header.get("EchoTime") or header.get("EffectiveEchoTime", 0)),
        frames=frames,
        voxels=int(header["Rows"]) * int(header["Columns"]) * frames,
        pixel_mm=float(max(header.get("PixelSpacing") or [0])),
        position=position,
        orientation=orientation,
    )
