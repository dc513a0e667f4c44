"""The jobs that take one dataset from its files to qc.tsv."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from p2p_models.cohorts.cohort import Cohort
from p2p_models.cohorts.folds import draw_folds
from p2p_models.cohorts.read import cohort_from_rows, read_cohort
from p2p_models.config.dataset import DatasetSettings
from p2p_models.config.phantom import PhantomDataset
from p2p_models.config.simulated import SimulatedDataset
from p2p_models.config.study import Study
from p2p_models.derivatives import ScanFiles, scan_name
from p2p_models.downloads import synthstrip_path
from p2p_models.errors import StudyError, suggest
from p2p_models.files import digest, write_json
from p2p_models.imaging.qc import DROPPED
from p2p_models.plan import layout
from p2p_models.plan.identity import ContentIndex, ScanIdentity, Source
from p2p_models.plan.job import Job
from p2p_models.plan.legacy import build_scan_aliases, read_aliases
from p2p_models.plan.missing import find_invalid_record, is_generated_scan_complete
from p2p_models.plan.reassessment import find_scans_to_reassess
from p2p_models.plan.selection import Ledger, ScanId, Selection, plan_selections
from p2p_models.plan.verdicts import revise_qc_job
from p2p_models.simulate.cohort import draw_cohort
from p2p_models.simulate.phantom_samples import list_samples


class ScanJobs(NamedTuple):
    mask: Job
    register: Job


class DatasetPlan:
    def __init__(self, name: str, study: Study) -> None:
        self.name = name
        self.settings = study.datasets[name]
        self.study = study
        self.derivatives = Path(self.path(layout.DERIVATIVES))
        if isinstance(self.settings, SimulatedDataset | PhantomDataset):
            rows = (
                list_samples(self.settings.samples, name)
                if isinstance(self.settings, PhantomDataset)
                else draw_cohort(self.settings, study.seed, name)
            )
            raw = study.output / self.path(layout.RAW)
            paths = rows["path"].map(lambda path: str(raw / path), na_action="ignore")
            self.cohort = cohort_from_rows(rows.assign(path=paths))
        else:
            self.cohort = read_cohort(self.settings, study.output / layout.CACHE / name)
        self.used = self.cohort.used
        self.scan_ids: list[ScanId] = list(
            zip(self.used["subject"], self.used["session"], strict=True)
        )
        self.folds = draw_folds(self.cohort, self.settings.folds, study.seed)
        self._check_named_scans()
        self._scan_jobs: dict[ScanId, ScanJobs] = {}
        self._identities: dict[ScanId, ScanIdentity] | None = None

    def __getstate__(self) -> dict[str, Any]:
        # A cluster job needs a few scans' jobs, and makes them faster than it could load them all.
        return vars(self) | {"_scan_jobs": {}}

    def path(self, pattern: str, **wildcards: Any) -> str:
        return pattern.format(dataset=self.name, **wildcards)

    @property
    def generated(self) -> bool:
        return isinstance(self.settings, SimulatedDataset | PhantomDataset)

    @property
    def generated_whole(self) -> bool:
        """Whether one job writes all the derivatives, so that there are no per-scan jobs."""
        return self.generated and self.settings.input == "mni"

    @property
    def generated_files(self) -> list[str]:
        """What must be written before the dataset's scans can be read."""
        return [self.path(layout.TRUTH)] if self.generated else []

    @cached_property
    def records(self) -> list[str]:
        """The files that show that every scan has been preprocessed."""
        if self.generated_whole:
            return self.generated_files
        return [self.path(layout.SCAN_RECORD, subject=s, session=t) for s, t in self.to_preprocess]

    @cached_property
    def to_preprocess(self) -> list[ScanId]:
        """The scans that get jobs. Dropping one is the way past a file that crashes its job."""
        if self.generated_whole:
            return []
        dropped = set(self.settings.drop)
        return [scan for scan in self.scan_ids if scan_name(*scan) not in dropped]

    @cached_property
    def invalid_records(self) -> list[str]:
        """The outputs of finished jobs that must run again, as a derivative has been deleted."""
        root = self.study.output / self.derivatives
        with ThreadPoolExecutor(8) as pool:  # A network file system is bound by latency.
            if self.generated_whole:
                is_phantom = self.settings.format == "phantom"
                scans = (ScanFiles(root, *scan) for scan in self.scan_ids)
                complete = pool.map(is_generated_scan_complete, scans, repeat(is_phantom))
                return [] if all(complete) else self.generated_files
            scans = (ScanFiles(root, *scan) for scan in self.to_preprocess)
            records = pool.map(find_invalid_record, scans, repeat(self.settings.input))
            return [str(path.relative_to(self.study.output)) for path in records if path]

    def without_dropped(self, scan_table: pd.DataFrame) -> pd.DataFrame:
        """Return the rows of `scan_table` whose scans are not under `drop`."""
        names = pd.Index(map(scan_name, scan_table["subject"], scan_table["session"]))
        return scan_table[~names.isin(self.settings.drop)]

    @property
    def cohort_after_drop(self) -> Cohort:
        """For counts only. Labels and folds ignore `drop`, so that it moves no other subject."""
        scans = self.cohort.scans.copy()
        dropped = self.used.index.difference(self.without_dropped(self.used).index)
        scans.loc[dropped, ["status", "reason"]] = "excluded", DROPPED
        return replace(self.cohort, scans=scans)

    @cached_property
    def tables(self) -> Job:
        return Job(None, scans=self.cohort.scans, folds=self.folds)

    @cached_property
    def simulation(self) -> Job:
        common = set(DatasetSettings.model_fields) - {"input"}
        own = {key: value for key, value in self.settings.plain().items() if key not in common}
        if isinstance(self.settings, PhantomDataset):
            return Job(
                "phantom",
                after=own,
                seed=self.study.seed,
                name=self.name,
                derivatives=self.derivatives,
            ).also(settings=self.settings)
        return Job(
            "simulate",
            after=[own, self.generated_whole and Job("register")],
            seed=self.study.seed,
            name=self.name,
            resolution=self.study.preprocessing.resolution if self.generated_whole else None,
            raw=Path(self.path(layout.RAW)),
            derivatives=self.derivatives,
        ).also(settings=self.settings)

    def scan_jobs(self, scan: ScanId) -> ScanJobs:
        if scan not in self._scan_jobs:
            self._scan_jobs[scan] = self._plan_scan(scan, *self._sources[scan])
        return self._scan_jobs[scan]

    @cached_property
    def qc(self) -> Job:
        made_by = [self.scan_jobs(scan).register for scan in self.to_preprocess]
        job = Job(
            "qc",
            after=self.simulation if self.generated_whole else made_by,
            derivatives=self.derivatives,
            scans=self.scan_ids,
            keep=sorted(self.settings.keep),
            drop=sorted(self.settings.drop),
        )
        directory = self._get_absolute_path(layout.VERDICTS)
        return revise_qc_job(job, directory).also(verdicts_directory=directory)

    @cached_property
    def acceptance(self) -> Job:
        """It only holds jobs back: a new limit on failures must not train anything again."""
        return Job("qc", after=self.qc, dataset=self.name).also(max_failed=self.settings.max_failed)

    def store_legacy_aliases(self) -> None:
        """Write the aliases once: a scans.tsv that is older than them has legacy digests."""
        aliases_file, scan_table = map(self._get_absolute_path, (layout.SCAN_ALIASES, layout.SCANS))
        if aliases_file.exists():
            return
        aliases = {}
        if scan_table.exists():
            sources = {scan: self._get_source(scan) for scan in self.scan_ids}
            derivatives = self.study.output / self.derivatives
            aliases = build_scan_aliases(scan_table, derivatives, sources, self._load_index())
        write_json(aliases, aliases_file)

    def store_selection_ledger(self) -> None:
        """Only for a real run: the next plan takes the ledger for the state of the derivatives."""
        _, ledger = self._selections_and_ledger
        if ledger:
            write_json(ledger, self._get_absolute_path(layout.SELECTION_LEDGER))

    def identify_scans(self) -> dict[ScanId, ScanIdentity]:
        """Computed on first use, as the `cohort` target need not read any image."""
        if self._identities is None:
            identities = self._load_index().identify_scans(
                map(self._get_source, self.to_preprocess)
            )
            aliases = read_aliases(self._get_absolute_path(layout.SCAN_ALIASES))
            self._identities = {
                scan: ScanIdentity(*aliases.get(digest(scan, identity), identity))
                for scan, identity in zip(self.to_preprocess, identities, strict=True)
            }
        return self._identities

    def _get_absolute_path(self, pattern: str) -> Path:
        return self.study.output / self.path(pattern)

    def _get_source(self, scan: ScanId) -> Source:
        path, axes, *_ = self._sources[scan]
        return path, self.settings.matrix, self.settings.axes or axes or None

    def _hash_sources(self, paths: Iterable[str]) -> list[str]:
        """A digest for each repeat or companion file, which `matrix` and `axes` can affect too."""
        sources = ((path, self.settings.matrix, self.settings.axes) for path in paths)
        return list(map(digest, self._load_index().identify_scans(sources)))

    def _load_index(self) -> ContentIndex:
        simulation_digest = self.simulation.digest if self.generated else None
        return ContentIndex(self._get_absolute_path(layout.CONTENT_INDEX), simulation_digest)

    @cached_property
    def _sources(self) -> dict[ScanId, tuple[str, str, str]]:
        """Each scan's path, axes and image ID."""
        rows = self.used[["source", "axes", "image_id"]].astype("string").fillna("")
        return dict(zip(self.scan_ids, rows.itertuples(False, None), strict=True))

    def _plan_scan(self, scan: ScanId, path: str, axes: str, image_id: str) -> ScanJobs:
        """Each step is told only the settings that it uses, so that others do not rerun it.

        The digests cover the scan's identity. `also` then replaces it with the actual arguments.
        """
        settings, preprocessing = self.settings, self.study.preprocessing
        identity = self.identify_scans()[scan]
        reading = Job(
            "convert",
            after=identity.content,
            matrix=identity.matrix,
            axes=identity.axes,
            image_id=image_id or None,
        ).also(matrix=settings.matrix, axes=settings.axes or axes or None)
        common = {"source": identity.path, "input": settings.input}
        method = preprocessing.brain_extraction
        mask = Job("mask", after=settings.input == "raw" and method, reading=reading, **common)
        selections, _ = self._selections_and_ledger
        selection = selections[scan]
        mask = selection.extend_mask_job(mask)
        revision = ["ventricle_rank"] if scan_name(*scan) in self._scans_to_reassess else []
        register = Job("register", after=[mask, self._registration, *revision], **common)
        register = selection.extend_register_job(register, reading, self._weights)
        files = ScanFiles(self.derivatives, *scan)
        return ScanJobs(
            mask.also(source=Path(path), files=files, method=method, weights=self._weights),
            register.also(source=Path(path), files=files, settings=preprocessing),
        )

    @cached_property
    def _scans_to_reassess(self) -> set[str]:
        output = self.study.output
        cache_file = output / layout.CACHE / self.name / "reassessed-scans.json"
        names = find_scans_to_reassess(output / self.derivatives, self.scan_ids, cache_file)
        return names - set(self.settings.keep)  # Those pass already.

    @cached_property
    def _selections_and_ledger(self) -> tuple[dict[ScanId, Selection], Ledger]:
        return plan_selections(
            {scan: self.cohort.sources[scan] for scan in self.to_preprocess},
            self.settings,
            self._hash_sources,
            self.study.output / self.derivatives,
            self._get_absolute_path(layout.SELECTION_LEDGER),
        )

    @cached_property
    def _weights(self) -> Path | None:
        needed = self.study.needs_synthstrip(self.name)
        return synthstrip_path(self.study.resources) if needed else None

    @cached_property
    def _registration(self) -> dict[str, Any]:
        preprocessing = self.study.preprocessing
        if self.settings.input == "mni":
            return preprocessing.plain("resolution")
        knots = ["knot_spacing"] if preprocessing.registration == "bspline" else []
        return preprocessing.plain("resolution", "registration", *knots)

    def _check_named_scans(self) -> None:
        names = {scan_name(*scan) for scan in self.scan_ids}
        for key in ("keep", "drop"):
            for name in getattr(self.settings, key):
                if name not in names:
                    raise StudyError(
                        f"datasets.{self.name}.{key}: '{name}' is not among the scans used. "
                        f"Write sub-SUBJECT_ses-SESSION, as in qc.tsv. {suggest(name, names)}"
                    )
        if both := sorted(set(self.settings.keep) & set(self.settings.drop)):
            raise StudyError(f"datasets.{self.name}: {both[0]} is under both keep and drop.")
