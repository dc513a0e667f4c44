"""One candidate T1 of a visit, as the cohort hands it to the preprocessing jobs."""

from typing import NamedTuple

MAX_REPEATS = 3  # tried after a failure, which bounds the time of a job


class ScanSource(NamedTuple):
    path: str  # an image file or a DICOM directory
    axes: str | None = None
    image_id: str | None = None
    date: str | None = None  # YYYY-MM-DD; selects the examination in a DICOM directory
    echoes: tuple[str, ...] = ()  # file names of the other echoes, in the directory of `path`
    brain_mask: str | None = None  # a file name in the directory of `path`
    kind: str | None = None  # see `ranking.describe_kind`
    differences: str = ""  # of a repeat, from the chosen T1's row in scans.tsv
