"""Downloads from LONI's Image and Data Archive: the images of ADNI, AIBL and NIFD.

Their folders are <ID>/<description>/<date and time>/<I and image ID, or S and series ID>.
"""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from p2p_models.cohorts.cohort import UNKNOWN_NAME
from p2p_models.cohorts.folders import IMAGE_ENDINGS, TableFolder, absent, sidecar_of, walk
from p2p_models.cohorts.readers import descriptions
from p2p_models.cohorts.tables.table import Table
from p2p_models.cohorts.timeline import births
from p2p_models.cohorts.vocabulary import bids_label, each
from p2p_models.config.formats import PublicCohort

DICOM = (".dcm", ".DCM", ".IMA")
FOLDER = re.compile(r"/([^/]+)/([^/]+)/(\d{4}-\d\d-\d\d)[^/]*/(?:(I\d+)|(S\d+))$")
FILE_START = re.compile(r"[A-Z]+_(\d+(?:_S_\d+)?)_[A-Z]{2}_(.+?)_[Bb]r_")
FILE_END = re.compile(r"(?:_(S\d+))?_(I\d+)\.[\w.]+$")
# The columns of the collection's CSV, the search export, MRIQC, All_Images and MPRAGEMETA.
IMAGE_ID = "Image Data ID|Image ID|ImageUID"
SCAN_DATE = "Acq Date|Study Date|ScanDate|image_date"
FACTS = ["Sex", "Age", "MagneticFieldStrength|MagStrength", "ScannerManufacturer"]
COLLECTION_ONLY = "Downloaded"


class Archive(NamedTuple):
    images: pd.DataFrame  # as `Download.images`, with the person's `id`, `archive_id`, `series_id`
    people: pd.DataFrame  # from the image lists, and ranked behind any clinical table
    notes: list[str]


def read_archive(settings: PublicCohort, tables: TableFolder, id_pattern: str) -> Archive:
    """Every image under the root. `id_pattern` matches the IDs of this cohort's people."""
    images = _list_images(settings.root)
    listed = _image_lists(tables, settings)
    facts = listed.sort_values(list(listed)).groupby("archive_id").first()
    facts = facts.reindex(images.archive_id).set_axis(images.index)
    known = each(images.id, lambda text: bool(re.fullmatch(id_pattern, text))).eq(True)
    images = images.assign(
        id=images.id.where(known),
        subject=each(images.id.where(known), lambda text: bids_label(text, "sub")),
        date=pd.to_datetime(images.date, format="%Y-%m-%d", errors="coerce").fillna(facts.date),
        image_id=images.archive_id.where(images.source.duplicated(keep=False)),
        manufacturer=facts.manufacturer,
        field_strength=facts.field_strength,
    )
    born = births(images.assign(age=facts.age))
    people = images[["subject"]].assign(rank=9, sex=facts.sex, birth=images.subject.map(born))
    ordered = listed.archive_id[listed.in_collection]
    notes = absent("Images in the collection's CSV", ordered, images.archive_id)
    return Archive(images.assign(reason=_reasons(images)), people, notes)


def _reasons(images: pd.DataFrame) -> pd.Series:
    """Why each image is no candidate. Later causes overrule earlier ones."""
    copies = images.sort_values(["files", "date", "source"], ascending=[False, True, True])
    causes = {
        "a copy of an image that is in another folder too": (
            copies.duplicated(["subject", "archive_id"]) & copies.archive_id.notna()
        ),
        "no scan date: it is in no dated folder, and in no image list": images.date.isna(),
    }
    reasons = pd.Series(None, index=images.index, dtype=object)
    for cause, applies in causes.items():
        reasons = reasons.mask(applies, cause)
    against = each(images.description, descriptions.reason_against)
    reasons = reasons.mask(against.notna(), against).mask(images.files == 0, "the folder is empty")
    return reasons.mask(images.subject.isna(), UNKNOWN_NAME)


