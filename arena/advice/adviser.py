"""Turns each context's outlook into its rows of the table and its verdict."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats
from bandit_arena.core.problem import Problem

from ..data.evidence import Measure
from ..data.goals import Goals
from ..results.recommendation import Recommendation
from ..results.verdict import Outcome, Verdict
from . import shares
from .outlooks import Outlook
from .verdicts import Gaps

MAX_ROWS, MAX_ACTIONS = 500_000, 16_000
_INTERVAL = [0.025, 0.975]


def draws_for(problem: Problem) -> int:
    contexts, actions = problem.context_count, problem.action_count
    checks.whole_number("the number of actions", actions, high=MAX_ACTIONS)
    checks.whole_number("contexts x actions", contexts * actions, high=MAX_ROWS)
    return int(np.clip(min(20_000_000 // (contexts * actions), 8_000_000 // actions), 500, 20_000))


class Adviser:
    """`shown` and `listed` are per action: whether it was ever tried, and whether it exists."""

    def __init__(
        self,
        problem: Problem,
        measure: Measure,
        goals: Goals,
        shown: np.ndarray,
        listed: np.ndarray,
    ) -> None:
        self._problem, self._measure, self._goals = problem, measure, goals
        self._running, self._control = goals.running(problem), goals.control_among(problem, shown)
        self._floors = goals.min_share * (self._running & listed)
        if self._floors.sum() > 1 + 1e-9:
            count, noun = np.count_nonzero(self._floors), problem.action_noun
            raise ValueError(
                f"min_share is {goals.min_share:g}, and {count:,} {noun}s can each have at most "
                f"{1 / count:.3g}"
            )
        self._overruled: list[str] = []

    def recommend(
        self, outlooks: Iterable[Outlook], facts: dict[str, np.ndarray], notes: list[str]
    ) -> Recommendation:
        """`facts` are further columns, shaped contexts x actions."""
        problem, actions = self._problem, np.array(self._problem.action_names[:], dtype=object)
        parts, verdicts = [], []
        for index, outlook in enumerate(outlooks):
            name = problem.context_names[index]
            columns, leader, verdict = self._advise(name, outlook)
            columns |= {column: table[index] for column, table in facts.items()}
            columns = {"context": np.full(len(actions), name, object), "action": actions} | columns
            ranks = -self._measure.sign * columns["estimate"], -columns["probability_best"]
            order = np.lexsort([*ranks, ~self._running, np.arange(len(actions)) != leader])
            parts.append({column: values[order] for column, values in columns.items()})
            verdicts.append(verdict)
        table = pd.DataFrame({c: np.concatenate([part[c] for part in parts]) for c in parts[0]})
        if self._overruled:
            notes = [
                *notes,
                f"In {checks.listing(self._overruled, 5)} the agent itself would starve what could "
                "be best, so the shares follow the chances of being best.",
            ]
        control = None if self._control is None else actions[self._control]
        return Recommendation(table, notes, verdicts, self._measure, control)

    def _advise(self, context: str, outlook: Outlook) -> tuple[dict[str, Floats], int, Verdict]:
        scores, shown = self._measure.sign * outlook.draws, outlook.shown
        tried = self._running & shown
        contest = tried if tried.any() else self._running
        allowed = contest if self._goals.shown_only else self._running
        chances = shares.chances_of_being_best(scores, allowed)
        in_contest = chances
        if (contest != allowed).any():
            in_contest = shares.chances_of_being_best(scores, contest)
        leader = int(in_contest.argmax())
        outcome, unbeaten = self._outcome(outlook, tried, leader)

        split = shares.own_shares(outlook.habits, chances, allowed)
        if split is None:
            split = chances
            self._overruled += [context] * (outlook.habits is not None)
        if outcome in ("winner", "level"):
            split = shares.with_untried_capped(split, shown, leader)
        elif outcome == "open":
            split = shares.with_leader_capped(split, unbeaten, leader)
        split = shares.with_floors(split, self._floors * allowed)

        draws = outlook.draws.clip(*self._problem.reward_range)
        low, high = np.quantile(draws, _INTERVAL, axis=0)
        best = scores[:, contest].max(axis=1, keepdims=True)
        columns = {
            **{"estimate": outlook.estimates, "low": low, "high": high},
            **{"probability_best": chances, "share": split},
            "expected_loss": (best - scores).clip(min=0).mean(axis=0),
            **self._lifts(draws, outlook.estimates),
            "extrapolated": ~shown,
            "paused": ~self._running,
        }
        action, is_partial = self._problem.action_names[leader], not contest.all()
        verdict = Verdict(
            context, outcome, action, float(in_contest[leader]), is_partial, self._goals.tolerance
        )
        return columns, leader, verdict

    def _outcome(
        self, outlook: Outlook, tried: np.ndarray, leader: int
    ) -> tuple[Outcome, np.ndarray]:
        """And which rivals the leader has yet to beat."""
        rivals = tried & (np.arange(len(tried)) != leader)
        if not rivals.any():
            return "alone" if tried.any() else "untried", rivals
        gaps = Gaps.of(outlook.samples, leader, rivals, self._measure.sign)
        rivals[np.flatnonzero(rivals)] = ~gaps.are_proven(self._problem.context_count)
        if not rivals.any():
            return "winner", rivals
        return "level" if gaps.are_level(self._goals.tolerance) else "open", rivals

    def _lifts(self, draws: Floats, estimates: Floats) -> dict[str, Floats]:
        if (control := self._control) is None:
            return {}
        with np.errstate(divide="ignore", invalid="ignore"):
            lifts = (draws - draws[:, [control]]) / abs(draws[:, [control]])
            lift = (estimates - estimates[control]) / abs(estimates[control])
            low, high = np.quantile(lifts, _INTERVAL, axis=0)
        return {"lift": lift, "lift_low": low, "lift_high": high}
