"""Plays a chunk in this process, be that the caller's, a worker or a supervised child."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from bandit_arena.agents import NotApplicable

from ..entrants import checked_factory, option_defaults
from ..usercode.global_generators import keeping_globals
from ..usercode.inputs import watching
from ..usercode.model_file import ModelFile
from ..usercode.payload import SerializedPayload
from ..usercode.reference import MissingName, Reference
from .failures import NO_RUN, Setback, failure, summary_of, traceback_of
from .loops.interface import NO_STEP, Cursor
from .run import play_run
from .storage.store import Score
from .work import Chunk, Outcome


def play_chunk(
    chunk: Chunk, cursor: Cursor = None, before_run: Callable[[int], None] = lambda run: None
) -> Outcome:
    """Stops at the first setback."""
    outcome, run = Outcome(chunk.pair), NO_RUN
    cursor = [NO_STEP] if cursor is None else cursor
    with watching(chunk.watch) as outcome.inputs, keeping_globals():
        try:
            task = chunk.task.load_payload()
            factory, options = _load_agent(chunk)
            if chunk.watch:
                outcome.inputs.add_declared_files(factory)
                outcome.inputs.add_declared_files(getattr(task.env, "unwrapped", None))
            if not chunk.runs and (known := option_defaults(factory)) is not None:
                outcome.options = list(known)

            def execute_run(run_index: int) -> Score:
                cursor[0] = NO_STEP
                before_run(run_index)
                return play_run(task, factory, options, chunk.seed, run_index, cursor)

            times = [time.perf_counter()]
            for run in chunk.runs:
                outcome.scores.append(execute_run(run))
                times.append(time.perf_counter())
            if chunk.runs:
                # A process of its own loads much in its first run, which is part of starting up.
                first = int(chunk.timeout is not None and len(chunk.runs) > 1)
                outcome.seconds_per_run = (times[-1] - times[first]) / (len(chunk.runs) - first)
                if isinstance(factory, ModelFile):
                    outcome.note = factory(task.problem, np.random.default_rng(0), **options).note
            if chunk.repeats_first_run:
                outcome.is_repeatable = _repeat_run(execute_run, outcome.scores[0])
        except (Exception, SystemExit) as error:
            outcome.setback = _setback(error, run, cursor[0])
    return outcome


def _load_agent(chunk: Chunk) -> tuple[Any, dict[str, Any]]:
    """Return the chunk's agent factory and its options."""
    source, options = chunk.agent.load_payload()
    if isinstance(source, Reference) and isinstance(chunk.agent, SerializedPayload):
        source = chunk.agent.load_reference(source)
    return checked_factory(source, options), options


def _repeat_run(execute_run: Callable[[int], Score], expected: Score) -> bool:
    """Return whether the run gives the `expected` result again."""
    try:
        return execute_run(expected.run).has_same_result(expected)
    except Exception, SystemExit:
        return False


def _setback(error: BaseException, run: int, step: int) -> Setback:
    if isinstance(error, MissingName) and run == NO_RUN:
        return Setback("misnamed", str(error))
    if isinstance(error, NotApplicable) and run != NO_RUN and step == NO_STEP:
        return Setback("not applicable", str(error), run=run)
    return failure(summary_of(error), traceback_of(error), run, step)
