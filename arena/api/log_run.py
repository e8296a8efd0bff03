"""`log_run`: one run of one agent, written as a log."""

from typing import Any

import numpy as np

from bandit_arena.core import checks

from ..entrants import make_entrant
from ..logs.actions import MAX_ACTIONS
from ..logs.log import Log
from ..logs.serving import Logger
from ..running.run import one_run
from ..running.steps_of_a_run import steps_of
from ..tasks.making import make_task


def log_run(
    task: Any,
    agent: Any,
    *,
    floor: float = 0.0,
    horizon: int | None = None,
    seed: int = 0,
    run: int = 0,
) -> Log:
    """Plays a run as `evaluate` would, and returns it as a `Log` with each action's propensity.

    Args:
        task, agent: Named as for `evaluate`.
        floor: The share of decisions that go to a random action on offer. Without one, the log can
            judge only policies that stay close to the agent.
        horizon: The number of rows. By default the task's own.
        seed, run: Those of a leaderboard. With no floor, this is that very run.
    """
    floor, chosen = checks.number("floor", floor, 0, 1), make_task(task, horizon=horizon)
    if chosen.is_replayed:
        raise ValueError(f"{chosen.label} is a log already")
    checks.whole_number("a log's number of actions", chosen.problem.action_count, high=MAX_ACTIONS)
    seed, run = checks.whole_number("seed", seed, low=0), checks.whole_number("run", run, low=0)
    with one_run(chosen, make_entrant(agent), seed, run) as (learner, played):
        logger = Logger(learner, played.problem, floor, np.random.default_rng([seed, run]))
        return Log.of(steps_of(logger, played)[0], np.array(logger.propensities))
