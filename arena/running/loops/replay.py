"""Replays an agent on a log. It acts only on decisions that the log can answer."""

import math
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from bandit_arena.agents.protocol import can_rehearse, warm_up
from bandit_arena.core.aliases import Integers
from bandit_arena.envs import Luck

from ...logs.chances import NotCopyable, choice_of_a_copy
from .interface import Run, Stretch
from .plain import Mailbox, act_within


class ReplayLoop:
    """Its stretches fall short once the log has no answer left."""

    def __init__(self, agent: Any, run: Run) -> None:
        self._agent, self._run, self._mailbox = agent, run, Mailbox(agent)
        self._steps, self._is_foreseeable = run.world.log.steps, True
        by_cell, arrivals, rows = run.world.rows_for(run.problem.horizon, run.luck_seed)
        self._answers = self._by_cell(arrivals, rows) if by_cell else self._in_turn(rows)
        warm_up(agent)

    def play(self, luck: Luck, is_last: bool) -> Stretch:
        steps, action_at, rows = self._steps, self._run.problem.action_at, []
        handovers = self._run.task.feedback.handover_steps(luck).tolist()
        first = self._run.cursor[0] = int(luck.steps[0])
        started = time.perf_counter()
        for position, (row, seen, action) in enumerate(islice(self._answers, len(handovers))):
            feedback = seen, action_at(action), steps.rewards.item(row)
            self._mailbox.post(first + position, handovers[position], feedback)
            self._run.cursor[0] = first + position + 1
            rows.append(row)
        if is_last:
            self._mailbox.empty()
        seconds, used = time.perf_counter() - started, np.array(rows, dtype=np.int64)
        outcomes = steps.actions[used], steps.rewards[used], np.full(len(used), math.nan)
        offers = steps.offered and [np.flatnonzero(steps.mask(row)) for row in rows]
        return Stretch(steps.observations(used), offers, *outcomes, math.nan, seconds)

    def _by_cell(self, arrivals: Integers, rows: Integers) -> Iterator[tuple[int, Any, int]]:
        problem, supply, act = self._run.problem, self._run.world, self._agent.act
        cells = supply.cells[rows]
        queued = rows[cells.astype(np.min_scalar_type(supply.gaps.size)).argsort(kind="stable")]
        ends = np.bincount(cells, minlength=supply.gaps.size).cumsum().tolist()
        heads = [0, *ends]
        for context in self._steps.contexts[arrivals].tolist():
            observation = problem.observation_at(context)
            action = problem.action_index(act(observation))
            cell = context * problem.action_count + action
            if heads[cell] == ends[cell]:
                return
            heads[cell] += 1
            yield queued.item(heads[cell] - 1), observation, action

    def _in_turn(self, rows: Integers) -> Iterator[tuple[int, Any, int]]:
        steps, gaps = self._steps, self._run.world.gaps
        for row in rows.tolist():
            observation, mask, logged = (
                steps.observation(row),
                steps.mask(row),
                steps.actions.item(row),
            )
            foreseen = action = self._foresee(observation, mask)
            if foreseen in (None, logged):
                action = self._act(observation, mask)
                self._is_foreseeable &= action == foreseen
            if action == logged:
                yield row, observation, logged
            elif gaps[steps.contexts[row], action]:
                return

    def _foresee(self, observation: Any, mask: np.ndarray | None) -> int | None:
        """None for an agent that no copy can stand for. It acts on every row, mostly unanswered."""
        if can_rehearse(self._agent):
            return self._agent.rehearse(observation, mask)
        try:
            asked = (observation,) if mask is None else (observation, mask)
            if self._is_foreseeable:
                return choice_of_a_copy(self._agent, self._run.problem, asked)
        except NotCopyable:
            self._is_foreseeable = False
        return None

    def _act(self, observation: Any, mask: np.ndarray | None) -> int:
        problem = self._run.problem
        return problem.action_index(act_within(mask, self._agent, observation, problem))
