"""What a rendering shows."""

from typing import Any, NamedTuple

from bandit_arena.core.problem import Problem


class Decision(NamedTuple):
    """The last step, for rendering. `action` is a flat index."""

    observation: Any
    action: int
    reward: float

    def seen(self, problem: Problem) -> str:
        """The context's name, or the first numbers of any other observation."""
        if problem.context_count:
            return problem.context_name(self.observation)
        numbers = [f"{number:.4g}" for number in self.observation[:6]]
        return f"({', '.join(numbers + ['...'] * (len(self.observation) > 6))})"
