"""A table's columns as text, numbers or dates, with a list of all that is wrong in them."""

import re
import unicodedata
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from p2p_models.cohorts.tables.dates import complete_birth_date, read_dates
from p2p_models.cohorts.tables.sheets import read_sheet
from p2p_models.cohorts.vocabulary import MAX_AGE, each, tidy
from p2p_models.config.formats import DateOrder
from p2p_models.errors import abridged, stop_on

BLANKS = frozenset(["", "n/a", "na", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "-", ".", "?"])
# What word processors and exports slip into text: invisible marks, curly quotes, dashes.
PLAIN = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2212", "''\"\"--", "\ufeff\u200b")
# A number with a point or a comma, and perhaps the unit of an age or a field strength.
NUMBER = re.compile(r"([-+]?\d*[.,]?\d+(?:e[-+]?\d+)?)\s*(?:y|yrs?|years?|t|tesla)?", re.I)
# What marks an age as a lower bound: 89+, >89, ≥90, 90 or older.
AGE_CAP_MARK = re.compile(
    r"^(?:>=?|≥|over|above)\s*|\s*\+(?=[a-z\s]*$)|\s*(?:or|and) (?:older|over|above|more)$", re.I
)


class Table:
    """The named columns of one file, or of several files of the same kind, one below the other.

    A column "a|b" is read from a or else b, and is then called a. An optional column that a file
    lacks is empty. `blanks` are the dataset's own codes for a missing value. Problems are gathered
    while columns are read, and leaving the `with` block reports them all.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        required: Sequence[str],
        optional: Sequence[str] = (),
        blanks: Sequence[str] = (),
    ) -> None:
        self.problems: list[str] = []
        self.present: set[str] = set()
        self._blanks = BLANKS.union(blanks)
        columns = [*required, *optional]
        names = [column.split("|")[0] for column in columns]
        records, files, origins = [], [], []
        for path in paths:
            sheet = read_sheet(path, columns)
            places = sheet.places(required, optional)
            self.present.update(name for name, i in zip(names, places, strict=True) if i >= 0)
            self.problems += abridged(sheet.shifted_rows())
            self.problems += abridged(sheet.find_corrupt_rows(places))
            for number, row in sheet.rows:
                records.append([row[i] if 0 <= i < len(row) else "" for i in places])
                files.append(path)
                origins.append(f"{path}, row {number}")
        self._cells = pd.DataFrame(records, columns=names, dtype=object)
        self.files = pd.Series(files, dtype=object)
        self.origins = pd.Series(origins, dtype=object)

    def __enter__(self) -> "Table":
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        if error_type is None:
            stop_on(self.problems)

    def text(self, column: str, verbatim: bool = False) -> pd.Series:
        """The column without stray spaces; blank cells are missing. Paths must be `verbatim`."""

        def cleaned(cell: str) -> str | None:
            text = cell if verbatim else unicodedata.normalize("NFKC", cell).translate(PLAIN)
            text = text.replace("\0", "").strip()
            # Spreadsheets keep leading zeros as ="007" or '007.
            text = re.sub(r"""^="(.*)"$|^'(\d+)$""", r"\1\2", text)
            return None if re.sub(r"(?<=\d)[.,]0$", "", text.lower()) in self._blanks else text

        return each(self._cells[column], cleaned)

    def decoded(self, column: str, codes: Mapping[str, str]) -> pd.Series:
        """The column with its codes spelt out. Any other value stays as it is."""
        return each(self.text(column), lambda cell: codes.get(tidy(cell), cell))

    def parts(self, column: str, pattern: str, example: str) -> pd.DataFrame:
        """The groups of `pattern` in a column of IDs such as `example`, in upper case."""
        text = self.text(column)
        found = text.astype("string").str.upper().str.extract(f"^{pattern}$")
        self.refuse(text.notna() & found[0].isna(), column, f"is not an ID such as {example}")
        return found.astype(object).where(found.notna(), None)

    def numbers(self, column: str, low: float, high: float) -> pd.Series:
        return self._parse_numbers(column, self.text(column), low, high)

    def _parse_numbers(self, column: str, text: pd.Series, low: float, high: float) -> pd.Series:
        def number(cell: str) -> float | None:
            found = NUMBER.fullmatch(cell)
            return float(found[1].replace(",", ".")) if found else None

        values = each(text, number).astype(float)
        self.refuse(text.notna() & values.isna(), column, "is not a number")
        outside = (values < low) | (values > high)
        self.refuse(outside, column, f"is not between {low:g} and {high:g}")
        return values.mask(outside)

    def counts(self, column: str) -> pd.Series:
        """Whole numbers, in which a comma or point before three digits can only group thousands."""
        text = self.text(column)
        digits = each(text, lambda cell: re.sub(r"[,.\s](?=\d{3}\b)|[.,]0$", "", cell))
        values = each(digits, lambda cell: float(cell) if re.fullmatch(r"-?\d+", cell) else None)
        self.refuse(text.notna() & values.isna(), column, "is not a whole number")
        return values.astype(float)

    def ages(self, column: str, units_per_year: float = 1, reject_zero: bool = False) -> pd.Series:
        """Ages in years. A capped age is read as its bound, and the placeholder 0 as missing."""
        text = each(self.text(column), lambda cell: AGE_CAP_MARK.sub("", cell))
        ages = self._parse_numbers(column, text, 0, MAX_AGE * units_per_year) / units_per_year
        if reject_zero:
            self.refuse(ages == 0, column, "is a placeholder. Leave an unknown age empty")
        return ages.mask(ages == 0)

    def find_capped_ages(self, column: str) -> pd.Series:
        """Whether each age is only a lower bound, such as 89+."""
        return each(self.text(column), lambda cell: bool(AGE_CAP_MARK.search(cell))).eq(True)

    def tesla(self, column: str) -> pd.Series:
        return self.numbers(column, 0, 120_000)  # Some scanners give gauss.

    def dates(self, column: str, order: DateOrder | None) -> pd.Series:
        """`order` decides between day and month only where the column itself does not."""
        return self._dates(column, self.text(column), order, first_year=1970)

    def births(self, column: str, order: DateOrder | None) -> pd.Series:
        """Dates of birth in an ageing cohort, which may be only a year or a month."""
        text = each(self.text(column), complete_birth_date)
        dates = self._dates(column, text, order, first_year=1900)
        cause = "is too late for a birth. A spreadsheet may have misread a two-digit year"
        self.refuse(dates.dt.year >= 2000, column, cause)
        return dates.mask(dates.dt.year <= 1900)  # Spreadsheets and databases use it for "unknown".

    def _dates(
        self, column: str, text: pd.Series, order: DateOrder | None, first_year: int
    ) -> pd.Series:
        dates, faults = read_dates(text, order, first_year)
        for cause, rows in faults.items():
            self.refuse(rows, column, cause)
        return dates

    def refuse(self, rows: pd.Series, column: str, cause: str | pd.Series) -> None:
        """Note a problem in the `rows` that are true. `cause` follows the cell's value."""
        causes = pd.Series(cause, index=rows.index, dtype=object)[rows]
        self.problems += abridged(
            [
                f"{self.origins[row]}, column '{column}': {self.cell(row, column)} {why}."
                for row, why in causes.items()
            ]
        )

    def cell(self, row: Hashable, column: str) -> str:
        """A cell as a message quotes it."""
        text = self._cells.at[row, column].strip()
        return repr(text[:200]) if text else "an empty cell"
