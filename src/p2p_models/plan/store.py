"""Opening a study's output folder, and handing its plan on to cluster jobs."""

import errno
import fcntl
import os
import pickle
from collections.abc import Collection
from pathlib import Path

from p2p_models.config.study import Study
from p2p_models.downloads import fetch_synthstrip
from p2p_models.errors import StudyError
from p2p_models.files import atomic
from p2p_models.imaging.registration.ants_environment import prepare_ants_python
from p2p_models.jobs import progress
from p2p_models.plan import layout
from p2p_models.plan.fingerprint import note_first_use
from p2p_models.plan.study import Plan

STORED_PLAN = Path(layout.CACHE) / "plan.pickle"
# Cluster jobs inherit this. They may start in another folder, so a relative `output` will not do.
OUTPUT_VARIABLE = "P2P_OUTPUT"
TABLE_RULES = frozenset({"cohort", "dataset_tables", "labels"})


def make_plan(study: Study) -> Plan:
    """Plan the study from its data as they are now."""
    if set("{}") & set(str(study.output.resolve())):
        raise StudyError(
            f"Snakemake cannot work in a folder with braces in its path: {study.output.resolve()}. "
            "Choose another output folder."
        )
    cache = study.output / layout.CACHE
    if not os.path.isdir(cache) and any(study.output.glob(layout.SCANS.format(dataset="*"))):
        raise StudyError(
            f"{study.output} holds results but no .snakemake folder, which records what they were "
            "made from. Without it a stale result could pass for a current one. "
            "Restore that folder, or choose an empty output folder."
        )
    # Asked and not tried: planning may write, but only once it knows that this is no dataset.
    nearest = next(filter(os.path.lexists, cache.parents))
    if not (os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK)):
        raise StudyError(f"The output cannot be written: {nearest} is no writable folder.")
    plan = Plan(study)
    cache.mkdir(parents=True, exist_ok=True)
    for dataset in plan.datasets.values():
        dataset.store_legacy_aliases()
    return plan


def lock_output(study: Study) -> None:
    """Lock the output directory until this process ends, or raise if another run holds the lock.

    Snakemake's own lock admits a run with other targets, which deletes every lock when it ends.
    """
    descriptor = os.open(study.output / layout.RUN_LOCK, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        os.close(descriptor)
        if error.errno in (errno.EACCES, errno.EAGAIN):
            raise StudyError(
                f"Another run is using the output directory {study.output}. "
                "Wait until it ends, or stop it. Only --dry-run can run at the same time."
            ) from None
        progress.warning(
            "Cannot lock %s: %s. Start no other run in it until this one ends.",
            *(study.output, error.strerror),
        )


def begin_run(plan: Plan, rules: Collection[str]) -> None:
    """Prepare for a real run of jobs of these `rules`."""
    if not TABLE_RULES.issuperset(rules):  # Otherwise each cluster job would read the images.
        for dataset in plan.datasets.values():
            _ = dataset.qc  # Plans every scan.
            dataset.store_selection_ledger()
    store_plan(plan)
    if "report" in rules:  # Should the run fail, the old report must not pass for its result.
        (plan.study.output / layout.REPORT).unlink(missing_ok=True)
    for atlas in plan.atlases.values():  # Maps that are still missing are noted by their job.
        note_first_use(atlas.downloads, plan.study.output / layout.FIRST_ATLAS_MAPS)
    # The weights' own job runs once for a study, but `resources` may since have moved.
    moved = "mask" in rules and "synthstrip_weights" not in rules
    if moved and any(map(plan.study.needs_synthstrip, plan.datasets)):
        fetch_synthstrip(plan.study.resources)
    # On the submitting host, as compute nodes may have no network.
    if plan.study.preprocessing.registration == "ants" and {"register", "robustness"} & {*rules}:
        prepare_ants_python(plan.study.output / ".snakemake")


def store_plan(plan: Plan) -> None:
    """Keep the plan for this run's cluster jobs, which then neither read tables nor list folders.

    They also keep to what was planned, should a table be edited while the run goes on.
    """
    with atomic(plan.study.output / STORED_PLAN) as partial:
        partial.write_bytes(pickle.dumps(plan))
    os.environ[OUTPUT_VARIABLE] = str(plan.study.output)


def stored_plan(study: Study) -> Plan:
    output = Path(os.environ.get(OUTPUT_VARIABLE, study.output))
    return pickle.loads((output / STORED_PLAN).read_bytes())
