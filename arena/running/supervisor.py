"""Plays a plug-in's chunk in a child process, so that a hang or a crash costs only that pair.

This contains accidents. It is no sandbox: a plug-in is trusted code.
"""

import atexit
import faulthandler
import mmap
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..usercode.ownership import is_our_file
from ..usercode.payload import enable_pickling_by_value
from .chunk import play_chunk
from .failures import NO_RUN, failure
from .loops.interface import NO_STEP
from .work import Chunk, Outcome

STARTUP_SECONDS = 60
"""What a plug-in gets for its imports, on top of one run's timeout."""
_THREAD_SECONDS, _EXIT_SECONDS = 2, 10
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
# Libraries' objects are spared the garbage collector, which would take a fifth of the start.
_CHILD = (
    "import gc, pickle, sys; gc.disable(); file = open(sys.argv[1] + '/chunk', 'rb'); "
    f"sys.path = pickle.load(file); from {__name__} import serve; gc.freeze(); gc.enable(); "
    "serve(file, sys.argv[1])"
)
# A process apart, since a busy plug-in can starve a thread. It is nobody's descendant, since
# joblib kills those one by one, and misses any that starts meanwhile.
_GUARD = 'exec 3<&0; (read -r _ <&3; rm -rf -- "$0"; kill -9 0) &'


def play_anywhere(chunk: Chunk) -> Outcome:
    """In a supervised child if the chunk has a timeout, and otherwise in this process."""
    started = time.perf_counter()
    outcome = play_chunk(chunk) if chunk.timeout is None else _play_supervised(chunk)
    playing = outcome.seconds_per_run * (len(outcome.scores) + int(chunk.repeats_first_run))
    outcome.startup_seconds = max(time.perf_counter() - started - playing, 0)
    return outcome


def _play_supervised(chunk: Chunk) -> Outcome:
    scratch = tempfile.TemporaryDirectory(prefix="bandit-arena-", ignore_cleanup_errors=True)
    with scratch as name, ExitStack() as at_the_end:
        folder = Path(name)
        stored_chunk = chunk._replace(environment=None)  # Its values may be secrets.
        (folder / "chunk").write_bytes(pickle.dumps(sys.path) + pickle.dumps(stored_chunk))
        np.array([NO_STEP, NO_RUN], np.int64).tofile(folder / "position")
        child = subprocess.Popen(
            [sys.executable, "-B", "-P", "-u", "-c", _CHILD, name],
            stdin=subprocess.PIPE,
            stdout=2,  # What a plug-in prints must not mix with the results.
            env=_ONE_THREAD | (chunk.environment or dict(os.environ)),
            start_new_session=True,
        )
        at_the_end.enter_context(child)
        at_the_end.callback(child.kill)
        code = child.wait()
        if (folder / "outcome").exists():
            return pickle.loads((folder / "outcome").read_bytes())
        step, run = np.fromfile(folder / "position", np.int64).tolist()
        trace = (
            (folder / "trace").read_text(errors="replace") if (folder / "trace").exists() else ""
        )

    if trace.startswith("Timeout"):
        allowed = (chunk.timeout or 0) + STARTUP_SECONDS * (run == NO_RUN)
        cause = f"timed out after {allowed:g} s"
    elif code < 0:
        cause = f"its process crashed: {signal.strsignal(-code)}"
    else:
        cause = f"its process exited with code {code}"
    return Outcome(chunk.pair, setback=failure(cause, _own_frames(trace), run, step))


def serve(chunk_file: BinaryIO, folder_name: str) -> None:
    """The child's whole life. Its position is in shared memory, so that it outlives a crash."""
    folder = Path(folder_name)
    _end_with_parent(folder)
    with (folder / "position").open("r+b") as shared:
        position = memoryview(mmap.mmap(shared.fileno(), 0)).cast("q")
    trace = os.open(folder / "trace", os.O_WRONLY | os.O_CREAT)
    faulthandler.enable(trace, all_threads=False)

    def allow(seconds: float) -> None:
        # Longer waits overflow the system's timer: on Windows, after 49 days.
        seconds = min(seconds, threading.TIMEOUT_MAX / 2)
        faulthandler.dump_traceback_later(seconds, exit=True, file=trace)

    chunk: Any = pickle.load(chunk_file)

    def before_run(run: int) -> None:
        position[1] = run
        allow(chunk.timeout)

    allow(chunk.timeout + STARTUP_SECONDS)
    enable_pickling_by_value()
    outcome = play_chunk(chunk, position, before_run)
    (folder / "partial").write_bytes(pickle.dumps(outcome))
    (folder / "partial").replace(folder / "outcome")
    # Python now waits for the plug-in's threads, which may never end, and then runs exit handlers.
    allow(_THREAD_SECONDS)
    atexit.register(allow, _EXIT_SECONDS)


def _end_with_parent(folder: Path) -> None:
    """Ends all that starts here once standard input closes, as the parent moves on or dies."""
    if os.name == "posix":
        subprocess.run(["/bin/sh", "-c", _GUARD, folder], check=True)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)


def _own_frames(trace: str) -> str:
    """The plug-in's part of what faulthandler wrote, in the order of an ordinary traceback."""
    frames = [
        frame[0]
        for frame in re.finditer(r'  File "(.*)", line .*\n', trace)
        if not (is_our_file(frame[1]) or frame[1] in ("<string>", threading.__file__))
    ]
    return "Traceback (most recent call last):\n" + "".join(frames[::-1]) if frames else ""
