"""Plays a compiled policy in a world, a block of steps per call into machine code."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bandit_arena.agents.engine.compiled_agent import (
    CompiledAgent,
    checked_action,
    checked_situation,
)
from bandit_arena.agents.engine.compiling import kernel, native
from bandit_arena.agents.engine.offer import Offer
from bandit_arena.agents.engine.situation import Situations
from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.problem import Problem
from bandit_arena.envs import Luck
from bandit_arena.envs.engine.truth import Block, Truth, mean_of, reward_of

from .interface import Run, Stretch
from .pacing import Pace

kernel(mean_of)
kernel(reward_of)


class Decisions(NamedTuple):
    """Those of earlier blocks that still await feedback, and then this block's."""

    situations: Situations
    actions: Integers
    rewards: Floats
    order: Integers
    """Their positions, in the order of their handover."""
    due: Integers
    """How many of `order` are handed over before each decision of the block, and after its last."""


def play_block(
    policy: Any, truth: Truth, rows: Integers, noise: Floats, decisions: Decisions,
    offer: Offer | None, reward_frame: tuple[float, float], context_count: int, action_count: int,
    made: int, handed: int, budget: int,
) -> tuple[int, int]:  # fmt: skip
    """Carries on from `made` decisions and `handed` of `order`, and returns the two again."""
    situations, actions, rewards, order, due = decisions
    earlier, most_handed = len(actions) - len(rows), handed + budget
    # The first turn makes no decision. It hands over what the last call had no budget for.
    for step in range(made - 1, min(made + budget, len(rows))):
        if step == made:
            slot, row = np.uintp(earlier + step), rows[np.uintp(step)]
            situation = checked_situation(situations.to_decide(slot, offer))
            if not (0 <= situation.context < context_count and 0 <= row < len(truth.best)):
                raise ValueError("the world gave a context or a row that it does not have")
            actions[slot] = checked_action(policy.choose(situation), action_count, situation)
            rewards[slot] = reward_of(truth, row, actions[slot], noise[np.uintp(step)])
            made += 1
        while handed < due[np.uintp(made)]:
            if handed == most_handed:
                return made, handed
            slot = np.uintp(order[np.uintp(handed)])
            reward = (rewards[slot] - reward_frame[0]) / reward_frame[1]
            policy.learn(situations.at(slot), actions[slot], reward)
            handed += 1
    return made, handed


class CompiledLoop:
    def __init__(self, agent: CompiledAgent, run: Run) -> None:
        self._agent, self._run, self._pace = agent, run, Pace(run.problem)
        self._waiting: tuple[Any, ...] = ()
        """The situations, actions, rewards and handover steps of unanswered decisions."""

    def play(self, luck: Luck, is_last: bool) -> Stretch:
        problem, steps = self._run.problem, len(luck.steps)
        block = _checked(self._run.world.block(luck), problem, steps)
        situations = Situations.of(problem, block.observations, block.offers)
        own = situations, np.empty(steps, np.int64), np.empty(steps)
        if self._run.task.feedback.immediate:
            due = np.arange(steps + 1)
            decisions, handovers = Decisions(*own, due, due), None
            self._agent.reserve(1)
        else:
            decisions, handovers = self._with_waiting(own, luck, is_last)

        offer = Offer(np.zeros(situations.offers.shape[1], np.int64)) if problem.masked else None
        known = (offer, self._agent.reward_frame, problem.context_count or 1, problem.action_count)
        given = (self._agent.policy, block.truth, block.rows, block.noise, decisions, *known)
        play, before = native(play_block, *given, 0, 0, 0), self._pace.seconds
        made = handed = 0
        while made < steps or handed < decisions.due[-1]:
            with self._pace as budget:
                made, handed = play(*given, made, handed, budget)

        if handovers is not None:
            left = decisions.order[handed:]
            self._waiting = _by_field(lambda each: each[left], (*decisions[:3], handovers))
        actions, rewards = decisions.actions[-steps:], decisions.rewards[-steps:]
        return Stretch.of(self._run.world, block, actions, rewards, self._pace.seconds - before)

    def _with_waiting(self, own: Any, luck: Luck, is_last: bool) -> tuple[Decisions, Integers]:
        """The decisions and their handover steps. The agent makes room for those that will wait."""
        every: Any = (*own, self._run.task.feedback.handover_steps(luck))
        if self._waiting:
            every = _by_field(lambda *each: np.concatenate(each), self._waiting, every)
        situations, actions, rewards, handovers = every
        order = handovers.argsort(kind="stable")
        due = handovers[order].searchsorted(np.append(luck.steps, luck.steps[-1] + 1))
        self._agent.reserve(int((np.arange(1, len(due)) - due[:-1]).max()))
        if is_last:
            due[-1] = len(order)
        return Decisions(situations, actions, rewards, order, due), handovers


def _by_field(function: Callable[..., Any], *records: Any) -> Any:
    if not isinstance(records[0], tuple):
        return function(*records)
    make = getattr(records[0], "_make", tuple)
    return make(_by_field(function, *fields) for fields in zip(*records, strict=True))


def _checked(block: Block, problem: Problem, steps: int) -> Block:
    """Compiled code checks no index, so a world's shapes are not trusted."""
    fits = (
        block.observations.shape == (steps, *(problem.observation_space.shape or ()))
        and len(block.rows) == len(block.noise) == steps
        and math.prod(block.truth.sizes.tolist()) == problem.action_count
    )
    if not fits:
        raise ValueError("the world gave a block that does not fit the spaces of its Problem")
    return block
