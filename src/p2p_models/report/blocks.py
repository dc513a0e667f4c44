"""The parts that a section of the report is made of. All their text is plain, never markup."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import matplotlib.figure
import pandas as pd

DASH = "–"  # stands for a missing value


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Cautions:
    sentences: list[str]


@dataclass(frozen=True)
class Exhibit:
    """A table or a figure. Either way, its numbers are saved as `<name>.tsv`."""

    name: str  # from `file_name`
    caption: str
    data: pd.DataFrame
    warning: str  # shown with it and written into its files, unless empty


@dataclass(frozen=True)
class Table(Exhibit):
    """`shown` is the text of the page's cells. Its first `n_labels` columns name the row."""

    shown: pd.DataFrame
    n_labels: int = 1


@dataclass(frozen=True)
class Figure(Exhibit):
    drawing: matplotlib.figure.Figure


@dataclass(frozen=True)
class Picture:
    title: str
    text: str
    jpeg: Path | None


@dataclass(frozen=True)
class Gallery:
    caption: str
    pictures: list[Picture]


@dataclass(frozen=True)
class Overlay:
    title: str
    image: bytes  # a .nii.gz file
    top: float  # of the colour scale
    peak: list[float]  # the RAS point, in mm, that it opens at


@dataclass(frozen=True)
class Viewer:
    """NiiVue, with a choice of maps over one anatomy. A page has one at most."""

    caption: str
    warning: str
    anatomy: bytes  # a .nii.gz file
    overlays: list[Overlay]


Block = Heading | Paragraph | Cautions | Table | Figure | Gallery | Viewer


def file_name(*parts: str) -> str:
    """Join a kind of exhibit and users' names, so that other names give another harmless file."""
    return ".".join(quote(part, safe="").replace(".", "%2E") for part in parts)


def number(value: float, spec: str = ".3f") -> str:
    return DASH if pd.isna(value) else format(value, spec)


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else number(p)


def p_equals(p: float) -> str:
    """Such as "p = 0.031" or "p < 0.001"."""
    text = p_value(p)
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
