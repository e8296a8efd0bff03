"""Plays one run, and keeps every step of it."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, flatten

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats
from bandit_arena.core.problem import Problem

from ..steps import Offered, Steps
from .loops.interface import Run
from .run import play

MAX_CELLS = 200_000_000


def steps_of(agent: Any, run: Run) -> tuple[Steps, Floats]:
    """And each step's regret."""
    problem = run.problem
    width = 5 + problem.feature_count + problem.masked * sum(problem.level_counts) // 8
    checks.table_size("keeping every step", problem.horizon, width, limit=MAX_CELLS)
    stretches = list(play(agent, run, 0, [problem.horizon]))
    actions, rewards, regrets = (
        np.concatenate([getattr(each, name) for each in stretches])
        for name in ("actions", "rewards", "regrets")
    )
    seen = np.concatenate([_flattened(problem, each.observations) for each in stretches])
    contexts, features = np.zeros(len(seen), np.int64), seen
    if problem.context_count:
        contexts, features = seen[:, 0] - problem.observation_at(0), np.zeros((len(seen), 0))
    offered = (
        _offered(problem, [o for s in stretches for o in s.offers]) if problem.masked else None
    )
    return Steps(problem, contexts, features, actions, rewards, offered), regrets


def _flattened(problem: Problem, observations: Any) -> np.ndarray:
    space = problem.observation_space
    if not (
        problem.context_count or isinstance(space, Box) or isinstance(observations, np.ndarray)
    ):
        observations = [
            flatten(space, each) if problem.feature_count else () for each in observations
        ]
    width = 1 if problem.context_count else problem.feature_count
    return np.reshape(observations, (len(observations), width))


def _offered(problem: Problem, offers: list[Any]) -> Offered:
    known: dict[tuple[int, ...], int] = {}
    codes = [known.setdefault(tuple(offer[offer >= 0].tolist()), len(known)) for offer in offers]
    masks = np.zeros((len(known), sum(problem.level_counts)), dtype=bool)
    for code, levels in enumerate(known):
        masks[code, list(levels)] = True
    return Offered(masks, np.array(codes, dtype=np.int64))
