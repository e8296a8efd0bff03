"""Thompson sampling in which contexts advise each other, with weights that are learned."""

from typing import NamedTuple

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats
from bandit_arena.core.problem import Problem

from .beliefs.beta import UNIFORM, BetaCounts, Prior
from .engine.compiling import compiled, constant
from .engine.growth import Growth, Places
from .engine.open_decisions import NONE, OpenDecisions, RememberingAgent
from .engine.randomness import Random
from .engine.requirements import require_table
from .engine.situation import Situation
from .engine.state import Counts, Scratch
from .protocol import NotApplicable


@compiled
class WeightedAdvice(NamedTuple):
    belief: BetaCounts
    random: Random
    weights: Counts
    learning_rate: float
    failure_rate: float
    decisions: OpenDecisions
    """Each decision's note marks its supporters: the other contexts that drew the same winner."""
    draws: Scratch
    scores: Scratch
    winners: Scratch

    def choose(self, situation: Situation) -> int:
        context = situation.context
        draws, scores, offer = self.draws, self.scores, situation.offer
        count = offer.action_count(len(scores))
        for rank in range(count):
            scores[offer.action(rank)] = 0.0
        for adviser in range(len(self.weights)):
            self.belief.draw_row(adviser, offer, self.random, draws)
            self.winners[adviser] = self.random.highest_on(offer, draws)
            for rank in range(count):
                action = offer.action(rank)
                scores[action] += self.weights[context, adviser] * draws[action]
        chosen = self.random.highest_on(offer, scores)
        supporters = self.decisions.notes[self.decisions.open_slot(context, chosen)]
        for adviser in range(len(self.weights)):
            supporters[adviser] = adviser != context and self.winners[adviser] == chosen
        return chosen

    def moved_by_choice(self, situation: Situation) -> list[np.ndarray]:
        return self.decisions.moved_by_opening(situation.context)

    def places(self, growth: Growth) -> Places:
        return {"weights": (growth.contexts, growth.contexts)}

    def learn(self, situation: Situation, action: int, reward: float) -> None:
        context = situation.context
        self.belief.learn(situation, action, reward)
        slot = self.decisions.close_slot(context, action)
        if slot == NONE:
            return
        rate = reward * self.learning_rate + (1 - reward) * self.failure_rate
        for adviser in range(len(self.weights)):
            if self.decisions.notes[slot, adviser]:
                self.weights[context, adviser] += rate * (reward - self.weights[context, adviser])
                self.weights[adviser, context] = self.weights[context, adviser]


class ContextualThompsonAgent(RememberingAgent):
    """Sums every context's Beta draws, weighted by how good its advice has been here.

    Weights start from closeness on the map. `context_scale` moves them from there towards 0 (at
    -1) or 1 (at 1). A supporter's weight then moves towards the reward, by `learning_rate` after
    a success and by `failure_rate` (`learning_rate` / actions) after a failure.
    """

    takes_rates = True

    not_saved = ("initial_weights",)

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        *,
        context_scale: float = -0.9,
        learning_rate: float = 0.01,
        failure_rate: float | None = None,
        prior: Prior = UNIFORM,
    ) -> None:
        scale = checks.number("context_scale", context_scale, -1, 1)
        learning_rate = checks.number("learning_rate", learning_rate, 0, 1)
        contexts, actions = problem.context_count, problem.action_count
        if failure_rate is None:
            failure_rate = learning_rate / actions
        failure_rate = checks.number("failure_rate", failure_rate, 0, 1)
        if not contexts:
            raise NotApplicable("it needs Discrete observations")
        require_table(contexts, contexts)

        distances = problem.context_distances
        closeness = np.ones((contexts, contexts))
        if distances is not None:
            closeness -= distances / (distances.max() or 1)
        weights = closeness * (1 + scale) if scale < 0 else closeness + (1 - closeness) * scale
        np.fill_diagonal(weights, 1)
        self.initial_weights = constant(weights)
        policy = WeightedAdvice(
            BetaCounts.start(problem, prior),
            Random.seeded_from(rng),
            weights,
            learning_rate,
            failure_rate,
            OpenDecisions.empty(contexts, actions, note_size=contexts),
            np.zeros(actions),
            np.zeros(actions),
            np.zeros(contexts),
        )
        super().__init__(problem, policy)

    @property
    def weights(self) -> Floats:
        """How much each context listens to each other one now."""
        with self.lock:
            return self.policy.weights.copy()

    def _favourite(self, situation: Situation) -> int:
        return int(self._merits(situation).argmax())

    def _merits(self, situation: Situation) -> Floats:
        """Its own rule, with posterior means in place of draws."""
        alpha, beta = self.policy.belief.alpha, self.policy.belief.beta
        return self.policy.weights[situation.context] @ (alpha / (alpha + beta))
