"""Scores what saved agents have learned, apart from the leaderboard of learners."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from bandit_arena.agents.loading import load_agent
from bandit_arena.core.aliases import FilePath
from bandit_arena.core.problem import Problem

from ..entrants import class_named
from ..results.results import Results
from ..tasks.log_task import LogTask
from ..tasks.making import make_task
from ..training.origin import task_of
from .evaluate import evaluate


class FrozenPolicy:
    """Always takes the action with the best estimate, and ignores feedback."""

    def __init__(self, agent: Any) -> None:
        problem = agent.problem
        contexts = map(
            problem.observation_at, range(0 if problem.masked else problem.context_count)
        )
        self._choices = {context: agent.best_action(context) for context in contexts}
        self._agent = None if self._choices else agent

    def __call__(self, problem: Problem, rng: np.random.Generator) -> FrozenPolicy:
        return self

    def act(self, observation: Any, available: Any = None) -> Any:
        if self._agent is None:
            return self._choices[observation]
        return self._agent.best_action(observation, available)

    def update(self, observation: Any, action: Any, reward: float) -> None:
        pass


def evaluate_trained(
    paths: FilePath | Sequence[FilePath],
    env: Any = None,
    agent: Any = None,
    **settings: Any,
) -> Results:
    """Scores saved agents' best-estimate policies in the one world that they were trained in.

    One that never acts on what it has seen, such as `random`, plays as it always does.
    `env` is needed only if that world is not built in, and `agent` only to name a class of your own
    that is not yet imported. Other settings are `evaluate`'s.
    """
    labels = [os.fspath(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not labels or len(set(labels)) < len(labels):
        raise ValueError("name one or more saved agents, and each only once")
    for name in sorted(settings.keys() & {"tune", "sweep"}):
        raise ValueError(f"saved agents are scored as they are, in their own world: drop {name}")
    cls = None if agent is None else class_named(agent)
    agents = {label: load_agent(label, cls) for label in labels}
    task = None if env is None else make_task(env)
    if not isinstance(task, LogTask):
        task = task_of(agents[labels[0]], task, labels[0])
    if isinstance(task, LogTask):
        raise ValueError("on a log, policy_value and `bandit-arena value` score a trained agent")
    for label in labels[1:]:
        task_of(agents[label], task, label)
    policies = {
        label: FrozenPolicy(each) if each.learns else partial(each.__class__, **each.options)
        for label, each in agents.items()
    }
    settings["record"] = settings.get("record", {}) | {"trained": True}
    return evaluate([task], policies, **settings)
