"""The belief: unlike models that learn from the same rows, and a blend of their forecasts.

Each model's inner loops are machine code, and this file calls them in turn. As one compiled policy
they would take twice as long to compile, and again for each way of calling it.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.problem import Problem

from ...engine.situation import Situation
from ...engine.state import Scratch, Tallies
from ..rule import MAX_SCORED_DESIGNS
from .forest import Forest
from .memory import END, IndexScratch, Memory, Query
from .neighbours import Neighbours
from .network import Network
from .ridge import Ridge
from .segments import Segments
from .trust import Trust
from .watch import Watch

FORECASTS = ("linear", "segments", "sharp forest", "smooth forest", "network", "neighbours")
LINEAR, SEGMENTS, SHARP, SMOOTH, NETWORK, NEIGHBOURS, BLEND = range(len(FORECASTS) + 1)
REFIT_GROWTH = 0.3
LINEAR_PRIOR, MAP_PRIOR = 10, 20
"""The first weight of ridge regression, and of a model that has a map, against 1 for any other."""
DESIGNS_AT_ONCE = 4096


class Panel(NamedTuple):
    memory: Memory
    ridge: Ridge
    segments: Segments
    forest: Forest
    network: Network
    neighbours: Neighbours
    trust: Trust
    watch: Watch
    next_refit: Tallies
    listed: IndexScratch
    """Every action, or none if there are too many."""
    seen: Scratch
    """The features that the models' working space is set up for."""
    means: Scratch
    """Forecasts x actions, with the blend last."""
    variances: Scratch

    @classmethod
    def start(cls, problem: Problem, rng: np.random.Generator) -> Self:
        ridge, sizes = Ridge.start(problem), problem.level_counts
        memory = Memory.start(problem, rng)
        is_listed = len(sizes) == 1 or problem.action_count <= MAX_SCORED_DESIGNS
        panel = cls(
            memory,
            ridge,
            Segments.start(problem),
            Forest.start(memory, rng),
            Network.start(memory, rng),
            Neighbours.start(memory),
            Trust.start(len(FORECASTS)),
            Watch.start(),
            np.zeros(1, np.int64),
            np.arange(problem.action_count * is_listed),
            np.full(problem.feature_count, np.nan),
            *np.zeros((2, BLEND + 1, problem.action_count if is_listed else max(sizes))),
        )
        panel.trust.restart(memory, panel._prior())
        return panel

    def check(self) -> None:
        """For a state that came from a file."""
        self.memory.check()
        self.segments.check(self.memory)
        self.forest.trees.check(self.memory)
        if (self.trust.prior > 0)[self._prior() == 0].any():
            raise ValueError("it trusts a model that does not apply")
        self.seen[0] = math.nan

    def rivals(self, action: int, factor: int) -> Integers:
        """The actions to compare with this one: all, or those that differ in this factor alone."""
        if len(self.listed):
            return self.listed
        size, stride = self.memory.sizes[factor], self.memory.sizes[factor + 1 :].prod()
        levels = (np.arange(self.means.shape[1]) + action // stride) % size
        return action + (levels - levels[0]) * stride

    def forecast(self, features: Floats, actions: Integers) -> None:
        """Fills `means` and `variances`."""
        is_new = features.tobytes() != self.seen.tobytes()
        if is_new or actions is not self.listed:
            self.seen[:] = features
            query = Query(features, actions, is_new, self.trust.noise[0])
            means, variances = self.means, self.variances
            for row, model in self._models():
                model.predict(self.memory, query, means[row:], variances[row:])
            variances[NETWORK:BLEND] = variances[SMOOTH]  # These have no measure of their own.
            self.trust.blend(self.memory.are_rates[0], means, variances)

    def learn(self, features: Floats, action: int, reward: float, is_timely: bool) -> bool:
        """Returns whether it has started afresh."""
        memory, trust, means = self.memory, self.trust, self.means
        self.forecast(features, self.rivals(action, 0))
        self.seen[0], taken, noise = math.nan, action if len(self.listed) else 0, trust.noise[0]
        trust.learn(memory, means, taken, memory.add(features, action, reward, means[BLEND]))
        is_upset = self.watch.review(
            memory, means[BLEND], taken, means[SMOOTH, taken], noise, is_timely
        )
        if afresh := is_upset or memory.span[END] == 1:
            memory.reframe()
            self.watch.restart(memory)
            trust.restart(memory, self._prior())
        else:
            for _, model in self._models():
                model.learn(memory, noise)
            if trust.weights[NETWORK] > 0.6 and not self.network.is_due(memory):
                self.network.train(memory, noise)  # The time goes where it pays.
        if afresh or memory.span[END] >= self.next_refit[0]:
            self._refit(afresh)
        return afresh

    def moments(self, situation: Situation) -> tuple[Floats, Floats]:
        """Models that disagree add to the variance.

        The flexible ones know too little of their own error, so the gap between two stands for it.
        """
        count = len(self.listed) or math.prod(self.memory.sizes.tolist())
        width, parts = len(self.listed) or DESIGNS_AT_ONCE, []
        for start in range(0, count, width):
            actions = np.arange(start, min(start + width, count))
            means, variances = np.zeros((2, BLEND + 1, len(actions)))
            self._replace(means=means, variances=variances).forecast(situation.features, actions)
            disagreement = self.trust.weights @ (means[:BLEND] - means[BLEND]) ** 2
            flexible = self.trust.weights[SHARP:].sum()
            disagreement += flexible * (means[SHARP] - means[NETWORK]) ** 2 / 2
            parts.append([means[BLEND], np.sqrt(variances[BLEND] + disagreement)])
        self.seen[0] = math.nan
        (means, deviations), (origin, unit) = np.hstack(parts), self.memory.frame
        return origin + unit * means, unit * deviations

    def sample(self, situation: Situation, draws: int, rng: np.random.Generator) -> Floats:
        means, deviations = self.moments(situation)
        samples = rng.normal(means, deviations, (draws, len(means)))
        return samples.clip(0, 1) if self.memory.is_bounded else samples

    def favourite(self, situation: Situation) -> int:
        offer = situation.offer
        action = int(offer.nearest(0))
        for factor in range(self.passes()):
            actions = self.rivals(action, factor)
            self.forecast(situation.features, actions)
            is_offered = [offer.nearest(each) == each for each in actions.tolist()]
            action = int(actions[np.where(is_offered, self.means[BLEND], -np.inf).argmax()])
        return action

    def passes(self) -> int:
        """How many sets of rivals a search for the best action goes through."""
        return 1 if len(self.listed) else len(self.memory.sizes)

    def _models(self) -> list[tuple[int, Any]]:
        """Those in use, each with the row of its first forecast."""
        prior = self.trust.prior.tolist()
        rows = {LINEAR: self.ridge, SEGMENTS: self.segments, SHARP: self.forest}
        rows |= {NETWORK: self.network, NEIGHBOURS: self.neighbours}
        return [(row, model) for row, model in rows.items() if prior[row]]

    def _prior(self) -> Floats:
        prior, are_classes = np.ones(len(FORECASTS)), self.memory.one_succeeds[0]
        prior[LINEAR], prior[NEIGHBOURS] = 1 if are_classes else LINEAR_PRIOR, are_classes
        prior[SEGMENTS] = MAP_PRIOR if len(self.segments.targets) else 1
        prior[SEGMENTS] *= self.segments.applies(self.memory)
        return prior

    def _refit(self, afresh: bool) -> None:
        memory = self.memory
        self.next_refit[0] = memory.span[END] + int(memory.kept() * REFIT_GROWTH)
        memory.recode()
        # Neighbours cost more with every row, and between two actions the rule does not need them.
        if len(self.listed) == 2 and memory.kept() > 1000 and self.trust.weights[NEIGHBOURS] < 0.1:
            self.trust.dismiss(NEIGHBOURS)
        for _, model in self._models():
            model.refit(memory, afresh)
