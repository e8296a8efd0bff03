"""An agent whose choice and update are a compiled policy's two methods."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

from bandit_arena.core.aliases import Floats
from bandit_arena.core.problem import Problem

from .base import Belief, BuiltInAgent
from .compiling import entry, kernel, native
from .growth import Growth
from .offer import EVERYTHING, Offer
from .reach import COMPILED
from .rehearsal import Rehearsal
from .requirements import LARGEST_INPUT
from .situation import NO_FEATURES, Situation
from .state import State, restore_into, state_of


class CompiledAgent(BuiltInAgent):
    """Steps a policy from Python. The arena's compiled loop calls the same two methods.

    A policy is a `@compiled` NamedTuple with

        choose(situation) -> flat action index
        learn(situation, action, reward)

    and, if the agent is to have estimates, a field `belief`. One that is not compiled as a
    whole has a method `warm_up` for the parts that are, and Python steps it.
    """

    remembers = False
    """Whether the policy keeps its unanswered decisions, for which `reserve` must make room."""
    not_saved: tuple[str, ...] = ("policy", "remembers", "_met", "_choose", "_learn")
    _not_copied = ("lock", "_choose", "_learn")

    _choose: Any = None
    _learn: Any = None

    def __init__(self, problem: Problem, policy: Any) -> None:
        super().__init__(problem)
        self.policy = policy
        self._met: dict[int, tuple[int, Floats]] = {}
        """Discrete observations' inputs. Looking them up here spares a tenth of a decision."""

    def act(self, observation: Any, available: Any = None) -> Any:
        if type(observation) is int:
            context, features = self._met.get(observation) or self._meet(observation)
        else:
            context, features = self.situation(observation)[:2]
        problem = self.problem
        offer = self._offer(available) if available is not None or problem.masked else None
        self.lock.acquire()  # A `with` block would cost a tenth of a decision more.
        try:
            if self._choose is None:
                self.warm_up()
            if self.remembers:
                self.reserve(1)
            index = self._choose(self.policy, context, features, offer, problem.action_count)
            return problem.action_at(index)
        finally:
            self.lock.release()

    def update(self, observation: Any, action: Any, reward: float) -> None:
        if type(observation) is int:
            context, features = self._met.get(observation) or self._meet(observation)
        else:
            context, features = self.situation(observation)[:2]
        index = self.problem.action_index(action)
        self.lock.acquire()
        try:
            if self._learn is None:
                self.warm_up()
            self._learn(self.policy, context, features, index, self.checked_reward(reward))
        finally:
            self.lock.release()

    def _meet(self, observation: int) -> tuple[int, Floats]:
        inputs = self.situation(observation)[:2]
        if self.problem.context_count and type(self).situation is BuiltInAgent.situation:
            self._met[observation] = inputs
        return inputs

    def _chances(self, situation: Situation, draws: int, rng: Any) -> Floats:
        choose = self._chooser(situation)
        with Rehearsal(self.policy, situation) as rehearsal:
            return rehearsal.chances(choose, self.problem.action_count, draws, rng)

    def _rehearse(self, situation: Situation) -> int:
        choose = self._chooser(situation)
        with Rehearsal(self.policy, situation):
            return choose()

    def _chooser(self, situation: Situation) -> Callable[[], int]:
        if self._choose is None:
            self.warm_up()
        self.reserve(1)
        offer = situation.offer if self.problem.masked else None
        return partial(self._choose, self.policy, *situation[:2], offer, self.problem.action_count)

    def reserve(self, decisions: int) -> None:
        """Makes room to remember this many more unanswered decisions."""

    def warm_up(self) -> None:
        """Compiles `act` and `update` now, and not in their first calls."""
        if self.is_stepped:
            self.policy.warm_up()
            self._choose, self._learn = _choose_in_python, _learn_in_python
            return
        offer = EVERYTHING if self.problem.masked else None
        self._choose = native(choose, self.policy, 0, NO_FEATURES, offer, 0)
        self._learn = native(learn, self.policy, 0, NO_FEATURES, 0, 0.0)

    @property
    def is_stepped(self) -> bool:
        return hasattr(self.policy, "warm_up") and not hasattr(self.policy, COMPILED)

    @property
    def is_its_policy(self) -> bool:
        if self.is_stepped:
            return False
        cls, base = type(self), CompiledAgent
        is_inherited = cls.act is base.act and cls.update is base.update
        is_inherited &= (
            cls.situation is base.situation and cls.checked_reward is base.checked_reward
        )
        return is_inherited and "act" not in vars(self) and "update" not in vars(self)

    @property
    def has_belief(self) -> bool:
        return hasattr(self.policy, "belief")

    @property
    def belief(self) -> Belief:
        if not self.has_belief:
            raise ValueError(f"{type(self).__name__} has no estimates: its policy has no belief")
        return self.policy.belief

    def state(self) -> State:
        return state_of(self.policy)

    def restore(self, state: State) -> None:
        restore_into(self.policy, state)

    def inherit(self, old: Self, growth: Growth) -> None:
        growth.carry(self.policy, old.policy)


def choose(policy: Any, context: int, features: Floats, offer: Offer | None, actions: int) -> int:
    """Without an offer, all that has to do with masks is compiled away."""
    situation = Situation(context, features, EVERYTHING if offer is None else offer)
    return checked_action(policy.choose(checked_situation(situation)), actions, situation)


def learn(policy: Any, context: int, features: Floats, action: int, reward: float) -> None:
    policy.learn(checked_situation(Situation(context, features, EVERYTHING)), action, reward)


def _choose_in_python(policy: Any, context: int, features: Floats, offer: Any, actions: int) -> int:
    _check(situation := Situation(context, features, offer or EVERYTHING))
    return checked_action(policy.choose(situation), actions, situation)


def _learn_in_python(
    policy: Any, context: int, features: Floats, action: int, reward: float
) -> None:
    _check(situation := Situation(context, features))
    policy.learn(situation, action, reward)


@entry
def _check(situation: Situation) -> None:
    checked_situation(situation)


@kernel
def checked_situation(situation: Situation) -> Situation:
    for value in situation.features:
        if not abs(value) <= LARGEST_INPUT:
            raise ValueError("the observation holds NaN or infinity, or a number beyond 1e140")
    return situation


@kernel
def checked_action(action: int, action_count: int, situation: Situation) -> int:
    if not 0 <= action < action_count:
        raise ValueError("the policy chose an index that is no action's")
    if situation.offer.nearest(int(action)) != action:
        raise ValueError("the policy chose an action that is not on offer")
    return int(action)
