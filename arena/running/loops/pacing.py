"""Machine code hears no Ctrl-C, so long work returns to Python every moment or so."""

import time

from bandit_arena.core.problem import Problem

SLICE_SECONDS = 0.05


class Pace:
    """How many choices, and how many updates, one call may make. Results never depend on it."""

    def __init__(self, problem: Problem) -> None:
        size = sum(problem.level_counts) + problem.feature_count + problem.context_count
        self.budget = 1 + 2**17 // max(size, min(problem.action_count, 2**17))
        self.seconds = 0.0
        """Spent inside `with` blocks so far."""

    def __enter__(self) -> int:
        self._started = time.perf_counter()
        return self.budget

    def __exit__(self, *_: object) -> None:
        elapsed = time.perf_counter() - self._started
        self.seconds += elapsed
        self.budget = min(
            int(self.budget * SLICE_SECONDS / (elapsed + 1e-9)) + 1, 4 * self.budget, 2**20
        )
