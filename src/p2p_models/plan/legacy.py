"""Keeping the digests of an output directory that was written before content identities.

Those digests cover the path, name, size and mtime of each input file. An alias maps the content
that such a file had at the upgrade to those values, so that its digest survives any later move.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from p2p_models.derivatives import ScanFiles
from p2p_models.files import digest, read_json, read_tsv
from p2p_models.imaging.records import Record
from p2p_models.plan.fingerprint import fingerprint
from p2p_models.plan.identity import ContentIndex, ScanIdentity, Source


def read_aliases(path: Path) -> dict[str, Any]:
    return read_json(path) if path.exists() else {}


def build_scan_aliases(
    scan_table: Path,
    derivatives: Path,
    sources: Mapping[tuple[str, str], Source],
    index: ContentIndex,
) -> dict[str, ScanIdentity]:
    """Map `digest(scan, identity)` to the legacy identity of each scan in a legacy scans.tsv.

    `sources` has each scan's current source. It is only a fallback, as the aliases are permanent
    and the first plan may be a dry run with other rows or settings.
    """
    rows = read_tsv(scan_table).query("status == 'used'")
    legacy_paths, legacy_sources = {}, {}
    for scan, legacy_path in rows.set_index(["subject", "session"])["source"].items():
        legacy_paths[scan] = str(Path(legacy_path))
        path, matrix, axes = sources.get(scan, (legacy_paths[scan], None, None))
        if (record_file := ScanFiles(derivatives, *scan).convert_record).exists():
            matrix, axes = map(Record.load(record_file).reading.get, ("matrix", "axes"))
        # Data that moved before the upgrade have the same names and mtimes at their current path.
        path = legacy_paths[scan] if os.path.exists(legacy_path) else path
        legacy_sources[scan] = path, matrix, axes
    identities = index.identify_scans(legacy_sources.values())
    return {
        digest(scan, identity): ScanIdentity(
            index.simulation_digest or fingerprint(source), matrix, axes, legacy_paths[scan]
        )
        for (scan, (source, matrix, axes)), identity in zip(
            legacy_sources.items(), identities, strict=True
        )
    }
