"""Plays any agent in a world, through `act` and `update`."""

import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from bandit_arena.agents import Agent
from bandit_arena.agents.protocol import warm_up
from bandit_arena.core.problem import Problem
from bandit_arena.envs import Luck
from bandit_arena.envs.engine.offers import masks_of
from bandit_arena.envs.engine.truth import reward_of

from .interface import Run, Stretch


class Mailbox:
    """Holds feedback until its handover."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._held: defaultdict[int, list[tuple[Any, Any, float]]] = defaultdict(list)

    def post(self, step: int, handover: int, feedback: tuple[Any, Any, float]) -> None:
        self._held[handover].append(feedback)
        for due in self._held.pop(step, ()):
            self._agent.update(*due)

    def empty(self) -> None:
        for handover in sorted(self._held):
            for due in self._held.pop(handover):
                self._agent.update(*due)


class PlainLoop:
    def __init__(self, agent: Agent, run: Run) -> None:
        self._agent, self._run, self._mailbox = agent, run, Mailbox(agent)
        warm_up(agent)

    def play(self, luck: Luck, is_last: bool) -> Stretch:
        problem, feedback = self._run.problem, self._run.task.feedback
        block = self._run.world.block(luck)
        seen = block.observations.view()
        seen.flags.writeable = False
        observations = seen.tolist() if seen.ndim == 1 else seen
        act, update, cursor = self._agent.act, self._agent.update, self._run.cursor
        action_index, action_at = problem.action_index, problem.action_at
        truth, first = block.truth.for_scalars(), int(luck.steps[0])
        handovers = [] if feedback.immediate else feedback.handover_steps(luck).tolist()
        steps = zip(luck.steps.data, observations, block.rows.data, block.noise.data, strict=True)
        indices = []
        if block.offers is not None:
            act = partial(self._act_on_offer, iter(block.offers))

        started = time.perf_counter()
        for step, observation, row, noise in steps:
            cursor[0] = step
            action = act(observation)
            index = action_index(action)
            indices.append(index)
            reward = reward_of(truth, row, index, noise)
            if handovers:
                # A fresh action, since the agent may reuse its array before the handover.
                answer = (observation, action_at(index), reward)
                self._mailbox.post(step, handovers[step - first], answer)
            else:
                update(observation, action, reward)
        if is_last:
            self._mailbox.empty()
        seconds = time.perf_counter() - started
        actions = np.array(indices)
        rewards = reward_of(block.truth, block.rows, actions, block.noise)
        return Stretch.of(self._run.world, block, actions, rewards, seconds)

    def _act_on_offer(self, offers: Iterator[Any], observation: Any) -> Any:
        problem = self._run.problem
        return act_within(
            masks_of(next(offers), sum(problem.level_counts)), self._agent, observation, problem
        )


def act_within(mask: np.ndarray | None, agent: Any, observation: Any, problem: Problem) -> Any:
    """The agent gets a copy of any mask, so that it cannot widen its own offer."""
    if mask is None:
        return agent.act(observation)
    action = agent.act(observation, mask.copy())
    problem.require_on_offer(problem.action_index(action), mask)
    return action
