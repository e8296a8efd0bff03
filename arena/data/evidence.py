"""What was seen in a user's data, and what can be believed about the true means."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from bandit_arena.core.aliases import Floats
from bandit_arena.core.problem import Problem
from bandit_arena.envs import BanditEnv, TableWorld, World

from .adjusting import Adjusted
from .goals import Goals
from .records import Schema

_FAINT = 0.01


class Posterior(Protocol):
    shows_differences: bool
    """Whether the data gives reason to think that any context's actions differ."""

    def draw_table(self, rng: np.random.Generator) -> Floats:
        """One plausible truth, shaped contexts x actions."""

    def draw_context(self, context: int, draws: int, rng: np.random.Generator) -> Floats:
        """Plausible means in one context, shaped draws x actions."""


class Measure(NamedTuple):
    """What a user counts. Agents seek more, so where less is better they get its opposite."""

    is_rate: bool = True
    minimize: bool = False

    @property
    def sign(self) -> float:
        return -1.0 if self.minimize else 1.0

    def opposite_if_minimized(self, values: Any) -> Any:
        """From what is measured to rewards, and back."""
        return float(self.is_rate) - values if self.minimize else values


@dataclass(frozen=True)
class Evidence:
    tries: Floats
    """Contexts x actions, like `successes`."""
    successes: Floats
    """Or the total of an amount."""
    shares: Floats
    """How often each context arrives."""
    adjusted: Adjusted
    posterior: Posterior
    notes: list[str]
    schema: Schema
    """The data's own columns, which a history file may have too."""
    listed: np.ndarray
    """Per action, whether any row names it."""
    measure: Measure = field(default_factory=Measure)
    goals: Goals = field(default_factory=Goals)
    context_ids: tuple[str, ...] = ()
    """What records call each context, where that is not its name."""
    action_ids: tuple[str, ...] = ()


class DataEnv(BanditEnv):
    """Observed means are not the truth, so each world is one draw from their posterior."""

    def __init__(
        self, problem: Problem, evidence: Evidence, simulated: bool, /, **shared: Any
    ) -> None:
        self._problem, self.evidence = problem, evidence
        self.notes = evidence.notes + (self._on_simulation() if simulated else [])
        self._noise = None
        if not evidence.measure.is_rate:
            variance = np.average(evidence.adjusted.variances, weights=evidence.tries)
            self._noise = float(np.sqrt(variance))
        shared.setdefault("resample_world", shared.get("world_seed") is None)
        super().__init__(**shared)

    def draw_world(self, rng: np.random.Generator) -> World:
        evidence = self.evidence
        means = evidence.measure.opposite_if_minimized(evidence.posterior.draw_table(rng))
        if not evidence.posterior.shows_differences:
            # Any draw has gaps as wide as the doubt, and an agent would be credited with them.
            means += (1 - _FAINT) * (means.mean(axis=1, keepdims=True) - means)
        return TableWorld(self._problem, means, shares=evidence.shares, noise=self._noise)

    def _on_simulation(self) -> list[str]:
        measure, noun = self.evidence.measure, self._problem.action_noun
        notes = [
            "These worlds are simulated: each is drawn from a model fitted to the data"
            + ("." if measure.is_rate else ", and pays normal amounts with the data's variance.")
        ]
        if not self.evidence.posterior.shows_differences:
            notes.append(
                f"The data shows no differences between {noun}s, so the worlds have next to none "
                "and no agent can gain."
            )
        if measure.minimize:
            reward = "1 minus the outcome" if measure.is_rate else "minus the amount"
            notes.append(f"Lower is better, so the reward is {reward}.")
        if self.evidence.goals != Goals():
            notes.append(
                "control, paused, min_share, shown_only and tolerance shape only the advice: "
                f"agents may play every {noun}."
            )
        return notes
