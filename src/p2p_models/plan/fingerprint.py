"""Noticing that a user's file, or a download, has changed."""

import os
from pathlib import Path

from p2p_models.files import digest, read_json, sha256, write_json

# The other half of an image that is stored as two files.
COMPANIONS = {".hdr": ".img", ".img": ".hdr", ".par": ".rec", ".head": ".brik"}


def fingerprint(source: str | Path) -> str:
    """A digest of the names, sizes and times of an image file or of a DICOM folder's files."""
    return digest([_stamp(path) for path in list_source_files(source)])


def list_source_files(source: str | Path) -> list[str]:
    """Return the files of a DICOM directory, or an image file and its possible companions."""
    if not os.path.isdir(source):
        return sorted([os.fspath(source), *_companions(Path(source))])
    return sorted(
        os.path.join(directory, name)
        for directory, _, names in os.walk(source)
        for name in names
        if not name.startswith(".")  # File managers leave these behind.
    )


def note_first_use(downloads: list[Path], record: Path) -> None:
    if downloads and all(path.exists() for path in downloads) and not record.exists():
        write_json(list(map(sha256, downloads)), record)


def change_since_first_use(downloads: list[Path], record: Path) -> list[str]:
    """Their checksums, or nothing if they are as at first: being downloaded is no change."""
    if not (record.exists() and all(path.exists() for path in downloads)):
        return []
    checksums = list(map(sha256, downloads))
    return [] if checksums == read_json(record) else checksums


def _companions(path: Path) -> list[str]:
    plain = path.with_name(path.name.removesuffix(".gz"))
    ending = COMPANIONS.get(plain.suffix.lower())
    if ending is None:
        return []
    other = plain.with_suffix(ending.upper() if plain.suffix.isupper() else ending)
    return [str(other), f"{other}.gz"]


def _stamp(path: str) -> str:
    try:
        status = os.stat(path)
    except OSError:  # The job that reads it gives the reason.
        return ""
    return f"{os.path.basename(path)} {status.st_size} {status.st_mtime_ns}"
