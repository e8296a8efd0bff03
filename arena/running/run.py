"""One run: an agent makes a task's decisions, in the loop that suits the pair."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from bandit_arena.agents import NotApplicable
from bandit_arena.agents.protocol import is_its_policy, require_masks_taken
from bandit_arena.core.module_names import is_package_module
from bandit_arena.core.problem import Problem
from bandit_arena.envs import Luck
from bandit_arena.envs.engine.world import BLOCK_STEPS

from ..entrants import Entrant
from ..tasks.task import Task
from ..usercode.global_generators import keeping_globals, seed_globals
from .failures import failure, summary_of, traceback_of
from .final_pick import final_regret
from .loops.interface import NO_STEP, Cursor, Loop, Run, Stretch
from .loops.plain import PlainLoop
from .loops.replay import ReplayLoop
from .loops.seeds import seeds_of_run
from .loops.stepped import SteppedLoop
from .storage.store import RUNS_WITH_CURVES, Score
from .tally import Tally
lazy from .loops.compiled import CompiledLoop

RUNS_WITH_TRAFFIC = 16


def play_run(
    task: Task, factory: Any, options: dict[str, Any], seed: int, number: int, cursor: Cursor
) -> Score:
    """Builds a fresh agent and scores it over exactly `horizon` decisions."""
    agent, run, given = _started(task, factory, options, seed, number, cursor)
    problem = run.problem
    tally = Tally(problem, problem.horizon, number < RUNS_WITH_CURVES, number < RUNS_WITH_TRAFFIC)
    for stretch in play(agent, run, 0, [problem.horizon]):
        tally.add(stretch)
    if given is not problem:
        require_unchanged(given, problem)
    return tally.score(number, final_regret(agent, run))


@contextmanager
def one_run(task: Task, entrant: Entrant, seed: int, number: int) -> Iterator[tuple[Any, Run]]:
    """A leaderboard's agent and run, to play in this process. Any failure becomes a ValueError."""
    cursor = [NO_STEP]
    try:
        with keeping_globals():
            yield _started(task, entrant.factory(), entrant.options, seed, number, cursor)[:2]
    except NotApplicable as refusal:
        raise NotApplicable(f"{entrant.label} does not apply to {task.label}: {refusal}") from None
    except Exception as error:
        if isinstance(error, ValueError) and cursor[0] == NO_STEP:
            raise ValueError(f"{entrant.label}: {error}") from None
        setback = failure(summary_of(error), traceback_of(error), number, cursor[0])
        raise ValueError(f"{entrant.label} failed {setback.reason}\n{setback.details}") from None


def _started(
    task: Task, factory: Any, options: dict[str, Any], seed: int, number: int, cursor: Cursor
) -> tuple[Any, Run, Problem]:
    """The agent, its run, and the problem that it was given."""
    seeds = seeds_of_run(seed, number)
    run = Run(task, *task.world(seeds.world), seeds.luck, cursor)
    given = run.problem
    # Our own agents neither change their problem nor draw from its spaces or the global generators.
    if not is_package_module(getattr(factory, "__module__", "")):
        given = given.own_copy(seeds.spaces)
        seed_globals(seeds.agent)
    agent = factory(given, np.random.default_rng(seeds.agent), **options)
    require_masks_taken(agent, run.problem)
    return agent, run, given


def play(agent: Any, run: Run, start: int, stops: Sequence[int]) -> Iterator[Stretch]:
    """Plays from step `start` to the last of `stops`. A stretch ends at each of them."""
    loop = loop_for(agent, run)(agent, run)
    most = BLOCK_STEPS if run.task.is_stepped else run.world.block_steps
    for stop in stops:
        while start < stop:
            end = min(stop, start + most)
            yield loop.play(Luck(run.luck_seed, np.arange(start, end)), end == stops[-1])
            start = end


def loop_for(agent: Any, run: Run) -> type[Loop]:
    if run.task.is_stepped:
        return SteppedLoop
    if run.task.is_replayed:
        return ReplayLoop
    stacks = run.problem.context_count or isinstance(run.problem.observation_space, Box)
    return _compiled_loop() if stacks and is_its_policy(agent) else PlainLoop


@cache
def _compiled_loop() -> type[Loop]:
    return CompiledLoop


def require_unchanged(given: Problem, original: Problem) -> None:
    """Everything else in a Problem is read-only."""
    if given.spaces != original.spaces:
        raise ValueError("the agent changed a space of its Problem")
