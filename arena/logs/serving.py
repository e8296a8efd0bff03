"""Stands between an agent and its world, to note the chance that each action had."""

from typing import Any

import numpy as np

from bandit_arena.agents.protocol import notify_episode_end
from bandit_arena.core.designs import over_designs
from bandit_arena.core.problem import Problem

from .chances import chances_of

DRAWS = 100
"""The agent's real choice is one of them, so even these few give an unbiased propensity."""


class Logger:
    """With the chance `floor` it takes any action on offer, and the agent only learns of it."""

    def __init__(
        self, agent: Any, problem: Problem, floor: float, rng: np.random.Generator
    ) -> None:
        self._agent, self._problem, self._floor, self._rng = agent, problem, floor, rng
        self.update, self.propensities = agent.update, list[float]()
        self._everything = np.arange(problem.action_count)

    def on_episode_end(self, final_observation: Any, terminated: bool) -> None:
        notify_episode_end(self._agent, final_observation, terminated)

    def act(self, *asked: Any) -> Any:
        problem, offered = self._problem, self._everything
        if problem.masked:
            offered = offered[over_designs(asked[1], problem.level_counts, np.logical_and)]
        chances = chances_of(self._agent, problem, asked, DRAWS, self._rng, with_next=True)
        if self._rng.random() < self._floor:
            action = problem.action_at(int(offered[self._rng.integers(len(offered))]))
        elif not chances[problem.action_index(action := self._agent.act(*asked))]:
            raise ValueError("it took an action that was given no chance")
        own = chances[problem.action_index(action)]
        self.propensities.append((1 - self._floor) * own + self._floor / len(offered))
        return action
