"""Where chunks are played: here, on this machine's cores, or on a cluster."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import uuid
import warnings
from collections.abc import Generator, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

lazy from joblib import Parallel, delayed, parallel_config

from .cluster import on_cluster
from .schedule import chunks_of
from .supervisor import play_anywhere
from .work import Outcome, Plan


def outcomes(plan: Plan) -> Generator[Outcome]:
    """Takes each chunk only when a worker is nearly free, and yields outcomes as they come."""
    if plan.cluster is not None:
        yield from on_cluster(plan)
    elif plan.jobs > 1:
        yield from _on_cores(plan)
    else:
        yield from map(play_anywhere, chunks_of(plan, 1))


def _on_cores(plan: Plan) -> Iterator[Outcome]:
    # joblib takes the import of torch for a leak, and harmlessly replaces that worker.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
    # It keeps workers, with all that they imported, for any later call that starts them alike.
    imports_users_code = any(pair.task.payload.has_users_code for pair in plan.pairs)
    surroundings = uuid.uuid4() if imports_users_code else (Path.cwd(), tuple(sys.path))
    start_method = multiprocessing.get_start_method(allow_none=True)
    with parallel_config("loky", initializer=_become_worker, initargs=(os.getpid(), surroundings)):
        parallel = Parallel(
            plan.jobs,
            return_as="generator_unordered",
            batch_size=1,
            pre_dispatch=plan.jobs + 1,
            max_nbytes=None,
        )
    # joblib fixes the default start method, which its own workers do not use.
    multiprocessing.set_start_method(start_method, force=True)
    try:
        yield from parallel(map(delayed(play_anywhere), chunks_of(plan, plan.jobs)))
    except BrokenExecutor:
        raise OSError("a worker process was killed, perhaps for lack of memory") from None


def _become_worker(parent: int, _surroundings: object) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C the parent stops its workers.
    os.dup2(2, 1)
    gc.freeze()  # The libraries that are loaded by now hold no garbage.
    if os.name == "posix":
        threading.Thread(target=_exit_with, args=[parent], daemon=True).start()


def _exit_with(parent: int) -> None:
    """A parent that is killed would otherwise leave its workers running."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


class _Terminated(BaseException):
    """Unlike SystemExit, it cannot be taken for an agent's doing."""


@contextmanager
def ending_on_sigterm() -> Iterator[None]:
    """SIGTERM would end this process on the spot. Unwinding first ends its workers too."""

    def unwind(*_: Any) -> None:
        raise _Terminated

    is_main = threading.current_thread() is threading.main_thread()
    takes_over = is_main and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    if takes_over:
        signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    except _Terminated:
        raise SystemExit(128 + signal.SIGTERM) from None
    finally:
        if takes_over:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
