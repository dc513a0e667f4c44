"""Identifying a scan by its content, and by the reading options that have an effect on it."""

import os
import stat
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, cast

import nibabel as nib
import numpy as np
from nibabel.spatialimages import SpatialImage

from p2p_models.config.versions import VERSIONS
from p2p_models.errors import raise_if_machine_failed
from p2p_models.files import digest, read_json, sha256, write_json
from p2p_models.imaging.geometry import world_matrix
from p2p_models.plan.fingerprint import list_source_files

# The sform and the qform of one orientation differ by the rounding of the qform's quaternion.
AFFINE_TOLERANCE = 1e-3

Source = tuple[str, str | None, str | None]  # path, matrix, axes


class ScanIdentity(NamedTuple):
    """What represents a scan's source in the digests of its jobs."""

    content: str
    matrix: str | None
    axes: str | None
    path: str | None = None  # Only in a legacy identity: see `plan.legacy`.


class ContentIndex:
    """Reads each source once, and again only when its path, inode, size, mtime or ctime changes.

    Every byte is hashed. A sample would miss an edit inside an image, and gzip's CRC would miss
    the repair of a damaged download.
    """

    def __init__(self, cache_file: Path, simulation_digest: str | None = None) -> None:
        """`simulation_digest` is the content of generated scans, which may not exist yet."""
        self.simulation_digest = simulation_digest
        self._cache_file = cache_file
        self._entries: dict[str, Any] = read_json(cache_file) if cache_file.exists() else {}

    def identify_scans(self, scans: Iterable[Source]) -> list[ScanIdentity]:
        if self.simulation_digest:
            return [ScanIdentity(self.simulation_digest, matrix, axes) for _, matrix, axes in scans]
        entry_count = len(self._entries)
        try:
            with ThreadPoolExecutor(8) as pool:  # A network file system is bound by latency.
                return list(pool.map(lambda scan: self._identify_scan(*scan), scans))
        finally:  # An interrupted first run keeps the hashes that it has computed.
            if len(self._entries) > entry_count:
                write_json(self._entries, self._cache_file)

    def _identify_scan(self, source: str, matrix: str | None, axes: str | None) -> ScanIdentity:
        is_directory = os.path.isdir(source)
        stamps = {path: stamp for path in list_source_files(source) if (stamp := _get_stamp(path))}
        try:
            content = self._get_cached(stamps, lambda: _hash_files(stamps, is_directory))
            if is_directory or not (matrix or axes):  # DICOM is read without either option.
                return ScanIdentity(content, None, None)
            key = [content, matrix, axes, VERSIONS["convert"]]
            options = self._get_cached(key, lambda: _find_effective_options(source, matrix, axes))
        except OSError:  # The scan's job reports the cause. Nothing is cached.
            return ScanIdentity("unreadable", matrix, axes)
        return ScanIdentity(content, *options)

    def _get_cached(self, key_parts: Any, compute_value: Callable[[], Any]) -> Any:
        key = digest(key_parts)
        if key not in self._entries:
            self._entries[key] = compute_value()
        return self._entries[key]


def _get_stamp(path: str) -> list[int] | None:
    """Return None unless `path` is a regular file. A rename changes its inode or ctime."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    stamp = [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    return stamp if stat.S_ISREG(status.st_mode) else None


def _hash_files(paths: Iterable[str], is_directory: bool) -> str:
    """A file's suffix selects its parser, and names in a DICOM directory can select the series."""
    files = map(Path, paths)
    return digest(sorted((f.name if is_directory else f.suffix.lower(), sha256(f)) for f in files))


def _find_effective_options(source: str, matrix: str | None, axes: str | None) -> list[str | None]:
    """Return `[matrix, axes]`, with None for an option without which the geometry is the same."""
    affine = _read_affine(source, matrix, axes)
    defaults = (
        (matrix, _read_affine(source, None, axes)),
        (axes, _read_affine(source, matrix, None)),
    )
    return [
        None if np.allclose(affine, default, atol=AFFINE_TOLERANCE, equal_nan=True) else option
        for option, default in defaults
    ]


def _read_affine(source: str, matrix: str | None, axes: str | None) -> np.ndarray:
    """Return the voxel-to-world matrix from the header, or NaNs if the scan has no valid one."""
    try:
        return world_matrix(cast(SpatialImage, nib.load(source)), matrix, axes, notes=[])
    except Exception as error:  # Parsers raise many types for a damaged file.
        raise_if_machine_failed(error)
        return np.full((4, 4), np.nan)
