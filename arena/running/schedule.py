"""Splits the remaining runs into chunks, whose sizes follow the durations of earlier ones."""

import math
from collections.abc import Iterator

from .work import Chunk, Pair, Plan

CHUNK_SECONDS = 1.0
"""About as much work as an interruption can cost per core."""
MAX_CHUNK_SECONDS = 30.0
MAX_CHUNK_RUNS = 20_000


def chunks_of(plan: Plan, workers: int) -> Iterator[Chunk]:
    """Pairs take turns, so that failures show early."""
    pairs = plan.pairs
    while waiting := [i for i, pair in enumerate(pairs) if _has_runs_to_schedule(pair)]:
        work_left = sum(len(pairs[i].missing) * (pairs[i].seconds_per_run or 0) for i in waiting)
        for position in waiting:
            pair = pairs[position]
            if _has_runs_to_schedule(pair):
                size = _choose_chunk_size(plan, pair, workers, work_left)
                runs, pair.missing = pair.missing[:size], pair.missing[size:]
                pair.untimed_size = 4
                yield plan.chunk(position, [int(run) for run in runs])


def _has_runs_to_schedule(pair: Pair) -> bool:
    return len(pair.missing) > 0 and not (pair.setback or pair.needs_restart)


def _choose_chunk_size(plan: Plan, pair: Pair, worker_count: int, seconds_left: float) -> int:
    if pair.isolates_runs:
        return 1
    if not pair.seconds_per_run:
        return pair.untimed_size if len(pair.missing) > 8 * worker_count else 1

    repeats_a_run = pair.entrant.is_plugin and not plan.uses_caller_process(pair)
    repeat_seconds = pair.seconds_per_run if repeats_a_run else 0.0
    overhead_seconds = pair.startup_seconds + repeat_seconds
    # Long enough to amortise the overhead, but short near the end, to balance the workers.
    seconds = min(max(CHUNK_SECONDS, 20 * overhead_seconds), MAX_CHUNK_SECONDS)
    if worker_count > 1:
        seconds = min(seconds, max(seconds_left / (2 * worker_count), 2 * overhead_seconds, 0.05))
    size = min(math.ceil(seconds / pair.seconds_per_run), len(pair.missing), MAX_CHUNK_RUNS)
    # A run in its own process needs no repeat, which is cheaper if runs are slow.
    return 1 if (size - 1) * pair.startup_seconds < repeat_seconds else size
