"""Plays an agent in any Gymnasium environment with discrete actions, by stepping it."""

import copy
import math
import time
from typing import Any

import numpy as np

from bandit_arena.agents.protocol import notify_episode_end, warm_up
from bandit_arena.envs import Luck

from ...tasks.masks import checked_mask_of
from ...tasks.probing import convert_reward, seed_shared_generators
from ...tasks.tap import Tap, tapped
from .interface import Run, Stretch
from .plain import Mailbox, act_within
from .seeds import seeds_of_run


class SteppedLoop:
    """Episodes follow one another until the agent has made its decisions."""

    def __init__(self, agent: Any, run: Run) -> None:
        self._agent, self._run, self._env = agent, run, run.world
        self._mailbox = Mailbox(agent)
        self._tap: Tap | None = None
        if run.task.truth != "none":
            self._env, self._tap = tapped(run.world, run.problem)
        self._resets = self._episodes = self._terminations = 0
        self._observation, self._info = self._next_episode()
        warm_up(agent)

    def play(self, luck: Luck, is_last: bool) -> Stretch:
        problem = self._run.problem
        handovers = self._run.task.feedback.handover_steps(luck).tolist()
        indices, rewards, regrets = [], [], np.full((len(handovers), 2), math.nan)
        seen, offers = [], []
        started = time.perf_counter()
        for position, step in enumerate(luck.steps.tolist()):
            self._run.cursor[0], self._episodes = step, self._resets
            observation, mask = _read_only_copy(self._observation), None
            if problem.masked:
                mask = checked_mask_of(self._env, observation, self._info, problem)
                offers.append(np.flatnonzero(mask))
            index = problem.action_index(act_within(mask, self._agent, observation, problem))
            result = self._env.step(problem.action_at(index))
            self._observation, reward, ended, cut, self._info = result
            reward = convert_reward(reward)
            if not math.isfinite(reward):
                raise ValueError(f"the environment gave the reward {reward}")
            if self._tap:
                regrets[position] = self._tap.take()
            seen.append(observation)
            indices.append(index)
            rewards.append(reward)
            feedback = (observation, problem.action_at(index), reward)
            self._mailbox.post(step, handovers[position], feedback)
            self._terminations += bool(ended)
            if ended or cut:
                notify_episode_end(self._agent, _read_only_copy(self._observation), ended)
                self._observation, self._info = self._next_episode()
        if is_last:
            self._mailbox.empty()
            self._env.close()
        seconds = time.perf_counter() - started
        endings = (self._episodes, self._terminations)
        own, uniform = regrets.T
        outcomes = np.array(indices), np.array(rewards), own, uniform.sum()
        return Stretch(seen, offers, *outcomes, seconds, *endings)

    def _next_episode(self) -> Any:
        # Every reset is seeded, since some environments draw a new world at each.
        seed = seeds_of_run(self._run.luck_seed, self._resets).luck % 2**31
        if self._resets == 0:
            seed_shared_generators(self._env, seed)
        self._resets += 1
        return self._env.reset(seed=seed)


def _read_only_copy(observation: Any) -> Any:
    observation = copy.deepcopy(observation)
    if isinstance(observation, np.ndarray):
        observation.flags.writeable = False
    return observation
