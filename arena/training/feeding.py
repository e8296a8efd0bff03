"""Hands outcomes to an agent, through a compiled loop where it has one."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bandit_arena.agents.engine.base import BuiltInAgent
from bandit_arena.agents.engine.compiling import native
from bandit_arena.agents.engine.situation import Situations
from bandit_arena.agents.protocol import is_its_policy
from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.problem import Problem

from ..data.wording import counted
from ..logs.log import Log
from ..running.loops.pacing import Pace

_OUTCOMES_AT_ONCE = 500_000


def spread_out(tries: Floats, successes: Floats) -> Iterator[tuple[Integers, Floats]]:
    """Counts as single outcomes in a mixed order, since some agents are swayed by the order.

    A sum such as 2.3 of 5 becomes two successes, two failures and one reward of 0.3.
    """
    rng, (fraction, wins) = np.random.default_rng(0), np.modf(successes)
    counts = np.concatenate([wins, tries - np.ceil(successes), fraction > 0])
    rewards = np.concatenate([np.ones(len(tries)), np.zeros(len(tries)), fraction])
    parts = int(counts.sum() // _OUTCOMES_AT_ONCE) + 1
    whole, offsets = counts.astype(np.int64), rng.integers(parts, size=len(counts))
    for part in range(parts):
        due = (whole * (part + 1) + offsets) // parts - (whole * part + offsets) // parts
        kinds = rng.permutation(np.repeat(np.arange(len(due)), due))
        yield kinds % max(len(tries), 1), rewards[kinds]


def feed(
    agent: Any, problem: Problem, seen: np.ndarray, actions: Integers, rewards: Floats
) -> None:
    """`seen` holds each row's observation."""
    if not is_its_policy(agent):
        observations = seen.tolist() if seen.ndim == 1 else seen
        for observation, action, reward in zip(
            observations, actions.tolist(), rewards.tolist(), strict=True
        ):
            agent.update(observation, problem.action_at(action), reward)
    elif len(actions):
        situations = Situations.of(problem, seen)
        origin, unit = agent.reward_frame
        arguments = (agent.policy, situations, actions, (rewards - origin) / unit)
        learn, pace, done = native(learn_rows, *arguments, 0, 0), Pace(problem), 0
        while done < len(rewards):
            with pace as budget:
                learn(*arguments, done, min(done + budget, len(rewards)))
            done += budget


def feed_log(agent: Any, log: Log) -> list[str]:
    """Teaches every row as it is, and returns notes."""
    require_takes_history(agent)
    steps, order = log.steps, np.arange(len(log))
    if not getattr(agent, "forgets", True):  # Rows sorted by outcome would sway an online fit.
        np.random.default_rng(0).shuffle(order)
    for rows in np.array_split(order, len(log) // _OUTCOMES_AT_ONCE + 1):
        feed(agent, log.problem, steps.observations(rows), steps.actions[rows], steps.rewards[rows])
    if isinstance(agent, BuiltInAgent):
        agent.training["features"] = list(steps.feature_names)
    return [*log.notes, f"Learned {counted(len(log), 'outcome')} from the log."]


def require_takes_history(agent: Any) -> None:
    if why_not := getattr(agent, "refuses_history", None):
        raise ValueError(f"this agent cannot learn from a history: {why_not}")


def learn_rows(
    policy: Any, situations: Situations, actions: Integers, rewards: Floats, start: int, stop: int
) -> None:
    for row in range(start, stop):
        policy.learn(situations.at(row), actions[row], rewards[row])
