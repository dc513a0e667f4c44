"""The manufacturer, field strength and T1 traits, from DICOM headers and sidecars."""

import json
import os
import re
from collections import ChainMap
from pathlib import Path
from typing import Any

import pandas as pd

from p2p_models.errors import raise_if_machine_failed
from p2p_models.files import read_json, write_json
from p2p_models.t1.dicom_header import DATE_KEYWORDS, read_dicom_header
from p2p_models.t1.traits import Trait, merge_traits, parse_metadata

# The cache holds `Trait` values: rename it when the traits or their patterns change.
CACHE_NAME = "headers-2.json"
SCANNER_KEYWORDS = ("Manufacturer", "MagneticFieldStrength")


def add_scanner_facts(images: pd.DataFrame, cache: Path) -> pd.DataFrame:
    """Fill in what the tables left empty, and add `header_traits`, from each candidate's `headers`.

    What a file says is kept in `cache`, and read again when its size or ctime changes.
    """
    headers = images.headers[images.reason.isna()].explode().dropna()
    store = cache / CACHE_NAME
    known = read_json(store) if len(headers) and store.exists() else {}
    current: dict[str, list[Any]] = {}
    for path in headers.unique():
        try:
            status = os.stat(path)
            stamp = [status.st_size, status.st_ctime_ns]  # Unlike mtime, a rename changes it.
            fresh = path in known and known[path][:2] == stamp
            current[path] = known[path] if fresh else [*stamp, *_read_header(path)]
        except OSError:
            continue  # Most images have no sidecar, and conversion reports an unreadable one.
    if current != known:
        write_json(current, store)
    headers = headers[headers.isin(current)]
    facts = pd.DataFrame(
        [current[path][2:4] for path in headers],
        index=headers.index,
        columns=["manufacturer", "field_strength"],
    )
    facts = facts.astype({"field_strength": float}).groupby(level=0).first()
    # A field of a more specific sidecar overrides the inherited one.
    fields: dict[Any, list[dict[str, int]]] = {}
    for index, path in headers.items():
        fields.setdefault(index, []).append(current[path][4])
    return images.assign(
        manufacturer=images.manufacturer.mask(images.manufacturer.isna(), facts.manufacturer),
        field_strength=images.field_strength.fillna(facts.field_strength),
        header_traits=[
            merge_traits(map(Trait, ChainMap(*fields.get(index, ())).values())).value
            for index in images.index
        ],
    )


def read_metadata(path: str) -> dict[str, Any]:
    """The fields of a sidecar or DICOM file. A malformed file has none."""
    reader = {".json": _bids_sidecar, ".xml": _ida_sidecar}.get(Path(path).suffix, _dicom_header)
    return reader(path)


def _read_header(path: str) -> tuple[str | None, float | None, dict[str, int]]:
    metadata = read_metadata(path)
    manufacturer, strength = map(metadata.get, SCANNER_KEYWORDS)
    number = re.match(r"\d+(\.\d+)?", str(strength))
    traits = {key: trait.value for key, trait in parse_metadata(metadata).items()}
    return str(manufacturer or "").strip() or None, float(number[0]) if number else None, traits


def _bids_sidecar(path: str) -> dict[str, Any]:
    try:
        sidecar = json.loads(Path(path).read_bytes())
    except ValueError:
        return {}
    return sidecar if isinstance(sidecar, dict) else {}


def _ida_sidecar(path: str) -> dict[str, Any]:
    text = Path(path).read_text(encoding="utf-8", errors="replace")
    terms = dict(re.findall(r'<protocol term="([^"]+)">([^<]*)<', text))
    return terms | {"MagneticFieldStrength": terms.get("Field Strength")}


def _dicom_header(path: str) -> dict[str, Any]:
    try:
        return read_dicom_header(path, (*SCANNER_KEYWORDS, *DATE_KEYWORDS))
    except Exception as error:  # of many kinds, for a damaged file, which conversion reports
        raise_if_machine_failed(error)
        return {}
