"""Choosing the T1-weighted one among DICOM series, by rule, and checking that it is whole.

No text from a header goes into a message, as any of it may name the person.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from p2p_models.errors import ScanError
from p2p_models.imaging.dicom_files import DicomFile
from p2p_models.imaging.read import blaming_the_file
from p2p_models.t1.ranking import can_substitute, compute_rank, get_exclusion_reason
from p2p_models.t1.traits import NO_TRAITS, Trait, merge_traits

# Raise it when the choice can change: planning then compares it with each stored record.
SELECTION_VERSION = 2
FEWEST_SLICES = 16
LONGEST_T1_ECHO_MS = 20


@dataclass(frozen=True)
class Series:
    """A candidate T1: the files of each echo, by echo time."""

    echoes: list[list[DicomFile]]

    @property
    def first_file(self) -> DicomFile:
        return self.echoes[0][0]

    @property
    def traits(self) -> Trait:
        separate = Trait.SEPARATE_ECHOES if len(self.echoes) > 1 else NO_TRAITS
        return merge_traits({file.traits for file in self.echoes[0]}) | separate

    @property
    def sort_key(self) -> tuple[int, int, float, int]:
        first = self.first_file
        slice_count = count_slices(self.echoes[0])
        return compute_rank(self.traits), -slice_count, first.pixel_mm, first.number


def rank_series(groups: list[list[DicomFile]], date: str | None = None) -> list[Series]:
    """The T1 among a directory's volumes, then its repeats. `date` selects the examination."""
    if not groups:
        raise ScanError("no DICOM images: none of the files is one")
    if len({files[0].person for files in groups}) > 1:
        raise ScanError("several people in one folder: its DICOM series differ in patient ID")
    volumes = groups if len(groups) == 1 else list(filter(_is_t1, _select_date(groups, date)))
    if not volumes:
        raise ScanError(f"no T1-weighted series: none of the folder's {len(groups)} is one")
    ranked = sorted(_group_echoes(volumes), key=lambda series: series.sort_key)
    candidates = [series for series in ranked if not get_exclusion_reason(series.traits)]
    # A short echo time alone does not make a series the substitute of an excluded T1.
    if not candidates or Trait.T1 in ranked[0].traits & ~candidates[0].traits:
        raise ScanError(str(get_exclusion_reason(ranked[0].traits)))
    best, *others = candidates
    _check_one_examination(candidates)
    if others and best.sort_key == others[0].sort_key:
        raise ScanError("several T1-weighted series: nothing tells them apart; keep one")
    return [series for series in candidates if can_substitute(series.sort_key[0], best.sort_key[0])]


def describe_choice(series: Series, volume_count: int) -> str:
    return f"series {series.first_file.number} was chosen among {volume_count}"


def count_slices(files: list[DicomFile]) -> int:
    return sum(file.frames for file in files)


def _select_date(groups: list[list[DicomFile]], date: str | None) -> list[list[DicomFile]]:
    """A single examination is accepted on any date, since anonymisers shift dates."""
    dates = {files[0].date for files in groups if files[0].modality == "MR"}
    if len(dates - {None}) < 2:
        return groups
    if date not in dates - {None}:
        problem = f"none is of the row's date, {date}" if date else "the row has no `date`"
        raise ScanError(
            "several examinations in one directory: they are dated "
            f"{', '.join(sorted(filter(None, dates)))}, and {problem}"
        )
    return [files for files in groups if files[0].date == date]


def _check_one_examination(candidates: list[Series]) -> None:
    files = [series.first_file for series in candidates]
    is_anonymised = any(file.date is None or file.date.endswith("-01-01") for file in files)
    if is_anonymised and len({file.study_uid for file in files}) > 1:
        raise ScanError(
            "several examinations in one directory: its T1 series differ in StudyInstanceUID, "
            "and their dates are missing or anonymised"
        )


def _is_t1(files: list[DicomFile]) -> bool:
    first = files[0]
    return (
        first.modality == "MR"
        and count_slices(files) >= FEWEST_SLICES
        and Trait.NOT_T1 not in first.traits
        and (Trait.T1 in first.traits or 0 < first.echo_ms < LONGEST_T1_ECHO_MS)
    )


def _group_echoes(volumes: list[list[DicomFile]]) -> list[Series]:
    by_series = defaultdict(list)
    for files in sorted(volumes, key=lambda files: files[0].echo_ms):
        by_series[files[0].series, files[0].traits].append(files)
    series = []
    for echoes in by_series.values():
        are_echoes = len({files[0].echo_ms for files in echoes}) == len(echoes)
        series += [Series(echoes)] if are_echoes else [Series([files]) for files in echoes]
    return series


def check_complete(files: list[DicomFile]) -> None:
    if (slices := count_slices(files)) < FEWEST_SLICES:
        raise ScanError(f"broken DICOM series: it has only {slices} slices")
    if len(files) == 1:
        return
    positions = [file.position for file in files if file.position is not None]
    orientations = [file.orientation for file in files if file.orientation is not None]
    if min(len(positions), len(orientations)) < len(files):
        raise ScanError("broken DICOM series: slices lack their position or orientation")
    with blaming_the_file():
        if np.ptp(orientations, axis=0).max() > 0.01:
            raise ScanError("broken DICOM series: its slices are not parallel")
        gaps = np.diff(np.sort(np.concatenate(positions) @ np.cross(*orientations[0])))
    usual = np.median(gaps)
    if gaps.min() <= 0.1 * usual:
        raise ScanError("broken DICOM series: a slice is there twice")
    if np.abs(gaps - usual).max() > 0.1 * usual:
        raise ScanError(
            f"broken DICOM series: a slice is missing (slices lie {usual:.3g} mm apart, "
            f"but the widest gap is {gaps.max():.3g} mm)"
        )
