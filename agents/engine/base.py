"""What every built-in agent offers besides `act` and `update`."""

import copy
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, Protocol, Self

import numpy as np
from gymnasium.spaces import Box, flatten
from numpy import ndarray

from bandit_arena.core import checks
from bandit_arena.core.aliases import FilePath, Floats
from bandit_arena.core.problem import Problem

from ..catalog import built_in_name
from . import saving
from .attributes import plain_attributes, restore_attributes
from .growth import Growth
from .offer import EVERYTHING, Offer
from .requirements import LARGEST_INPUT, fits_in_table, rate_frame, require_table
from .situation import Situation
from .state import State, constants_in

DRAWS = 10_000
"""A chance that is counted from so many decisions has a standard error of at most 0.005."""


class Belief(Protocol):
    """How a belief is read from Python. Reading leaves what it has learned untouched.

    One that counts its feedback also has `tries(situation)`, with an entry per action.
    """

    def moments(self, situation: Situation) -> tuple[Floats, Floats]:
        """The mean and standard deviation of each action's mean reward."""

    def sample(self, situation: Situation, draws: int, rng: np.random.Generator) -> Floats:
        """Joint draws of the actions' mean rewards, shaped draws x actions."""

    def favourite(self, situation: Situation) -> int:
        """The action with the best estimate, found without a table if there are many."""


