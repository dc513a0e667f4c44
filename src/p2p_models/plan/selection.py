"""Deciding when a scan's selection inputs, such as its repeats, invalidate its result.

Repeats and the row's date matter to few scans, so they are not in a job's digest. A ledger holds
their last state instead. When that changes and the stored record shows that the result depends
on it, the scan gets a new revision, and only the revision enters the digest.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from p2p_models.cohorts.folders import IMAGE_ENDINGS
from p2p_models.config.dataset import DatasetSettings
from p2p_models.config.formats import Downloaded, TableDataset
from p2p_models.derivatives import ScanFiles, scan_name
from p2p_models.files import digest, read_json
from p2p_models.imaging.records import Record
from p2p_models.imaging.series import SELECTION_VERSION
from p2p_models.imaging.source import is_series_outdated
from p2p_models.plan.job import Job
from p2p_models.t1.source import MAX_REPEATS, ScanSource

ScanId = tuple[str, str]  # subject, session
Ledger = dict[str, list[str | None]]  # each scan's state and revision


class Selection(NamedTuple):
    sources: tuple[ScanSource, ...]  # the chosen T1, then its repeats
    use_repeats: bool
    state: str | None = None  # a digest of the revision, the other echoes and the brain mask

    def extend_mask_job(self, job: Job) -> Job:
        """Without a `state`, the digest of `job` is unchanged."""
        chosen = self.sources[0]
        job["reading"].also(date=chosen.date, echoes=chosen.echoes)
        if self.state:
            job = Job(None, after=[job, self.state]).also(**job)
        return job.also(brain_mask=chosen.brain_mask)

    def extend_register_job(self, job: Job, reading: Job, weights: Path | None) -> Job:
        """Add the arguments that `register_visit` needs to preprocess a repeat."""
        sources = [source._replace(axes=reading["axes"]) for source in self.sources]
        return job.also(
            sources=sources, use_repeats=self.use_repeats, matrix=reading["matrix"], weights=weights
        )


def may_use_repeats(
    sources: Mapping[ScanId, Sequence[ScanSource]], settings: DatasetSettings
) -> bool:
    """Whether a `register` job of the dataset may have to preprocess a repeat. Reads no file."""
    return any(
        repeats or (_has_mixed_directories(settings) and _may_be_dicom(chosen))
        for chosen, *repeats in sources.values()
    )


def plan_selections(
    sources: Mapping[ScanId, tuple[ScanSource, ...]],
    settings: DatasetSettings,
    identify_files: Callable[[list[str]], Sequence[str]],
    derivatives: Path,
    ledger_file: Path,
) -> tuple[dict[ScanId, Selection], Ledger]:
    """Return the selections, and the new content of `ledger_file`, which only a real run writes.

    `identify_files` returns a digest for each path. A scan under `keep` gets no repeat.
    """
    if not isinstance(settings, Downloaded):
        return {scan: Selection(images, use_repeats=False) for scan, images in sources.items()}, {}
    kept_names = set(settings.keep)
    kept = {scan for scan in sources if scan_name(*scan) in kept_names}
    sources = {scan: s[: 1 if scan in kept else 1 + MAX_REPEATS] for scan, s in sources.items()}
    paths = [
        path
        for chosen, *repeats in sources.values()
        for path in (*_list_companions(chosen), *(p for s in repeats for p in _list_files(s)))
    ]
    digests = dict(zip(paths, identify_files(paths), strict=True))
    ledger = read_json(ledger_file) if ledger_file.exists() else {}
    selections = {}
    for scan, (chosen, *repeats) in sources.items():
        key, state = "/".join(scan), None
        if repeats or _may_be_dicom(chosen):
            dicom = (
                [SELECTION_VERSION, chosen.date, scan in kept] if _may_be_dicom(chosen) else None
            )
            contents = [[s.image_id, s.date, *map(digests.get, _list_files(s))] for s in repeats]
            state = digest(dicom, contents)
        selection = Selection(sources[scan], use_repeats=scan not in kept)
        previous_state, revision = ledger.get(key, (None, None))
        if state != previous_state:
            if _is_outdated(ScanFiles(derivatives, *scan), selection, settings):
                revision = digest(revision, state)
            ledger[key] = [state, revision]
        companions = [digests[path] for path in _list_companions(chosen)]
        if revision or companions:
            selection = selection._replace(state=digest(revision, companions))
        selections[scan] = selection
    return selections, ledger


def _list_companions(source: ScanSource) -> list[str]:
    names = filter(None, [*source.echoes, source.brain_mask])
    return [str(Path(source.path).with_name(name)) for name in names]


def _list_files(source: ScanSource) -> list[str]:
    return [source.path, *_list_companions(source)]


def _may_be_dicom(source: ScanSource) -> bool:
    return not source.path.lower().endswith(IMAGE_ENDINGS)


def _has_mixed_directories(settings: DatasetSettings) -> bool:
    """A directory of LONI's archive holds one series per image ID; one in a table may hold more."""
    return isinstance(settings, TableDataset)


def _is_outdated(files: ScanFiles, selection: Selection, settings: DatasetSettings) -> bool:
    """Whether the scan's stored result, if any, could differ under `selection`."""
    record_file = next(filter(Path.exists, (files.record, files.mask_record)), None)
    if record_file is None:
        return False
    record, (chosen, *repeats) = Record.load(record_file), selection.sources
    has_failed = record.status == "fail"
    if record.repeat_source or (has_failed and repeats):
        return True
    needs_check = _may_be_dicom(chosen) and (has_failed or _has_mixed_directories(settings))
    return needs_check and is_series_outdated(record, chosen, selection.use_repeats)
