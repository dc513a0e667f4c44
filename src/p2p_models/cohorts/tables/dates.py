"""Dates as people and spreadsheets write them. Day and month are settled once per column."""

import re
from collections.abc import Iterable, Sequence
from datetime import date, timedelta

import pandas as pd

from p2p_models.cohorts.vocabulary import each
from p2p_models.config.formats import DateOrder

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
EXCEL_EPOCH = date(1899, 12, 30)
TIME_OF_DAY = re.compile(r"(?:t|,?\s+)\d{1,2}:\d\d.*$")
YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)|(\d{4})(\d\d)(\d\d)")
YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
MONTH_NAME = rf"(?P<month>{'|'.join(MONTHS)})[a-z]*\W*"
DAY = r"(?P<day>\d\d?)(?!\d)(?:st|nd|rd|th)?\W*"
NAMED = [
    re.compile(rf"(?:[a-z]+day,? )?{start}(?P<year>\d{{4}}|\d\d)")
    for start in (DAY + MONTH_NAME, MONTH_NAME + DAY)
]
SWAPPED = (
    "may have had its day and month exchanged by a spreadsheet, which left the dates with "
    "a day above 12 as text. Use the original file, or write all dates as YYYY-MM-DD"
)
MIXED = "has the {} first, unlike other rows. Write dates as YYYY-MM-DD"
AMBIGUOUS = (
    "is ambiguous: the day or the month could be first. Write dates as YYYY-MM-DD, "
    "or set the dataset's `date_order` to day_first or month_first"
)


def read_dates(
    text: pd.Series, order: DateOrder | None, first_year: int
) -> tuple[pd.Series, dict[str, pd.Series]]:
    """A column's dates, and for each kind of fault the rows that have it."""

    def read_as(order: DateOrder) -> pd.Series:
        parsed = each(text, lambda cell: parse_date(cell, order, first_year))
        return pd.to_datetime(parsed).astype("datetime64[ns]")

    distinct = text.dropna().unique().tolist()
    faults = {SWAPPED: text.isin(perhaps_swapped(distinct))}
    shown = orders_shown(distinct)
    if len(shown) == 1:
        order = shown.pop()
    if order and not shown:
        dates = read_as(order)
        return dates, faults | {"is not a date": text.notna() & dates.isna()}
    day_first, month_first = read_as("day_first"), read_as("month_first")
    readable = day_first.notna() | month_first.notna()
    faults["is not a date"] = text.notna() & ~readable
    if shown:
        faults[MIXED.format("day")] = readable & month_first.isna()
        faults[MIXED.format("month")] = readable & day_first.isna()
    else:
        faults[AMBIGUOUS] = readable & (day_first != month_first)
    return day_first.where(day_first == month_first), faults


def _bare(text: str) -> str:
    return TIME_OF_DAY.sub("", text.lower())


def orders_shown(texts: Iterable[str]) -> set[DateOrder]:
    """The orders that these dates prove. Only day-first countries write dates with full stops."""
    parts = [found for text in texts if (found := YEAR_LAST.fullmatch(_bare(text)))]
    shown: set[DateOrder] = set()
    if any(int(part[1]) > 12 >= int(part[3]) for part in parts):
        shown.add("day_first")
    if any(int(part[3]) > 12 >= int(part[1]) for part in parts):
        shown.add("month_first")
    if not shown and parts and all(part[2] == "." for part in parts):
        shown.add("day_first")
    return shown


def perhaps_swapped(texts: Sequence[str]) -> set[str]:
    """The dates that a spreadsheet seems to have read with day and month exchanged.

    Given dates in a foreign order, it converts those that it can read its own way, and leaves
    those with a day above 12 as text.
    """
    dates = {text: day for text in texts if (day := parse_date(text, "day_first"))}
    left = [text for text in texts if YEAR_LAST.fullmatch(_bare(text))]
    converted = {text: day for text, day in dates.items() if not YEAR_LAST.fullmatch(_bare(text))}
    if not left or any(not orders_shown([text]) for text in left):
        return set()
    if any(day.day > 12 for day in converted.values()):
        return set()
    return {text for text, day in converted.items() if day.day != day.month}


def parse_date(text: str, order: DateOrder, first_year: int = 1970) -> date | None:
    """The date in `text`, if any. A two-digit year falls in the century from `first_year`."""
    text = _bare(text)
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        return EXCEL_EPOCH + timedelta(days=int(text[:5]))
    if found := YEAR_FIRST.fullmatch(text):
        year, month, day = (int(part) for part in found.groups() if part)
    elif found := YEAR_LAST.fullmatch(text):
        day, month, year = int(found[1]), int(found[3]), int(found[4])
        if order == "month_first":
            day, month = month, day
    elif found := NAMED[0].fullmatch(text) or NAMED[1].fullmatch(text):
        year, month, day = int(found["year"]), MONTHS.index(found["month"]) + 1, int(found["day"])
    else:
        return None
    if year < 100:
        year = first_year + (year - first_year) % 100
    try:
        return date(year, month, day) if 1800 <= year < 2200 else None
    except ValueError:
        return None


def complete_birth_date(text: str) -> str | None:
    """Put a birth given as a year at 2 July, and one given as a month at its 15th."""
    if re.search(r"\b9999\b", text):  # ADNI's unknown year
        return None
    if found := re.fullmatch(r"/?(\d{4})(?:[.,]0)?", text):
        return f"{found[1]}-07-02"
    if found := re.fullmatch(r"(\d\d?)[-/.](\d{4})", text):
        return f"{found[2]}-{found[1]}-15"
    if re.fullmatch(rf"{MONTH_NAME}(\d\d|\d{{4}})", text.lower()):  # Excel's "Mar-40"
        return f"15 {text}"
    return text