class BuiltInAgent(ABC):
    """The base of built-in agents and of users' compiled ones. Its flags say what each can do.

    Threads may share one: whatever reads or changes what it has learned holds its `lock`.
    """

    forgets = False
    """Whether it weighs feedback by its age, so that the order of a history means something."""
    learns = True
    """Whether feedback has any bearing on what it does."""
    refuses_history: str | None = None
    """Why feedback on decisions that it did not make would teach it nothing, if that is so."""
    takes_rates = False
    """Whether its model is to get bounded rewards mapped onto [0, 1]. Estimates are mapped back."""
    not_saved: tuple[str, ...] = (
        *("options", "lock", "problem", "training", "takes_rates", "reward_frame"),
        *("_lowest", "_highest", "_situations", "_observes_box", "_reads_features"),
    )
    """The attributes that this class's constructor rebuilds, or that `state` covers."""
    _not_copied: tuple[str, ...] = ("lock",)

    options: dict[str, Any]
    """The options that it was built with."""
    lock: Any

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        agent = super().__new__(cls)
        agent.options = {name: v for name, v in options.items() if name not in ("problem", "rng")}
        if len(arguments) > 2:
            names = list(checks.get_signature(cls.__init__).parameters)[3:]
            agent.options |= dict(zip(names, arguments[2:], strict=False))
        agent.lock = threading.RLock()
        return agent

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.training: dict[str, Any] = {}
        """Where and how far `train` has taken it. Saved with the agent."""
        self._lowest, self._highest = problem.reward_range
        self.reward_frame = rate_frame(problem) if self.takes_rates else (0.0, 1.0)
        """The reward that its model knows as 0, and the gain that it knows as 1."""
        self._situations: dict[int, Situation] = {}
        self._observes_box = isinstance(problem.observation_space, Box)
        ignores_observations = not self.learns or self.options.get("pooled", False)
        # A user's subclass may read features that its base class ignores.
        self._reads_features = not (ignores_observations and built_in_name(type(self)))

    @property
    def takes_masks(self) -> bool:
        """Whether its rule heeds what is on offer. A class of your own says so by setting this."""
        return any(built_in_name(cls) for cls in type(self).__mro__)

    @property
    def is_its_policy(self) -> bool:
        """Whether `act` and `update` only call a compiled policy, which a loop may then call."""
        return False

    @property
    def is_stepped(self) -> bool:
        """Whether Python steps a policy of which only parts are compiled."""
        return False

    @property
    def can_rehearse(self) -> bool:
        """Whether `act` is still a built-in one, whose decisions can be taken back."""
        home = getattr(getattr(self.act, "__func__", None), "__module__", "")
        return home.startswith(__name__.partition(".engine")[0])

    @property
    def has_belief(self) -> bool:
        """Whether it has estimates and a best action."""
        return True

    @abstractmethod
    def act(self, observation: Any, available: Any = None) -> Any:
        """`available` is the mask, on a problem that has one."""

    @abstractmethod
    def update(self, observation: Any, action: Any, reward: float) -> None:
        """Feedback on one decision. It may come late, in a batch, or from a history."""

    @property
    @abstractmethod
    def belief(self) -> Belief:
        """What its estimates are read from."""

    @abstractmethod
    def state(self) -> State:
        """All that it needs to carry on exactly, beyond its problem and options."""

    @abstractmethod
    def restore(self, state: State) -> None:
        """Takes on a `state`. One that does not fit, or is impossible, is a ValueError."""

    def estimates(self, observations: Iterable[Any] | None = None) -> Floats:
        """Mean reward, shaped contexts x actions. Designs are in `problem.action_names` order.

        Problems without discrete contexts need the `observations` to estimate for.
        """
        origin, unit = self.reward_frame
        return origin + unit * self._moments(observations)[0]

    def uncertainties(self, observations: Iterable[Any] | None = None) -> Floats:
        """The standard deviation of each of the estimates."""
        return self.reward_frame[1] * self._moments(observations)[1]

    def plausible_means(self, observation: Any, draws: int, rng: np.random.Generator) -> Floats:
        """Joint posterior draws of the actions' mean rewards, shaped draws x actions."""
        require_table(draws, self.problem.action_count)
        origin, unit = self.reward_frame
        with self.lock:
            return origin + unit * self.belief.sample(self.situation(observation), draws, rng)

    def tries(self, observation: Any) -> Floats:
        """How much feedback it holds on each action here. Infinity where it keeps no count."""
        count: Any = self.problem.context_count and getattr(self.belief, "tries", None)
        with self.lock:
            return (
                count(self.situation(observation))
                if count
                else np.full(self.problem.action_count, np.inf)
            )

    def best_action(self, observation: Any, available: Any = None) -> Any:
        """What it would do if it stopped exploring: among all actions, or those of a mask."""
        situation = self.situation(observation)
        with self.lock:
            best = self._favourite(situation)
            if available is not None and (offer := self._offer(available)).nearest(best) != best:
                best = self._favourite_on(offer, situation)
            return self.problem.action_at(best)

    def probabilities(
        self,
        observation: Any,
        available: Any = None,
        *,
        draws: int = DRAWS,
        rng: np.random.Generator | None = None,
    ) -> Floats:
        """The chance that `act` now takes each action, in `problem.action_names` order.

        They are exact where the rule has a closed form, and otherwise the shares of `draws`
        rehearsed decisions, made with `rng` or a copy of the agent's own. The agent stays as it is.
        """
        if not self.can_rehearse:
            raise ValueError(f"{type(self).__name__} has its own act, so its chances are unknown")
        require_table(self.problem.action_count)
        draws, situation = checks.whole_number("draws", draws), self._facing(observation, available)
        with self.lock:
            return self._chances(situation, draws, rng)

    def rehearse(self, observation: Any, available: Any = None) -> int:
        """The index of the action that `act` would now take. The agent stays as it is."""
        situation = self._facing(observation, available)
        with self.lock:
            return self._rehearse(situation)

    def extended(self, problem: Problem) -> Self:
        """A new agent for a problem with more actions, levels or contexts.

        It knows what this one has learned, by name, and this one is left as it is.
        """
        growth = Growth.between(self.problem, problem)
        with self.lock:
            cls: Any = type(self)
            bigger = cls(problem, growth.rng_for(self.state()), **self.options)
            restore_attributes(bigger, plain_attributes(self))
            bigger.reward_frame, bigger.training = self.reward_frame, growth.moved(self.training)
            bigger.inherit(self, growth)
        return bigger

    def inherit(self, old: Self, growth: Growth) -> None:
        """Takes on what an agent of the same class and options learned on a smaller problem."""
        raise ValueError(f"{type(self).__name__} cannot be extended: it has no method inherit")

    def save(self, path: FilePath) -> None:
        """Writes a file from which `bandit_arena.load_agent` carries on exactly."""
        parameters = checks.get_signature(type(self).__init__).parameters.values()
        defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        cls, name = type(self), built_in_name(type(self))
        with self.lock:
            state = {key: array.copy() for key, array in self.state().items()}
            attributes, archive = plain_attributes(self), self._beside_the_arrays(path)
        contents = {
            "agent": name,
            "class": None if name else [cls.__module__, cls.__qualname__],
            "options": (defaults if name else {}) | self.options,
            "attributes": attributes,
            "problem": self.problem.as_dict(),
            "training": self.training,
            "reward_frame": self.reward_frame,
        }
        saving.write_agent(path, contents, state, archive)

    def _beside_the_arrays(self, path: FilePath) -> bytes | None:
        """A zip archive for another library to read, whose entries join the file."""
        return None

    def situation(self, observation: Any) -> Situation:
        """An observation in the form that policies and beliefs take."""
        problem = self.problem
        if self._observes_box:
            is_flat = type(observation) is ndarray and observation.ndim == 1
            features = (
                observation.astype(float) if is_flat else np.array(observation, float).ravel()
            )
        elif type(observation) is int and observation in self._situations:
            return self._situations[observation]
        elif problem.context_count:
            context = problem.context_index(observation)
            return self._situations.setdefault(int(observation), Situation(context))
        elif problem.feature_count and self._reads_features:
            features = np.array(flatten(problem.observation_space, observation), np.float64).ravel()
        else:
            return Situation(0)
        if len(features) != problem.feature_count:
            raise ValueError(f"observation {observation!r} is not in {problem.observation_space}")
        # Skips a constructor written in Python.
        return tuple.__new__(Situation, (0, features, EVERYTHING))

    def _facing(self, observation: Any, available: Any) -> Situation:
        """A decision's situation, with what is on offer."""
        situation = self.situation(observation)
        if available is None and not self.problem.masked:
            return situation
        return situation._replace(offer=self._offer(available))

    @abstractmethod
    def _chances(self, situation: Situation, draws: int, rng: Any) -> Floats: ...

    @abstractmethod
    def _rehearse(self, situation: Situation) -> int: ...

    def _offer(self, available: Any) -> Offer:
        if available is None:
            raise ValueError("this problem is masked: pass act the mask of the actions on offer")
        return Offer.of(self.problem, self.problem.checked_mask(available))

    def checked_reward(self, reward: float) -> float:
        """The reward as its model takes it."""
        is_in_range = self._lowest <= reward <= self._highest
        if is_in_range and -LARGEST_INPUT <= (value := float(reward)) <= LARGEST_INPUT:
            origin, unit = self.reward_frame
            return (value - origin) / unit
        low, high = np.clip(self.problem.reward_range, -LARGEST_INPUT, LARGEST_INPUT).tolist()
        raise ValueError(f"reward {reward!r} is outside the range {low, high}")

    def __getstate__(self) -> dict[str, Any]:
        # Pickling goes on after this returns, so it gets a copy that no other thread can change.
        return self._copied_attributes({id(self): self, id(self.problem): self.problem})

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = type(self).__new__(type(self))
        vars(twin).update(self._copied_attributes(memo))
        return twin

    def _copied_attributes(self, memo: dict[int, Any]) -> dict[str, Any]:
        """Shares what is read-only. A copy of that would be writable, and need compiling anew."""
        with self.lock:
            kept = {name: v for name, v in vars(self).items() if name not in self._not_copied}
            memo |= {id(array): array for array in constants_in(tuple(kept.values()))}
            return copy.deepcopy(kept, memo)

    def _favourite(self, situation: Situation) -> int:
        return self.belief.favourite(situation)

    def _favourite_on(self, offer: Offer, situation: Situation) -> int:
        """Where the favourite is not on offer."""
        if not fits_in_table(self.problem.action_count):
            return offer.nearest(self._favourite(situation))
        actions = np.flatnonzero(offer.action_mask(self.problem.action_count))
        return int(actions[self._merits(situation)[actions].argmax()])

    def _merits(self, situation: Situation) -> Floats:
        """A number for each action, of which the favourite has the highest."""
        return self.belief.moments(situation)[0]

    def _moments(self, observations: Iterable[Any] | None) -> Floats:
        if observations is None:
            if not self.problem.context_count:
                raise ValueError("these contexts are not discrete: pass some observations")
            observations = map(self.problem.observation_at, range(self.problem.context_count))
        situations = [self.situation(observation) for observation in observations]
        require_table(len(situations), self.problem.action_count)
        with self.lock:
            return np.stack([self.belief.moments(situation) for situation in situations], axis=1)
