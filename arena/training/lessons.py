"""Decides what an agent is taught from a history, given what it was taught before.

An agent knows no dates. So where time or placement would mislead it, it is taught the plain
outcomes that the history is worth once adjusted, less those that it has already had.
"""

import math
from typing import Any

import numpy as np

from bandit_arena.agents.engine.base import BuiltInAgent
from bandit_arena.agents.engine.requirements import has_bounded_rewards, rate_frame
from bandit_arena.agents.engine.state import require_indices
from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.problem import Problem

from ..data.adjusting import MAX_COMPARISONS, Adjusted, adjusted
from ..data.evidence import Measure
from ..data.ledger import Ledger
from ..data.records import Records
from ..data.sums import Sums, codes_of, ratio
from .feeding import feed, spread_out

_SLIGHT_SHIFT, _SLIGHT_LOSS = 0.25, 0.1
"""An adjustment is skipped if it moves no mean by this many errors, and costs less of the tries."""
_SLACK = 2
"""The successes by which a cell may be off, so that thin ones do not move the base rate."""


class Course:
    """Its record is kept with a saved agent, under `training["history"]`."""

    def __init__(self, agent: Any, problem: Problem, measure: Measure) -> None:
        self._agent, self._problem, self._measure = agent, problem, measure
        self._are_rates = has_bounded_rewards(problem)
        self.forgets = getattr(agent, "forgets", False)
        """Such an agent weighs time itself, so it gets the days in turn and as they were."""
        self._training = agent.training if isinstance(agent, BuiltInAgent) else {}
        self.ledger, self._taught = _recalled(self._training.get("history"), problem)

    def teach(self, files: list[tuple[Records, Integers]]) -> tuple[float, list[str]]:
        """Returns how many outcomes were new, and notes."""
        before, notes, fresh = self.ledger.sums, [], []
        for records, cells in files:
            is_new, more = self.ledger.add(records, cells, self._problem.action_count)
            fresh.append((records, cells, np.flatnonzero(is_new & (records.tries > 0))))
            notes += more
        notes += self.ledger.settle_late(files, self._are_rates)
        sums = self.ledger.sums
        gained = sums.tries.sum() - before.tries.sum()
        if gained or not np.isclose(sums.totals.sum(), before.totals.sum(), rtol=1e-12, atol=0):
            actions, goal, is_plain = self._goal(sums)
            for records, cells, rows in fresh if is_plain else ():
                self._teach_as_given(records, cells, rows)
            self._catch_up(actions, goal, is_plain)
        record = {"sums": sums._asdict(), "taught": self._taught._asdict()}
        self._training["history"] = record | {"marks": self.ledger.marks}
        return gained, notes

    def _goal(self, sums: Sums) -> tuple[Integers, Adjusted, bool]:
        """The actions with data, what their cells should come to, and if that is their raw sums."""
        actions = np.unique(sums.cells % self._problem.action_count)
        shape = (self._problem.context_count, len(actions))
        checks.table_size("a history's contexts x actions", *shape, limit=MAX_COMPARISONS)
        sums = self._among(actions, sums)
        fair = adjusted(sums, shape, self._are_rates, np.full(len(actions), self._measure.sign))
        tries, totals = sums.by_cell(math.prod(shape)).reshape(2, *shape)
        plain = fair._replace(tries=tries, means=ratio(totals, tries))
        shifts = (fair.means - plain.means) ** 2 * tries
        allowed = _SLIGHT_SHIFT**2 * fair.variances + 1e-12 * fair.means**2
        is_slight = (shifts <= allowed)[tries > 0].all()
        is_slight &= (fair.tries.sum(axis=1) >= (1 - _SLIGHT_LOSS) * tries.sum(axis=1)).all()
        return (actions, plain, True) if is_slight or self.forgets else (actions, fair, False)

    def _teach_as_given(self, records: Records, cells: Integers, rows: Integers) -> None:
        keeps_order = getattr(self._agent, "forgets", True)
        if "count" not in records.columns:
            if not keeps_order:  # Rows sorted by outcome would sway an online fit.
                np.random.default_rng(0).shuffle(rows)
            self._give(cells[rows], records.totals[rows])
        elif keeps_order and self._are_rates and len(rows):
            days = codes_of(records.days[rows])
            for day in np.split(rows[np.argsort(days, kind="stable")], np.bincount(days).cumsum()):
                tries = records.tries[day]
                for chosen, outcomes in spread_out(tries, records.totals[day].clip(max=tries)):
                    self._give(cells[day][chosen], outcomes)

    def _catch_up(self, actions: Integers, goal: Adjusted, is_plain: bool) -> None:
        """Teaches the outcomes that bring each cell to its goal. None can be taken back."""
        taught = self._among(actions, self._taught).by_cell(goal.tries.size)
        had_tries, had_totals = taught.reshape(2, *goal.tries.shape)
        had_heights, heights = had_totals - goal.origin * had_tries, goal.means - goal.origin
        # An amount is taught as nothing or a peak, which has its mean and its variance.
        peaks = np.ones(heights.shape) if self._are_rates else heights + goal.dispersions
        tries, scale = goal.tries, np.ones(1)
        if not is_plain:
            had_wins, rates = ratio(had_heights, peaks), ratio(heights, peaks)
            tries = _less_any_excess(tries, tries * rates, had_wins)
            scale = _reachable_scale(tries * rates, rates, had_wins, had_tries)
        tries = np.maximum(np.round(tries / scale), had_tries)
        due = scale * heights * tries
        wins = np.round(ratio(due - had_heights, peaks).clip(min=0), 9).ravel()
        if self._are_rates and not (is_plain and (self.ledger.sums.totals % 1).any()):
            wins = np.diff(np.round(wins.cumsum()), prepend=0)
        more = (tries - had_tries).ravel()
        wins[(more == 0) & (wins < 0.5)] = 0
        owed = np.flatnonzero(more + wins)
        contexts, positions = np.divmod(owed, len(actions))
        cells = contexts * self._problem.action_count + actions[positions]
        for chosen, outcomes in spread_out(np.maximum(more, np.ceil(wins))[owed], wins[owed]):
            self._give(cells[chosen], goal.origin + peaks.flat[owed[chosen]] * outcomes)

    def _give(self, cells: Integers, outcomes: Floats) -> None:
        low, span = rate_frame(self._problem)
        rewards = low + span * self._measure.opposite_if_minimized(outcomes)
        problem, (contexts, actions) = self._problem, np.divmod(cells, self._problem.action_count)
        seen = problem.observation_at(contexts)
        feed(self._agent, problem, seen, actions, rewards.clip(*problem.reward_range))
        given = Sums.of_rows([0 * cells] * 3 + [cells], np.ones(len(cells)), outcomes)
        self._taught = self._taught.joined(given).added_up()

    def _among(self, actions: Integers, sums: Sums) -> Sums:
        """With cells numbered as if there were only these actions."""
        sums = sums.only(np.isin(sums.cells % self._problem.action_count, actions))
        contexts, own = np.divmod(sums.cells, self._problem.action_count)
        return sums._replace(cells=contexts * len(actions) + np.searchsorted(actions, own))


