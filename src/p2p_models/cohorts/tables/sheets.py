"""From a CSV, TSV or xlsx file to its header and its numbered rows of text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer

from p2p_models.cohorts.vocabulary import squash
from p2p_models.errors import StudyError, raise_if_machine_failed, stop_on

MAX_MEGABYTES = 200
TITLE_ROWS = 30  # how far down the header may be
HEAD_BYTES = 2**16
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@dataclass(frozen=True)
class Sheet:
    """A file's cells. Rows are numbered from 1, as a spreadsheet shows them."""

    path: Path
    header: list[str]
    rows: list[tuple[int, list[str]]]

    def places(self, required: Sequence[str], optional: Sequence[str]) -> list[int]:
        """Each column's place in the header, or -1 for an optional one that is absent."""
        places = {column: position(self.header, column) for column in [*required, *optional]}
        problems = []
        for column, found in places.items():
            name = " or ".join(f"'{spelling}'" for spelling in column.split("|"))
            if not found and column in required:
                has = ", ".join(self.header)[:300] or "none"
                problems.append(f"there is no column {name}. Its columns are: {has}.")
            if len(found) > 1:
                problems.append(f"there are {len(found)} columns {name}. Keep only one.")
        stop_on([f"{self.path}: {problem}" for problem in problems])
        return [found[0] if found else -1 for found in places.values()]

    def find_corrupt_rows(self, indices: Sequence[int]) -> list[str]:
        """A message for each row with a NUL inside one of the cells at `indices`."""
        return [
            f"{self.path}, row {number}, column '{self.header[index]}': {row[index][:200]!r} "
            "contains a NUL character. The file may be damaged."
            for number, row in self.rows
            for index in indices
            if 0 <= index < len(row) and "\0" in row[index]
        ]

    def shifted_rows(self) -> list[str]:
        """A message for each row with a cell too many, whose values are in the wrong columns."""
        width = len(self.header)
        lengths = Counter(len(row) for _, row in self.rows)
        usual = max(lengths, key=lambda length: (lengths[length], -length), default=0)
        return [
            f"{self.path}, row {number}: it has {len(row)} cells and the header has {width}. "
            "A value that holds the separator, such as a decimal comma, needs quotation marks."
            for number, row in self.rows
            if len(row) > max(width, usual) or "".join(row[width:]).strip()
        ]


def position(header: Sequence[str], column: str) -> list[int]:
    """Where `column` is in `header`. "a|b" means column a or, if there is none, column b."""
    names = [squash(name) for name in header]
    for spelling in column.split("|"):
        if found := [i for i, name in enumerate(names) if name == squash(spelling)]:
            return found
    return []


def read_sheet(path: Path, columns: Sequence[str], head_only: bool = False) -> Sheet:
    """Read `path`, taking for its header the first row that has the most of `columns`.

    That row also tells which separator a text file uses, and which of a workbook's sheets is meant.
    """
    wanted = [{squash(spelling) for spelling in column.split("|")} for column in columns]

    def score(row: list[str]) -> int:
        names = {squash(cell) for cell in row}
        return sum(not names.isdisjoint(spellings) for spellings in wanted)

    try:
        if path.stat().st_size > MAX_MEGABYTES * 1e6 and not head_only:
            raise StudyError(f"{path}: a table may have at most {MAX_MEGABYTES} MB.")
        if path.suffix.lower() in (".xls", ".ods", ".numbers"):
            raise StudyError(f"{path}: save this table as xlsx, CSV or TSV.")
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            rows = _workbook_rows(path, score, head_only)
        else:
            rows = _text_rows(path, score, head_only)
    except OSError as error:
        reject_broken_link(path)
        raise StudyError(f"{path}: cannot read this table: {error.strerror or error}.") from None
    # Fixed-width exports pad cells with NULs.
    rows = [[cell.strip("\0 ") if "\0" in cell else cell for cell in row] for row in rows]
    filled = [(number, row) for number, row in enumerate(rows, 1) if "".join(row).strip()]
    if not filled:
        return Sheet(path, [], [])
    scores = [score(row) for _, row in filled[:TITLE_ROWS]]
    top = scores.index(max(scores))
    header = filled[top][1]
    # Files that were pasted together repeat their header.
    body = [(number, row) for number, row in filled[top + 1 :] if row != header]
    return Sheet(path, header, body)


def reject_broken_link(path: Path) -> None:
    if path.is_symlink() and not path.exists():
        raise StudyError(
            f"{path} is a link that leads nowhere: its target {path.readlink()} does not exist. "
            "Mount its disk, or fetch it, as with `datalad get`."
        )


def _text_rows(path: Path, score: Callable[[list[str]], int], head_only: bool) -> list[list[str]]:
    with path.open("rb") as file:
        content = file.read(HEAD_BYTES if head_only else -1)
    decoded = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=1).best()
    if decoded is None:
        raise StudyError(f"{path}: this is not a text table. Save it as UTF-8 CSV, or as xlsx.")
    text = str(decoded)
    top = list(islice(filter(str.strip, text[:HEAD_BYTES].splitlines()), TITLE_ROWS))
    separator = max(
        "\t,;|", key=lambda mark: max((score(line.split(mark)) for line in top), default=0)
    )
    # Strict, because an unclosed quote would swallow the rows after it.
    reader = csv.reader(
        io.StringIO(re.sub(rf'" +(?=[{separator}\r\n]|$)', '"', text), newline=""),
        delimiter=separator,
        skipinitialspace=True,
        strict=not head_only,
    )
    rows: list[list[str]] = []
    try:
        rows.extend(reader)
    except csv.Error as error:
        raise StudyError(
            f"{path}, row {len(rows) + 1}: a quotation mark is unclosed or misplaced ({error})."
        ) from None
    return rows


def _workbook_rows(
    path: Path, score: Callable[[list[str]], int], head_only: bool
) -> list[list[str]]:
    import openpyxl  # Late, as most studies have no workbook.

    def rows_of(name: str) -> Iterator[list[str]]:
        book[name].reset_dimensions()  # Some programs store a wrong size.
        return ([_cell_text(cell) for cell in row] for row in book[name].iter_rows())

    try:
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            scores = {
                sheet.title: max(map(score, islice(rows_of(sheet.title), TITLE_ROWS)), default=0)
                for sheet in book.worksheets
            }
            best = [name for name in scores if scores[name] == max(scores.values())]
            rows = list(islice(rows_of(best[0]), TITLE_ROWS if head_only else None))
    except Exception as error:  # The zip, the XML and openpyxl each have errors of their own.
        raise_if_machine_failed(error)
        raise StudyError(f"{path}: this is not an xlsx workbook, or it is damaged.") from None
    if len(best) > 1 and scores[best[0]] and not head_only:
        raise StudyError(f"{path}: the sheets {best} could each be the table. Keep only one.")
    return rows


def _cell_text(cell: Any) -> str:
    if cell.value is None:
        return ""
    if isinstance(cell.value, int) and re.fullmatch("0+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))  # an ID shown with leading zeros
    return str(cell.value)
