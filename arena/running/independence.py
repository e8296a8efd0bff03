"""Checks that no run of a plug-in was affected by the runs that shared its process.

A supervised process checks itself, by repeating its first run. The checks here cover the caller's
process, which outlives every run, and failures that an earlier run may have caused.
"""

import math

from .storage.store import Score, Store
from .supervisor import play_anywhere
from .work import Outcome, Plan

MAX_RUN_INDEX = 2**62


def check_caller_runs(
    plan: Plan, pair_index: int, first: Score, last: Score, prefer_new_process: bool
) -> bool:
    """Return whether a plug-in's runs in the caller's process were independent of each other.

    Args:
        plan: The plan, after all of its runs in this process.
        pair_index: The position of the task and agent in `plan.pairs`.
        first: The result of the pair's first run in this process.
        last: The result of its last run.
        prefer_new_process: Whether to use a new process even if no variable has changed.
    """
    snapshot = plan.pairs[pair_index].entrant.snapshot
    if prefer_new_process or (snapshot and snapshot.has_state_changed()):
        # A new process gives the true reference, and adds nothing to a log that the runs fill.
        outcome = execute_in_new_process(plan, pair_index, last.run, repeat=True)
        if outcome and outcome.scores:
            return outcome.is_repeatable and outcome.scores[0].has_same_result(last)
    # State may also be hidden in a cache or a library.
    scores = play_anywhere(plan.chunk(pair_index, [first.run])).scores
    return bool(scores) and scores[0].has_same_result(first)


def check_stored_runs(plan: Plan, pair_index: int, store: Store) -> bool:
    """Return whether the last run that an interrupted command stored is reproducible."""
    totals = store.totals(plan.pairs[pair_index].key, MAX_RUN_INDEX)
    if not len(totals.run):
        return True
    outcome = execute_in_new_process(plan, pair_index, int(totals.run[-1]), repeat=True)
    if not (outcome and outcome.scores and outcome.is_repeatable):
        return False
    return math.isclose(outcome.scores[0].reward, totals.reward[-1], rel_tol=1e-12)


def execute_in_new_process(
    plan: Plan, pair_index: int, run_index: int, *, repeat: bool = False
) -> Outcome | None:
    """Execute one run from the plug-in's initial state. Return None if that cannot be pickled."""
    try:
        chunk = plan.chunk(pair_index, [run_index], supervised=True)
    except ValueError:
        return None
    return play_anywhere(chunk._replace(repeats_first_run=repeat))
