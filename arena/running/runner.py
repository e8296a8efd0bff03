"""Executes the runs that the store lacks, and restarts a plug-in whose runs are not independent."""

from contextlib import closing

import numpy as np

from . import independence, workers
from .failures import NO_RUN, Setback
from .progress import ProgressBar
from .storage.store import Score, Store
from .work import Outcome, Pair, Plan


class Runner:
    """Executes one plan, whose pairs already have their keys.

    The store's `status of KEY` document keeps, for a plug-in, whether its runs need their own
    processes, its note, and whether some stored runs still await their independence check.
    """

    def __init__(self, plan: Plan, store: Store) -> None:
        self._plan = plan
        self._store = store
        self._caller_scores: dict[int, tuple[Score, Score]] = {}
        """By pair index, a plug-in's first and last result in this process."""
        self._has_run_plugin_here = False
        self._suspect_failures: set[int] = set()
        """The pairs that failed in a process in which another run had already executed."""

    def run_missing(self, progress: bool | None) -> None:
        """Execute and store every missing run. `progress` is as for `evaluate`."""
        for pair_index, pair in enumerate(self._plan.pairs):
            if not pair.setback:
                self._find_missing_runs(pair_index, pair)
        self._execute_chunks(progress)
        self._check_independence()
        restarted_pairs = [pair for pair in self._plan.pairs if pair.needs_restart]
        for pair in restarted_pairs:
            self._restart_pair(pair)
        if restarted_pairs:
            self._execute_chunks(progress)

    def _find_missing_runs(self, pair_index: int, pair: Pair) -> None:
        status = self._store.read(f"status of {pair.key}") or {}
        pair.note = status.get("note", "")
        if status.get("isolates_runs"):
            pair.isolates_runs = True
        if status.get("is_unchecked"):
            if not independence.check_stored_runs(self._plan, pair_index, self._store):
                self._store.remove_runs(pair.key)
            self._write_status(pair)
        columns = ["decisions"]
        if pair.task.truth != "none":
            columns += ["regret", "uniform_regret"]
        if pair.task.is_stepped:
            columns += ["episodes", "terminations"]
        pair.missing = self._store.find_missing_runs(pair.key, self._plan.runs, columns)  # type: ignore[assignment]

    def _execute_chunks(self, progress: bool | None) -> None:
        pairs = [pair for pair in self._plan.pairs if not pair.setback]
        total_count = self._plan.runs * len(pairs)
        missing_count = sum(len(pair.missing) for pair in pairs)
        if not missing_count:
            return
        bar = ProgressBar(
            total=total_count,
            initial=total_count - missing_count,
            unit="run",
            disable=None if progress is None else not progress,
            leave=False,
        )
        with bar, closing(workers.outcomes(self._plan)) as outcomes:
            for outcome in outcomes:
                self._store_outcome(outcome)
                bar.update(len(outcome.scores))

    def _store_outcome(self, outcome: Outcome) -> None:
        pair = self._plan.pairs[outcome.pair]
        if not outcome.is_repeatable:
            self._invalidate_runs(pair)
        if pair.needs_restart:
            return
        if pair.entrant.is_plugin:
            self._track_plugin_outcome(pair, outcome)
        if pair.inputs:
            pair.inputs.add(outcome.inputs)
        self._store.add(pair.key, outcome.scores)
        pair.record(outcome)

    def _track_plugin_outcome(self, pair: Pair, outcome: Outcome) -> None:
        is_here = self._plan.uses_caller_process(pair)
        if outcome.setback and (outcome.scores or (is_here and self._has_run_plugin_here)):
            self._suspect_failures.add(outcome.pair)
        if is_here:
            self._has_run_plugin_here = True
        if not outcome.scores:
            return
        pair.note = outcome.note
        if is_here:
            first_score, _ = self._caller_scores.get(outcome.pair, (outcome.scores[0], None))
            self._caller_scores[outcome.pair] = (first_score, outcome.scores[-1])
        # A chunk that failed did not repeat its first run.
        self._write_status(pair, is_unchecked=is_here or bool(outcome.setback or pair.setback))

    def _check_independence(self) -> None:
        plan = self._plan
        for pair_index in sorted(self._suspect_failures):
            if not plan.pairs[pair_index].needs_restart and self._retry_failed_run(pair_index):
                self._invalidate_runs(plan.pairs[pair_index])
        self._check_caller_runs(prefer_new_process=False)
        # State that one pair's runs left may have reached another pair before its first run.
        if any(pair.needs_restart and plan.uses_caller_process(pair) for pair in plan.pairs):
            self._check_caller_runs(prefer_new_process=True)
        for pair_index in self._caller_scores:
            pair = plan.pairs[pair_index]
            if not (pair.needs_restart or pair.setback):
                self._write_status(pair)
        # The checks may change the state too, so it is recorded after all of them.
        for pair in plan.pairs:
            if pair.needs_restart and pair.entrant.snapshot and plan.uses_caller_process(pair):
                pair.entrant.snapshot.mark_superseded()

    def _check_caller_runs(self, prefer_new_process: bool) -> None:
        for pair_index, (first, last) in self._caller_scores.items():
            pair = self._plan.pairs[pair_index]
            if pair.needs_restart or pair.setback:
                continue
            if not independence.check_caller_runs(
                self._plan, pair_index, first, last, prefer_new_process
            ):
                self._invalidate_runs(pair)

    def _retry_failed_run(self, pair_index: int) -> bool:
        """Return whether the run that failed succeeds in a process of its own."""
        setback = self._plan.pairs[pair_index].setback
        if setback is None or setback.status != "failed" or setback.run == NO_RUN:
            return False
        outcome = independence.execute_in_new_process(self._plan, pair_index, setback.run)
        return bool(outcome and outcome.scores)

    def _invalidate_runs(self, pair: Pair) -> None:
        pair.needs_restart = True
        self._store.remove_runs(pair.key)

    def _restart_pair(self, pair: Pair) -> None:
        pair.needs_restart = False
        pair.isolates_runs = True
        pair.setback = None
        pair.missing = np.arange(self._plan.runs)  # type: ignore[assignment]
        try:
            self._plan.chunk(self._plan.pairs.index(pair), [])
        except ValueError as error:
            pair.setback = Setback(
                "failed",
                f"because a repeated run gave another result, and {error}. Keep all state in the "
                "agent instance, and draw only from its rng",
            )

    def _write_status(self, pair: Pair, *, is_unchecked: bool = False) -> None:
        name = f"status of {pair.key}"
        status = {
            "isolates_runs": pair.isolates_runs,
            "is_unchecked": is_unchecked,
            "note": pair.note,
        }
        if status != self._store.read(name):
            self._store.write(name, status)
