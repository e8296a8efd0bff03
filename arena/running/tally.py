"""Keeps the score of one run, in memory that does not grow with the horizon."""

import math
from functools import lru_cache

import numpy as np

from bandit_arena.core.aliases import Integers
from bandit_arena.core.problem import Problem

from .loops.interface import Stretch
from .storage.store import Score

TRAFFIC_PERIODS = 30
MAX_TRAFFIC_LEVELS = 200


@lru_cache(maxsize=64)
def curve_steps(steps: int) -> Integers:
    """The step counts at which curves are kept: dense at first, then evenly spread."""
    marks = np.concatenate([np.geomspace(1, steps, 60), np.linspace(0, steps, 101)[1:]])
    return np.unique(np.round(marks).clip(1).astype(np.int64))


class Tally:
    def __init__(self, problem: Problem, steps: int, curves: bool, traffic: bool) -> None:
        self.regret = self.uniform_regret = self.reward = self.seconds = 0.0
        self.done, self._steps, self._level_counts = 0, steps, problem.level_counts
        self._endings: tuple[int | None, int | None] = (None, None)
        self.curves = np.zeros((2, len(curve_steps(steps)))) if curves and steps else None
        """Cumulative regret and reward at each of `curve_steps`."""
        levels = sum(problem.level_counts)
        keep_traffic = traffic and steps and levels <= MAX_TRAFFIC_LEVELS
        self.traffic = np.zeros((min(TRAFFIC_PERIODS, steps), levels)) if keep_traffic else None
        """How often each level was shown in each period."""

    def add(self, stretch: Stretch) -> None:
        actions, rewards, regrets = stretch.actions, stretch.rewards, stretch.regrets
        start, self.done = self.done, self.done + len(actions)
        if self.curves is not None:
            marks = curve_steps(self._steps)
            inside = slice(*marks.searchsorted((start, self.done), side="right"))
            positions = marks[inside] - start - 1
            self.curves[0, inside] = self.regret + regrets.cumsum()[positions]
            self.curves[1, inside] = self.reward + rewards.cumsum()[positions]
        if self.traffic is not None:
            periods, width = self.traffic.shape
            cells = np.arange(start, self.done) * periods // self._steps * width
            levels = np.unravel_index(actions, self._level_counts)
            for chosen, count in zip(levels, self._level_counts, strict=True):
                shown = np.bincount(cells + chosen, minlength=self.traffic.size)
                self.traffic += shown.reshape(periods, width)
                cells += count
        self.regret += float(regrets.sum())
        self.uniform_regret += stretch.uniform_regret
        self.reward += float(rewards.sum())
        self.seconds += stretch.seconds
        self._endings = (stretch.episodes, stretch.terminations)

    def score(self, run: int, final_regret: float = math.nan) -> Score:
        regret = math.nan if math.isnan(self.uniform_regret) else self.regret
        totals = (regret, self.uniform_regret, self.reward, self.seconds, *self._endings, self.done)
        if self.curves is not None and self.done < self._steps:  # A log has run out of answers.
            self.curves[:, curve_steps(self._steps) > self.done] = math.nan
        return Score(run, *totals, final_regret, _packed(self.curves), _packed(self.traffic))


def _packed(values: np.ndarray | None) -> bytes | None:
    return None if values is None else values.astype("<f4").tobytes()
