"""Thompson sampling (Thompson, 1933): act on one draw from the posterior, whatever the model."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Integers
from bandit_arena.core.problem import Problem

from .beliefs.averages import Averages
from .beliefs.beta import UNIFORM, BetaCounts, DiscountedCounts, Prior
from .beliefs.per_action import linear_belief
from .engine import requirements
from .engine.compiled_agent import CompiledAgent
from .engine.compiling import compiled
from .engine.randomness import Random
from .engine.requirements import LARGEST_OPTION
from .engine.situation import Situation
from .engine.state import Scratch
from .factored import FactoredAgent
from .tail_sampling import TailSampling


@compiled
class Sampling(NamedTuple):
    belief: Any
    random: Random
    sizes: Integers
    scores: Scratch

    @classmethod
    def over(cls, belief: Any, sizes: Integers, rng: np.random.Generator) -> Self:
        return cls(belief, Random.seeded_from(rng), sizes, np.zeros(sum(sizes.tolist())))

    def choose(self, situation: Situation) -> int:
        self.belief.draw(situation, self.random, self.scores)
        return self.random.best_design(situation.offer, self.scores, self.sizes)

    def moved_by_choice(self, situation: Situation) -> list[np.ndarray]:
        is_ageing = isinstance(self.belief, DiscountedCounts)
        return self.belief.moved_by_ageing(situation) if is_ageing else []

    def learn(self, situation: Situation, action: int, reward: float) -> None:
        self.belief.learn(situation, action, reward)


class ThompsonAgent(CompiledAgent):
    """The highest draw from a Beta per context and action. `pooled` ignores the context."""

    takes_rates = True

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        *,
        prior: Prior = UNIFORM,
        pooled: bool = False,
    ) -> None:
        belief = BetaCounts.start(problem, prior, pooled)
        if min(prior) >= 1:
            super().__init__(problem, TailSampling.over(belief, rng))
        else:
            super().__init__(problem, Sampling.over(belief, belief.sizes, rng))


class FactoredThompsonAgent(FactoredAgent):
    """The highest draw within each factor, from a Beta per context and level."""

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        *,
        prior: Prior = UNIFORM,
        pooled: bool = False,
    ) -> None:
        belief = BetaCounts.start(problem, prior, pooled, factored=True)
        super().__init__(problem, Sampling.over(belief, belief.sizes, rng))


class DiscountedThompsonAgent(CompiledAgent):
    """Thompson sampling that forgets: all feedback multiplies every count by `discount`.

    By default it remembers about a third of the horizon.
    """

    takes_rates = True
    forgets = True

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        *,
        discount: float | None = None,
        prior: Prior = UNIFORM,
        pooled: bool = False,
    ) -> None:
        discount = math.exp(-3 / problem.horizon) if discount is None else discount
        discount = checks.number("discount", discount, 0, 1)
        counts = BetaCounts.start(problem, prior, pooled)
        belief = DiscountedCounts.start(counts, discount, problem.masked)
        super().__init__(problem, Sampling.over(belief, counts.sizes, rng))


class GaussianThompsonAgent(CompiledAgent):
    """Normal draws around each action's average, with the noise learned from the rewards."""

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        *,
        pooled: bool = False,
        scale: bool = True,
    ) -> None:
        belief = Averages.start(problem, pooled, scale=scale)
        super().__init__(problem, Sampling.over(belief, belief.sizes, rng))


class LinThompsonAgent(CompiledAgent):
    """Draws from ridge regression's posterior, for rewards with standard deviation `noise`."""

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        *,
        noise: float = 0.5,
        ridge: float = 1.0,
        scale: bool = True,
    ) -> None:
        noise = checks.number("noise", noise, 0, LARGEST_OPTION)
        belief, self.takes_rates = linear_belief(problem, ridge, noise, scale), scale
        super().__init__(problem, Sampling.over(belief, belief.sizes, rng))


class LogisticThompsonAgent(CompiledAgent):
    """Draws from an online Laplace approximation to logistic regression's posterior."""

    takes_rates = True

    def __init__(
        self, problem: Problem, rng: np.random.Generator, *, ridge: float = 1.0, scale: bool = True
    ) -> None:
        requirements.require_bounded_rewards(problem)
        belief = linear_belief(problem, ridge, 1.0, scale, logistic=True)
        super().__init__(problem, Sampling.over(belief, belief.sizes, rng))
