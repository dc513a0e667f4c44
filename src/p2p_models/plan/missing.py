"""Finding scans whose records claim derivatives that no longer exist."""

import os
from pathlib import Path

from p2p_models.derivatives import ScanFiles
from p2p_models.imaging.records import Record


def find_invalid_record(files: ScanFiles, input_kind: str) -> Path | None:
    """Return the record of the first finished job that lacks a file. `input_kind` is `input`.

    The conformed copy of the source is not checked: it is an optional cache.
    """
    names = _list_names(files)
    is_mni = input_kind == "mni"

    def is_missing(*paths: Path) -> bool:
        return any(path.name not in names for path in paths)

    # A record is only read if a file is absent, which is rare and also what a failed scan leaves.
    if is_missing(files.mask_record):
        return None if is_missing(files.record) else files.mask_record
    if is_missing(files.convert_record):
        return files.mask_record
    if is_missing(files.mask) or (is_missing(files.bias_field) and not is_mni):
        record = Record.load(files.mask_record)
        is_uncorrected = any(note.startswith("no bias field") for note in record.notes)
        if record.status == "pass" and (is_missing(files.mask) or not is_uncorrected):
            return files.mask_record
    transforms = () if is_mni else (files.transform, files.log_jacobian)
    if not is_missing(files.record) and is_missing(files.preprocessed, files.picture, *transforms):
        record = Record.load(files.record)
        # A scan that only exceeds a QC limit has all its files, and `keep` needs them.
        if record.status == "pass" or "template_correlation" in record.measures:
            return files.record
    return None


def is_generated_scan_complete(files: ScanFiles, is_phantom: bool) -> bool:
    """Whether all files exist that the `simulate` job writes for `input: mni`."""
    extras = [] if is_phantom else [files.mask, files.transform, files.log_jacobian, files.picture]
    return {path.name for path in (files.record, files.preprocessed, *extras)} <= _list_names(files)


def _list_names(files: ScanFiles) -> set[str]:
    try:
        return set(os.listdir(files.record.parent))
    except FileNotFoundError:
        return set()