def _less_any_excess(tries: Floats, wins: Floats, had_wins: Floats) -> Floats:
    """If the most-taught action is already too sure, its rivals are left that much less so."""
    most = np.arange(len(tries))[:, None], had_wins.argmax(axis=1)[:, None]
    excess = ratio((had_wins - wins)[most].clip(min=0), (had_wins * wins)[most])
    return tries / (1 + wins * excess)


def _reachable_scale(wins: Floats, rates: Floats, had_wins: Floats, had_tries: Floats) -> Floats:
    """Per context, the factor on all rates nearest to 1 that more outcomes can bring about.

    The base rate is only a convention, and a cell that has had all it is worth must stay put.
    """
    to_come = (wins - had_wins).clip(min=0)
    room = rates * (had_tries + to_come)
    lowest = ratio(had_wins - _SLACK, room) * (to_come == 0)
    highest = np.where(room > 0, ratio(had_wins + to_come + _SLACK, room), 1)
    highest = np.where(had_tries > 0, highest, 1).min(axis=1).clip(max=1)
    return np.maximum(lowest.max(axis=1), highest)[:, None]


def _recalled(record: Any, problem: Problem) -> tuple[Ledger, Sums]:
    if record is None:
        return Ledger(), Sums.none()
    try:
        sums, taught = (Sums(**record[part]) for part in ("sums", "taught"))
        for each in (sums, taught):
            require_indices("its cells", each.cells, problem.context_count * problem.action_count)
            is_sound = np.isfinite(np.stack(each)).all() and each.cells.dtype == np.int64
            if not is_sound or not (0 <= each.tries.sum() <= 1e12) or (each.tries < 0).any():
                raise ValueError("it holds impossible counts")
        return Ledger(sums, np.array(record["marks"], dtype=np.int64).tolist()), taught
    except (TypeError, KeyError, ValueError, AttributeError, OverflowError) as error:
        raise ValueError(f"the agent's record of its histories is damaged: {error}") from None
