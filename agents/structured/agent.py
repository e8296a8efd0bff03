"""Picks the belief and the rule that suit a problem."""

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.problem import Problem

from ..beliefs.noisy_ridge import NoisyRidge
from ..engine import requirements
from ..engine.compiled_agent import CompiledAgent
from ..engine.offer import Offer
from ..engine.requirements import LARGEST_OPTION
from ..engine.situation import Situation
from ..engine.state import State
from .effects import can_follow_a_tide, suits_one_matrix
from .features.panel import FORECASTS
from .features.rule import PanelRule
from .linear_rule import LinearRule, shared_ridge
from .mixture import Mixture
from .priors import ARM_PRIORS, DESIGN_PRIORS, MOVING
from .rule import HorizonRule


class StructuredAgent(CompiledAgent):
    """Shares evidence by factor, context, distance and features, as far as the data bear that out.

    It explores less as the horizon nears. `exploration` scales how much: 0 is greedy. With
    `scale=False`, features and rewards outside [0, 1] go to plain ridge regression as they are.
    `steady=True` rules out a base rate that moves for all actions alike. `joint=True` keeps many
    contexts in one covariance matrix, as a few are: exact under drift, but slow and small.
    """

    not_saved = ("_priors",)

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        *,
        exploration: float = 1.0,
        scale: bool = True,
        steady: bool = False,
        joint: bool = False,
    ) -> None:
        exploration = checks.number("exploration", exploration, 0, LARGEST_OPTION)
        self.takes_rates = checks.flag("scale", scale)
        self._priors = DESIGN_PRIORS if len(problem.level_counts) > 1 else ARM_PRIORS
        joint = checks.flag("joint", joint) or suits_one_matrix(problem)
        if not checks.flag("steady", steady) and can_follow_a_tide(problem, joint):
            self._priors = self._priors | {"moving": MOVING}
        low, high = problem.reward_range
        gets_rates = requirements.has_bounded_rewards(problem) if scale else 0 <= low <= high <= 1
        policy: HorizonRule | PanelRule | LinearRule
        if problem.context_count and gets_rates:
            belief = Mixture.start(problem, list(self._priors.values()), joint)
            policy = HorizonRule.over(belief, problem, rng, exploration)
        elif problem.feature_count and scale and not problem.per_action:
            policy = PanelRule.start(problem, rng, exploration)
        else:
            ridge = shared_ridge(problem) if scale and problem.per_action else 1.0
            policy = LinearRule.over(
                NoisyRidge.start(problem, scale, ridge), problem, rng, exploration
            )
        super().__init__(problem, policy)

    def state(self) -> State:
        self._settle()
        return super().state()

    def restore(self, state: State) -> None:
        self._settle()
        super().restore(state)
        if isinstance(self.policy, HorizonRule):
            self.policy.footholds[...] %= self.problem.action_count  # Never trust a file's indices.
        elif isinstance(self.policy, PanelRule):
            self.policy.check()

    def _settle(self) -> None:
        if isinstance(self.policy, HorizonRule):
            with self.lock:
                self.policy.belief.shared.settle_all()

    def _favourite_on(self, offer: Offer, situation: Situation) -> int:
        if isinstance(self.policy, PanelRule):
            return self.policy.belief.favourite(situation._replace(offer=offer))
        return super()._favourite_on(offer, situation)

    def trust(self) -> dict[str, float]:
        """The weight that each prior or model has earned. Empty for plain ridge regression."""
        with self.lock:
            if isinstance(self.policy, HorizonRule):
                return dict(zip(self._priors, self.policy.belief.trust.tolist(), strict=True))
            if isinstance(self.policy, PanelRule):
                return dict(zip(FORECASTS, self.policy.belief.trust.weights.tolist(), strict=True))
        return {}
