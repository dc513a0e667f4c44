"""Listing a download's folders, and finding its images and tables in them."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import pandas as pd

from p2p_models.cohorts.tables.sheets import position, read_sheet, reject_broken_link
from p2p_models.config.formats import PublicCohort
from p2p_models.errors import StudyError

IMAGE_ENDINGS = (".nii", ".nii.gz", ".img", ".img.gz", ".mgz", ".mnc")
SKIPPED = ("derivatives", "sourcedata", "__MACOSX")
# These hold nearly all of a download's files, and none of its tables.
IMAGE_FOLDER = re.compile(r"\d+_S_\d+|[SI]\d+|sub-\w+|OAS\w+_MR\w+")
# The name of a directory, whose suffix has no letter, or of a DICOM file.
DIRECTORY_OR_SLICE = re.compile(
    r"(?!README|CHANGES|LICENSE)(?:[^.]*|.*\.(?:[^a-z]*|dcm|ima))", re.I
)


def walk(root: Path, skip: re.Pattern | None = None) -> Iterator[tuple[str, list[str]]]:
    """Each folder from `root` down, with its file names in order. Links are followed.

    Raises `StudyError` for broken links that hide images, which no reader could then count.
    """
    reject_broken_link(root)
    pending, broken_links = [str(root)], []
    while pending:
        folder = pending.pop()
        try:
            entries = [entry for entry in os.scandir(folder) if not entry.name.startswith(".")]
        except OSError as error:
            raise StudyError(f"{folder}: cannot list this folder: {error.strerror}.") from None
        names = []
        for entry in entries:
            if not entry.is_dir():
                names.append(entry.name)
                if entry.is_symlink() and not entry.is_file() and _may_hide_images(entry.name):
                    broken_links.append(entry.path)
            elif not (entry.name in SKIPPED or (skip and skip.fullmatch(entry.name))):
                loops = entry.is_symlink() and _leads_back(entry.path)
                pending += [] if loops else [entry.path]
        yield folder, sorted(names)
    if broken_links:
        raise StudyError(
            f"{root}: links to directories or DICOM files lead nowhere: {len(broken_links)}, such "
            f"as {min(broken_links)}. Mount or fetch their targets, or delete the links."
        )


def _may_hide_images(name: str) -> bool:
    return name not in SKIPPED and bool(DIRECTORY_OR_SLICE.fullmatch(name))


def _leads_back(link: str) -> bool:
    return any(os.path.samefile(link, parent) for parent in Path(link).parents)


def files_ending(root: Path, endings: tuple[str, ...] = IMAGE_ENDINGS) -> pd.Series:
    """The paths of such files under `root`, as text and in order."""
    paths = (f"{folder}/{name}" for folder, names in walk(root) for name in names)
    return pd.Series(sorted(path for path in paths if path.lower().endswith(endings)), dtype=object)


def absent(what: str, listed: pd.Series, found: pd.Series) -> list[str]:
    """A note on what a table lists and the download lacks, in a list that is empty if nothing."""
    return describe_names(f"{what} but not found on disk", set(listed.dropna()) - set(found))


def describe_names(title: str, values: Iterable[str]) -> list[str]:
    """A note that counts the distinct `values` and lists some, in a list that is empty if none."""
    names = sorted({value for value in values if pd.notna(value)})
    some = ", ".join(names[:10]) + (", ..." if len(names) > 10 else "")
    return [f"{title}: {len(names)} ({some})."] if names else []


def sidecar_of(image: str) -> str:
    return re.sub(r"(?i)\.\w+(\.gz)?$", "", image) + ".json"


class TableFolder:
    """The tables of a public cohort, wherever they lie under its `tables` or `root` folder."""

    def __init__(self, settings: PublicCohort) -> None:
        self.folder = settings.tables or settings.root
        self.missing: list[str] = []
        self.paths = sorted(
            Path(folder, name)
            for folder, names in walk(self.folder, skip=IMAGE_FOLDER)
            for name in names
            # Excel keeps a "~$" file beside each open workbook.
            if name.lower().endswith((".csv", ".tsv", ".xlsx")) and not name.startswith("~$")
        )

    def all_named(self, pattern: str) -> list[Path]:
        """The tables whose names have `pattern`, but not the dictionaries that describe them."""
        wanted = re.compile(rf"(?!.*(?<![a-z])(?:data)?dict).*(?:{pattern})", re.IGNORECASE)
        return [path for path in self.paths if wanted.match(path.stem)]

    def one(
        self,
        pattern: str | None,
        columns: Sequence[str] = (),
        predicate: Callable[[Path], bool] | None = None,
    ) -> list[Path]:
        """The table of this name, or else with these columns, in a list that may be empty."""
        named = self.all_named(pattern) if pattern else []
        paths = named or list(filter(predicate, self.with_columns(columns) if columns else []))
        if len(paths) > 1:
            listed = " and ".join(map(str, paths))
            raise StudyError(f"{listed} are versions of the same table. Keep only one there.")
        return paths

    def with_columns(self, columns: Sequence[str]) -> list[Path]:
        """The tables that have these columns, for exports that the user names."""

        def matches(path: Path) -> bool:
            reject_broken_link(path)  # Its columns are unknown, so it may be the table.
            try:
                header = read_sheet(path, columns, head_only=True).header
            except StudyError:
                return False  # A table that we do not need may be in any state.
            return all(position(header, column) for column in columns)

        return [path for path in self.paths if matches(path)]

    def expect(self, found: Sequence[Path], name: str) -> None:
        """Note the absence of a table that labels need. Preprocessing does without."""
        if not found:
            self.missing.append(
                f"{self.folder}: there is no {name} in or below this folder, so no scan gets a "
                "label. Download it, and set the dataset's `tables` to its folder."
            )
