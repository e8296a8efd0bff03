"""Says what went wrong in users' code, and where."""

import traceback
from typing import NamedTuple

from ..usercode.ownership import is_our_file
from .loops.interface import NO_STEP

NO_RUN = -1


class Setback(NamedTuple):
    """Why a pair has no results. It is plain text, since users' exceptions may not pickle."""

    status: str
    """"failed", "not applicable", "not installed", or "misnamed" for a mistake in the command."""
    reason: str
    details: str = ""
    run: int = NO_RUN


def failure(cause: str, details: str, run: int, step: int) -> Setback:
    place = f"in run {run} " + ("before its first step" if step == NO_STEP else f"at step {step}")
    return Setback(
        "failed", f"{place if run != NO_RUN else 'while loading'}: {cause}", details, run
    )


def summary_of(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def traceback_of(error: BaseException) -> str:
    """The traceback from the first frame that is not ours. Empty if every frame is."""
    report = traceback.TracebackException.from_exception(error)
    while report.stack and is_our_file(report.stack[0].filename):
        del report.stack[0]
    return "".join(report.format()) if report.stack or isinstance(error, SyntaxError) else ""
