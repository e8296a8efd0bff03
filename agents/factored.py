"""What the agents with a Beta per level have in common."""

from typing import Self

import numpy as np

from .engine.compiled_agent import CompiledAgent
from .engine.growth import Growth
from .engine.state import State, Within, checked


class FactoredAgent(CompiledAgent):
    """For policies whose belief is factored Beta counts."""

    takes_rates = True

    def state(self) -> State:
        return super().state() | {"added_levels": np.array(self.policy.belief.added_levels)}

    def restore(self, state: State) -> None:
        super().restore(state)
        most = Within(0, sum(self.problem.level_counts) - 1)
        self._note_added(int(checked(state, "added_levels", np.array(0), most)))

    def inherit(self, old: Self, growth: Growth) -> None:
        super().inherit(old, growth)
        added = sum(growth.new.level_counts) - len(growth.levels)
        self._note_added(old.policy.belief.added_levels + added)

    def _note_added(self, levels: int) -> None:
        self.policy = self.policy._replace(belief=self.policy.belief._replace(added_levels=levels))
