"""Builds one agent for use in a loop of your own."""

from typing import Any

import gymnasium
import numpy as np

from bandit_arena.agents.protocol import require_masks_taken
from bandit_arena.core import checks
from bandit_arena.core.problem import Problem

from ..entrants import make_entrant
from ..running.loops.seeds import seeds_of_run
from ..tasks.making import make_task
from ..tasks.terms import problem_of


def make_agent(agent: Any, env: Any, seed: int = 0, **options: Any) -> Any:
    """An agent for an environment, a task's name or a `Problem`. It sees only the Problem."""
    entrant = make_entrant(agent, **options)
    problem = _problem_in(env)
    seeds = seeds_of_run(checks.whole_number("seed", seed, low=0), run=0)
    rng = np.random.default_rng(seeds.agent)
    built = entrant.factory()(problem.own_copy(seeds.spaces), rng, **entrant.options)
    require_masks_taken(built, problem)
    return built


def _problem_in(env: Any) -> Problem:
    if not isinstance(env, gymnasium.Env):
        return env if isinstance(env, Problem) else make_task(env).problem
    # Wrappers that keep the spaces, such as a video recorder, leave the problem as it is.
    stated = getattr(env.unwrapped, "problem", None)
    spaces = (env.observation_space, env.action_space)
    if isinstance(stated, Problem) and stated.spaces == spaces:
        return problem_of(env.unwrapped)
    return problem_of(env)
