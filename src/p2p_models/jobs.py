"""What every job of the workflow runs inside: a log, a thread limit and plain errors."""

import json
import logging
import os
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage

import psutil

from p2p_models.errors import StudyError

# Lines logged here reach the terminal as well as the job's log.
progress = logging.getLogger("p2p_models.progress")
# Starts the last line of a finished job's log.
COST = "Finished:"


@contextmanager
def plain_errors() -> Iterator[None]:
    """End the process with one message, and no traceback, on a `StudyError`."""
    try:
        yield
    except StudyError as error:
        raise SystemExit(f"\nError: {error}\n") from None


@contextmanager
def running(log: str | Path, threads: int = 1) -> Iterator[None]:
    """Send all output but `progress` to `log`."""
    # Snakemake limits OpenMP and BLAS, but not ITK.
    os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = str(threads)
    progress.addHandler(logging.StreamHandler(sys.stderr))
    with plain_errors(), open(log, "a", buffering=1, encoding="utf-8") as file:
        logging.basicConfig(stream=file, format="%(asctime)s %(message)s")
        logging.getLogger("p2p_models").setLevel(logging.INFO)
        try:
            with redirect_stdout(file), redirect_stderr(file):
                yield
        except Exception:
            traceback.print_exc(file=file)
            raise
        print(COST, json.dumps(_cost()), file=file)


def _cost() -> dict[str, float]:
    """The seconds since this process started, and the peak memory of it or its largest child."""
    own, children = (getrusage(who).ru_maxrss for who in (RUSAGE_SELF, RUSAGE_CHILDREN))
    if sys.platform == "linux":  # There, that figure starts at the size of Snakemake's process.
        own = int(Path("/proc/self/status").read_bytes().partition(b"VmHWM:")[2].split()[0])
    return {
        "seconds": round(time.time() - psutil.Process().create_time(), 1),
        "peak_mb": round(max(own, children) / (1e6 if sys.platform == "darwin" else 1e3)),
    }