def _list_images(root: Path) -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    metadata = {}
    for folder, names in walk(root):
        rows += _images_in(folder, names)
        for name in names:
            if name.endswith(".xml") and (ids := FILE_END.search(name)):
                metadata[ids[2]] = f"{folder}/{name}"
    for row in rows:
        row["headers"] = list(filter(None, [row["headers"], metadata.get(row["archive_id"])]))
    columns = ["source", "id", "description", "date", "archive_id", "series_id", "files", "headers"]
    return pd.DataFrame(rows, columns=columns, dtype=object)


def _images_in(folder: str, names: list[str]) -> Iterator[dict[str, Any]]:
    """A row for each image file, and for each image ID among the folder's DICOM files."""
    place = FOLDER.search(folder)
    dicom = [name for name in names if name.endswith(DICOM) or (place and "." not in name)]
    volumes = [name for name in names if name.endswith(IMAGE_ENDINGS)]
    for name in volumes:
        path = f"{folder}/{name}"
        yield _identify(place, name) | {"source": path, "files": 1, "headers": sidecar_of(path)}
    # A download has millions of slices, so each gets one cheap look.
    endings = [name.rpartition("_I")[2] if "_I" in name[-16:] else "" for name in dicom]
    counts = Counter(endings)
    for ending in [ending for ending in counts if ending] or counts:
        name = dicom[endings.index(ending)]
        found = {"source": folder, "files": counts[ending], "headers": f"{folder}/{name}"}
        yield _identify(place, name) | found
    if place and not dicom and not volumes:
        yield _identify(place, "") | {"source": folder, "files": 0, "headers": None}


def _identify(place: re.Match | None, name: str) -> dict[str, Any]:
    """Whose image it is and which, from its folder or, if it was moved, its file name."""
    start, end = FILE_START.match(name), FILE_END.search(name)
    moved = (*start.groups(), None, None, None) if start else (None,) * 5
    person, description, date, archive_id, series_id = place.groups() if place else moved
    return {
        "id": person,
        "description": description,
        "date": date,
        "archive_id": end[2] if end else archive_id,
        "series_id": (end and end[1]) or series_id,
    }


def _image_lists(tables: TableFolder, settings: PublicCohort) -> pd.DataFrame:
    """What the optional lists of images say. Their `Group` is never a diagnosis."""
    lists = []
    # Each by itself, as they differ in how they write dates.
    for paths in [[path] for path in tables.with_columns([IMAGE_ID, SCAN_DATE])] or [[]]:
        optional = [*FACTS, "Imaging Protocol", COLLECTION_ONLY]
        with Table(paths, [IMAGE_ID, SCAN_DATE], optional, blanks=["-1", "-4", "0"]) as table:
            protocol = table.text("Imaging Protocol").astype("string").str
            maker = protocol.extract(r"Manufacturer=([^;]+)")[0].astype(object)
            tesla = protocol.extract(r"Field Strength=(\d+(?:\.\d+)?)")[0].astype(float)
            named = table.text("ScannerManufacturer")
            rows = {
                "archive_id": archive_ids(table, "Image Data ID", "I"),
                "date": table.dates("Acq Date", settings.date_order),
                "sex": table.text("Sex"),
                "age": table.ages("Age"),
                "manufacturer": named.where(named.notna(), maker.where(maker.notna(), None)),
                "field_strength": table.tesla("MagneticFieldStrength").fillna(tesla),
            }
            lists.append(pd.DataFrame(rows).assign(in_collection=COLLECTION_ONLY in table.present))
    return pd.concat([rows for rows in lists if len(rows)] or lists, ignore_index=True)


def archive_ids(table: Table, column: str, letter: str) -> pd.Series:
    """Image (I) or series (S) IDs with their letter, which older tables leave out."""
    digits = table.parts(column, r"[A-Z]?(\d+)(?:\.0)?", f"{letter}900002")[0]
    return each(digits, lambda number: letter + number)
