"""The steps of one visit: its chosen T1 and, if that fails QC, its repeats."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from p2p_models.config.preprocessing import Preprocessing
from p2p_models.derivatives import ScanFiles
from p2p_models.imaging.records import KIND_NOTE, REPEAT_NOTE, Record
from p2p_models.imaging.source import count_repeat_series
from p2p_models.imaging.steps.common import bias_file, converted_file
from p2p_models.imaging.steps.convert import convert
from p2p_models.imaging.steps.mask import mask
from p2p_models.imaging.steps.register import register
from p2p_models.t1.source import MAX_REPEATS, ScanSource


@dataclass(frozen=True)
class _Steps:
    input: str
    settings: Preprocessing
    weights: Path | None
    matrix: str | None

    def mask_source(self, source: ScanSource, series_index: int, files: ScanFiles) -> None:
        path = Path(source.path)
        reading = {name: getattr(source, name) for name in ("axes", "image_id", "date", "echoes")}
        convert(path, files, matrix=self.matrix, series_index=series_index, **reading)
        mask(
            path,
            files,
            input=self.input,
            method=self.settings.brain_extraction,
            weights=self.weights,
            brain_mask=source.brain_mask,
        )

    def register_source(self, source: ScanSource, files: ScanFiles) -> Record:
        register(Path(source.path), files, input=self.input, settings=self.settings)
        return Record.load(files.record)


def register_visit(
    source: Path,
    files: ScanFiles,
    *,
    input: str,
    settings: Preprocessing,
    sources: Sequence[ScanSource],
    weights: Path | None,
    matrix: str | None,
    use_repeats: bool = True,
) -> None:
    """Run `register`. After a failure, the first repeat that passes replaces all the scan's files.

    `sources` describes `source` and then the visit's other images. If all fail, the files remain
    those of `source`.
    """
    steps, chosen = _Steps(input, settings, weights, matrix), sources[0]
    if Record.load(files.mask_record).repeat_source:
        # The result must not depend on the settings of an earlier run.
        steps.mask_source(chosen, 0, files)
    register(source, files, input=input, settings=settings)
    record = Record.load(files.record)
    if record.status == "pass" or not use_repeats:
        return
    files.record.unlink()  # An interruption must not leave this verdict as the final one.
    for repeat, series_index in islice(_list_repeats(sources), MAX_REPEATS):
        with TemporaryDirectory(prefix=".repeat-", dir=files.record.parent) as directory:
            repeat_files = replace(files, root=Path(directory))
            steps.mask_source(repeat, series_index, repeat_files)
            result = steps.register_source(repeat, repeat_files)
            name = "another series of the directory" if repeat is chosen else _get_name(repeat)
            if result.status == "pass":
                notes = [f"{REPEAT_NOTE} ({name}), as the first T1 failed ({record.reason})"]
                notes += [KIND_NOTE + repeat.kind] if repeat.kind and not result.kind else []
                _install_repeat(repeat_files, files, repeat.path, source, notes)
                return
            record.notes.append(f"a repeat ({name}) failed too ({result.reason})")
    record.save(files.record)


def _list_repeats(sources: Sequence[ScanSource]) -> Iterator[tuple[ScanSource, int]]:
    """Each source with each `series_index`, apart from the chosen T1."""
    for index, source in enumerate(sources):
        if index:
            yield source, 0
        repeat_count = count_repeat_series(Path(source.path), source.image_id, source.date)
        yield from ((source, series_index + 1) for series_index in range(repeat_count))


def _get_name(source: ScanSource) -> str:
    return ", ".join(filter(None, [source.image_id or Path(source.path).name, source.differences]))


def _install_repeat(
    repeat: ScanFiles, files: ScanFiles, path: str, chosen_path: Path, notes: list[str]
) -> None:
    """The mask record is replaced first, so that an interrupted job restores the chosen T1."""

    def copy_record(origin: Path, target: Path) -> None:
        record = Record.load(origin)
        record.repeat_source, record.repeat_relative_path = path, os.path.relpath(path, chosen_path)
        record.notes = [*notes, *record.notes]
        record.save(target)

    copy_record(repeat.mask_record, files.mask_record)
    copy_record(repeat.convert_record, files.convert_record)
    for optional in converted_file(files), bias_file(files), files.transform, files.log_jacobian:
        optional.unlink(missing_ok=True)
    for product in repeat.record.parent.iterdir():
        if product.suffix != ".json":
            product.replace(files.record.with_name(product.name))
    copy_record(repeat.record, files.record)
