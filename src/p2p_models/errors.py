"""The two kinds of fault that are told to the user without a traceback."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

SHOWN = 25  # problems of one kind


class StudyError(Exception):
    """A mistake in the study file, a table or the set-up. It stops the run."""


class ScanError(Exception):
    """A fault in one scan's data. The scan fails QC with this reason, and the study goes on.

    Never raise it for a lack of memory or disk: that would change the cohort in silence.
    """


def raise_if_machine_failed(error: BaseException | None) -> None:
    """Raise the error of memory, disk or installation that `error` is, or that a parser hid in it.

    Call it before blaming a file for not being readable.
    """
    while error is not None:
        # Parsers raise OSError for bad content too, but give it no number.
        if isinstance(error, MemoryError | ImportError) or getattr(error, "errno", None):
            raise error from None
        error = error.__context__


def stop_on(problems: Sequence[str]) -> None:
    if problems:
        raise StudyError("\n".join(problems))


def abridged(problems: Sequence[str]) -> list[str]:
    """The first few of many problems of one kind."""
    more = [f"... and {len(problems) - SHOWN} more like it."] if len(problems) > SHOWN else []
    return [*problems[:SHOWN], *more]


def suggest(name: object, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name nearest to `name`, or all of them if none is near."""
    names = list(valid)
    # Too many to list: offer the nearest, however far it is.
    near = get_close_matches(str(name).lower(), names, n=1, cutoff=0.6 if len(names) <= 40 else 0)
    return f"Did you mean '{near[0]}'?" if near else f"Choose from: {', '.join(names)}."
