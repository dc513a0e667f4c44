"""Reading a DICOM header into a flat mapping, for classic and enhanced files alike."""

import os
import re
import warnings
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

from p2p_models.t1.traits import FIELD_PARSERS

DATE_KEYWORDS = ("StudyDate", "SeriesDate", "AcquisitionDate")
FRAME_GROUPS = ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")
# Siemens XA writes NORM and DIS3D only in this private element, and nests it in the next.
SIEMENS_IMAGE_TYPE, SIEMENS_FRAME_SEQUENCE = 0x00211175, 0x002111FE
FRAME_KEYWORDS = ("EffectiveEchoTime", "SliceThickness", "ContrastBolusAgentAdministered")


def is_dicom_file(path: str | os.PathLike[str]) -> bool:
    """Whether the file has DICOM's prefix or, without a preamble, starts with group 2 or 8."""
    with open(path, "rb") as file:
        start = file.read(132)
    if b"DICM" in (start[128:], start[:4]):
        return True
    has_raw_voxels = os.fspath(path).lower().endswith((".img", ".rec", ".brik"))
    return start[:2] in (b"\x02\x00", b"\x08\x00") and start[3:4] == b"\x00" and not has_raw_voxels


def get_missing_prefix(path: str | os.PathLike[str]) -> bytes:
    """The bytes to prepend to a file that has file meta information, but no preamble."""
    with open(path, "rb") as file:
        start = file.read(132)
    if start[128:] == b"DICM":
        return b""
    return {b"DI": bytes(128), b"\x02\x00": bytes(128) + b"DICM"}.get(start[:2], b"")


def read_dicom_header(path: str | os.PathLike[str], keywords: Sequence[str]) -> dict[str, Any]:
    """The non-empty values of `keywords` and of the trait fields. Empty for any other file."""
    import pydicom  # Late, as NIfTI datasets do not need it.

    if not is_dicom_file(path):
        return {}
    keywords = [*keywords, *filter(pydicom.datadict.tag_for_keyword, FIELD_PARSERS)]
    tags: list[Any] = [*keywords, *FRAME_GROUPS, SIEMENS_IMAGE_TYPE]
    prefix = get_missing_prefix(path)
    source = BytesIO(prefix + Path(path).read_bytes()) if prefix else path
    with warnings.catch_warnings(action="ignore"):
        header = pydicom.dcmread(source, stop_before_pixels=True, force=True, specific_tags=tags)
        elements = [element for element in header if element.keyword not in FRAME_GROUPS]
        for group in filter(None, map(header.get, FRAME_GROUPS)):
            elements += [e for e in group[0].iterall() if e.keyword in ("", *FRAME_KEYWORDS)]
    values: dict[str, Any] = {}
    for element in elements:
        if element.is_empty:
            continue
        if element.keyword:
            values.setdefault(element.keyword, element.value)
        elif element.tag == SIEMENS_IMAGE_TYPE and not isinstance(element.value, bytes):
            values["ImageTypeText"] = element.value
        elif element.tag in (SIEMENS_IMAGE_TYPE, SIEMENS_FRAME_SEQUENCE) and element.VR != "SQ":
            # With implicit VR, a private element remains unparsed bytes.
            terms = re.findall(rb"\\(NORM|ND|DIS[23]D|UNI|MEAN)", element.value)
            values["ImageTypeText"] = [term.decode() for term in terms]
    return values


def get_examination_date(header: dict[str, Any]) -> str | None:
    """As YYYY-MM-DD."""
    text = next((str(header[keyword]) for keyword in DATE_KEYWORDS if keyword in header), "")
    match = re.match(r"(\d{4})\D?(\d\d)\D?(\d\d)", text)
    return "-".join(match.groups()) if match else None
