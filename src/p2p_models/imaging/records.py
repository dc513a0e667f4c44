"""The JSON record with which each step of a scan ends."""

import hashlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from p2p_models.files import read_json, write_json

CONVERTED_NOTE = "converted from DICOM"
KIND_NOTE = "kind of T1: "
REPEAT_NOTE = "a repeat was used"


@dataclass
class Record:
    """What is known of a scan so far. Each step takes over the record of the one before."""

    status: Literal["pass", "fail"] = "pass"
    reason: str = ""  # "cause: details", where the cause is worded alike for all scans
    checksum: str | None = None  # of the source's voxels
    reading: dict[str, Any] = field(default_factory=dict)  # options of `read_source`
    notes: list[str] = field(default_factory=list)  # what was assumed or repaired
    measures: dict[str, float] = field(default_factory=dict)
    repeat_source: str | None = None  # the path that was read, if the chosen T1 failed QC
    repeat_relative_path: str = "."  # that path from the chosen T1's, as the data may move

    @property
    def kind(self) -> str | None:
        """The result of `t1.ranking.describe_kind`, where a note has it."""
        kinds = (note.removeprefix(KIND_NOTE) for note in self.notes if note.startswith(KIND_NOTE))
        return next(kinds, None)

    def fail(self, reason: str) -> None:
        self.status, self.reason = "fail", reason

    def save(self, path: Path) -> None:
        write_json(asdict(self), path)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**read_json(path))


def checksum(voxels: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(voxels.T, np.float32).data).hexdigest()[:32]
