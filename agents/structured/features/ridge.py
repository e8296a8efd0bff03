"""The panel's linear model. It alone keeps what it learned from rows that the memory dropped."""

from typing import Any, NamedTuple, Self

from bandit_arena.core.aliases import Floats
from bandit_arena.core.problem import Problem

from ...beliefs.levels import level_position
from ...beliefs.noisy_ridge import NoisyRidge
from ...beliefs.scales import MANY_FEATURES
from ...engine.compiling import compiled, entry
from ...engine.offer import EVERYTHING
from ...engine.situation import Situation
from .memory import END, FIRST, Memory, Query

RIDGE_PER_FEATURE = 0.3
"""With this, all the slopes together are expected to explain about as much as noise does."""


@compiled
class Ridge(NamedTuple):
    fit: NoisyRidge

    @classmethod
    def start(cls, problem: Problem) -> Self:
        ridge = RIDGE_PER_FEATURE * min(problem.feature_count, MANY_FEATURES)
        fit = NoisyRidge.start(problem, scale=True, ridge=ridge)
        prior: Any = fit.model.prior
        return cls(fit._replace(model=fit.model._replace(prior=prior._replace(pools=True))))

    @entry
    def predict(self, memory: Memory, query: Query, means: Floats, variances: Floats) -> None:
        model, sizes = self.fit.model, memory.sizes
        if query.is_new:
            model.project(Situation(0, query.features, EVERYTHING))
        noise = (self.fit.noise() * model.prior.reward_unit() / memory.frame[1]) ** 2
        for i, action in enumerate(query.actions):
            mean, variance = model.prior.reward_anchor() - memory.frame[0], 0.0
            for factor in range(len(sizes)):
                level = level_position(action, sizes, factor)
                covariances = model.level_covariance[level]
                mean += model.level_means[level]
                variance += covariances[level if len(sizes) > 1 else 0]
                for earlier in range(factor):
                    variance += 2 * covariances[level_position(action, sizes, earlier)]
            means[0, i], variances[0, i] = mean / memory.frame[1], noise * max(variance, 0.0)

    def learn(self, memory: Memory, noise: float) -> None:
        self._replay(memory, memory.span[END] - 1)

    def refit(self, memory: Memory, afresh: bool) -> None:
        if afresh:
            self.fit.forget()
            self._replay(memory, memory.span[FIRST])

    @entry
    def _replay(self, memory: Memory, first: int) -> None:
        for row in range(first, memory.span[END]):
            slot = memory.slot(row)
            situation = Situation(0, memory.features[slot], EVERYTHING)
            self.fit.learn(situation, memory.actions[slot], memory.rewards[slot])
