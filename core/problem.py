"""The record of everything that an agent may know about a problem."""

import copy
import dataclasses
import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete, Space, flatdim

from . import checks
from .aliases import Floats
from .designs import DesignNames, levels_of

MAX_ACTIONS = 2**62
_REMEMBERED_DESIGNS = 4096
# Looked up once, since `action_index` is on every hot path.
_ARRAY, _INT64, _as_integer = np.ndarray, np.dtype(np.int64), operator.index


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """Spaces, names and side knowledge. It holds no true mean, strength or seed.

    Actions have a flat index, in C order over the factors of a `MultiDiscrete` space.
    """

    observation_space: Space[Any]
    action_space: Discrete | MultiDiscrete
    horizon: int
    reward_range: tuple[float, float] = (0.0, 1.0)
    context_names: Sequence[str] = ()
    action_names: Sequence[str] = ()
    factors: Mapping[str, Sequence[str]] | None = None
    """The levels of each factor, where actions are designs."""
    context_noun: str = "context"
    action_noun: str = "action"
    context_coordinates: Floats | None = None
    """Latitude and longitude of each context."""
    action_coordinates: Floats | None = None
    context_distances: Floats | None = None
    """Kilometres between contexts."""
    action_distances: Floats | None = None
    """Kilometres from each context to each action."""
    exclusive: bool = False
    """Whether at most one action can succeed on a step."""
    masked: bool = False
    """Whether only some actions are on offer at each step, so that `act` gets a mask too."""
    per_action: bool = False
    """Whether an observation has a row of features for each action, which mean the same in all."""

    # These follow from the above.
    level_counts: tuple[int, ...] = dataclasses.field(init=False, repr=False)
    """Levels per factor. A `Discrete` space counts as one factor."""
    action_count: int = dataclasses.field(init=False, repr=False)
    context_count: int = dataclasses.field(init=False, repr=False)
    """The number of discrete contexts, or 0 if observations are not `Discrete`."""
    feature_count: int = dataclasses.field(init=False, repr=False)
    """The length of an observation as a flat vector, or 0 if it is `Discrete`."""
    _first_context: int = dataclasses.field(init=False, repr=False)
    _first_action: int = dataclasses.field(init=False, repr=False)
    _design_indices: dict[bytes, int] = dataclasses.field(init=False, repr=False)
    _designs: dict[int, Any] = dataclasses.field(init=False, repr=False)

    def __post_init__(self) -> None:
        settle = self.__dict__.update  # The only way to write to a frozen record.
        settle(horizon=checks.whole_number("horizon", self.horizon, high=checks.MAX_HORIZON))
        settle(reward_range=tuple(map(float, self.reward_range)))
        if len(self.reward_range) != 2 or not self.reward_range[0] <= self.reward_range[1]:
            raise ValueError(f"reward_range must be (lowest, highest), not {self.reward_range}")
        if not isinstance(self.action_space, Discrete | MultiDiscrete):
            raise ValueError(f"actions must be Discrete or MultiDiscrete, not {self.action_space}")
        settle(_measures_of(*self.spaces), _design_indices={}, _designs={})
        if self.action_count > MAX_ACTIONS:
            raise ValueError(f"there are {self.action_count:,} designs, and the limit is 2**62")
        settle({name: checks.flag(name, getattr(self, name)) for name in ("masked", "per_action")})
        if self.per_action:
            self._require_a_row_per_action()
        given, count = self.context_names, self.context_count
        settle(context_names=_names("context", given, count, self.context_noun) if count else ())
        if isinstance(self.action_space, Discrete):
            given = self.action_names
            settle(action_names=_names("action", given, self.action_count, self.action_noun))
        else:
            factors = self.factors or {f"factor {i}": () for i in range(len(self.level_counts))}
            levels = {
                name: _names("level", given, count, "level")
                for (name, given), count in zip(factors.items(), self.level_counts, strict=True)
            }
            settle(factors=frozendict(levels), action_names=DesignNames(levels))
        for name, value in self.as_dict().items():
            if name.endswith(("_coordinates", "_distances")) and value is not None:
                settle({name: np.array(value, dtype=np.float64, order="C")})
                getattr(self, name).flags.writeable = False

    @property
    def spaces(self) -> tuple[Space[Any], Discrete | MultiDiscrete]:
        """That of the observations, and that of the actions."""
        return self.observation_space, self.action_space

    @property
    def level_names(self) -> list[Sequence[str]]:
        """Per factor. A `Discrete` space counts as one factor."""
        return list(self.factors.values()) if self.factors else [self.action_names]

    @property
    def observes_places(self) -> bool:
        """Whether an observation is taken for a latitude and longitude, on the actions' map."""
        has_map = self.action_coordinates is not None and self.factors is None
        return has_map and isinstance(self.observation_space, Box) and self.feature_count == 2

    def context_index(self, observation: Any) -> int:
        """A discrete observation's position from 0, wherever its space starts."""
        try:
            index = _as_integer(observation) - self._first_context
            if 0 <= index < self.context_count:
                return index
        except TypeError:
            pass
        raise ValueError(f"observation {observation!r} is not in {self.observation_space}")

    def context_name(self, observation: Any) -> str:
        """A discrete observation's name."""
        return self.context_names[self.context_index(observation)]

    def observation_at(self, index: Any) -> Any:
        """The observation of the context with this index, or of each in an array."""
        return index + self._first_context if self._first_context else index

    def action_index(self, action: Any) -> int:
        """The flat index of an action. It is the one check on actions."""
        try:
            if self.factors is None:
                index = _as_integer(action) - self._first_action
                if 0 <= index < self.action_count:
                    return index
            elif type(action) is _ARRAY and action.dtype == _INT64 and action.ndim == 1:
                return self._design_indices[action.tobytes()]
            else:
                return self._design_index(action)
        except KeyError:
            index = self._design_index(action)
            if len(self._design_indices) < _REMEMBERED_DESIGNS:
                self._design_indices[action.tobytes()] = index
            return index
        except TypeError:
            pass
        raise self._outside_action_space(action)

    def action_at(self, index: int) -> Any:
        """The element of the action space that has this flat index."""
        if self.factors is None:
            return index + self._first_action
        design = self._designs.get(index)
        if design is None:
            space: Any = self.action_space
            levels = np.array(levels_of(index, self.level_counts), dtype=space.dtype)
            design = levels.reshape(space.shape) + space.start
            if len(self._designs) < _REMEMBERED_DESIGNS:
                self._designs[index] = design
        return design.copy()

    def checked_mask(self, available: Any) -> np.ndarray:
        """As booleans, one per action or, for designs, per level, factor after factor."""
        if not self.masked:
            raise ValueError("this problem has no masks: every action is always on offer")
        mask, size = np.asarray(available), sum(self.level_counts)
        if mask.shape != (size,) or (mask.dtype != bool and not np.isin(mask, (0, 1)).all()):
            noun = "level" if self.factors else self.action_noun
            raise ValueError(
                f"a mask must hold {size:,} booleans, one for each {noun}, not {available!r}"
            )
        return mask.astype(bool, copy=False)

    def require_on_offer(self, index: int, mask: np.ndarray) -> None:
        """Raises a ValueError unless the mask allows the action with this index."""
        rest, end = index, len(mask)
        for count in self.level_counts[::-1]:
            rest, level = divmod(rest, count)
            end -= count
            if not mask[end + level]:
                raise ValueError(
                    f"the {self.action_noun} {self.action_names[index]!r} is not on offer: "
                    "choose one that the action mask allows"
                )

    def own_copy(self, seed: int) -> Self:
        """A copy for one agent, with spaces of its own that are already seeded."""
        twin = copy.deepcopy(self)
        twin.observation_space.seed(seed)
        twin.action_space.seed(seed + 1)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        observations, actions = copy.deepcopy(self.spaces, memo)
        twin = object.__new__(type(self))  # All else is read-only, and was checked once already.
        vars(twin).update(vars(self), observation_space=observations, action_space=actions)
        return twin

    def as_dict(self) -> dict[str, Any]:
        """Keyword arguments that build an equal record."""
        values = {
            field.name: getattr(self, field.name)
            for field in dataclasses.fields(self)
            if field.init
        }
        if self.factors is not None:
            values |= {"factors": dict(self.factors), "action_names": ()}
        return values

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self.as_dict().values())

    def _require_a_row_per_action(self) -> None:
        space = self.observation_space
        has_rows = isinstance(space, Box) and len(space.shape) == 2
        if not (has_rows and (space.shape or ())[:1] == self.level_counts):
            raise ValueError(
                f"per_action needs Discrete actions and a Box shaped actions x features, not "
                f"{self.action_space} and {space}"
            )

    def _design_index(self, action: Any) -> int:
        space: Any = self.action_space
        try:
            design = np.asarray(action)
            if design.shape == space.shape and design.dtype.kind in "iu":
                levels = (design.astype(np.int64) - space.start).ravel().tolist()
                return int(np.ravel_multi_index(levels, self.level_counts))
        except ValueError:
            pass
        raise self._outside_action_space(action)

    def _outside_action_space(self, action: Any) -> ValueError:
        return ValueError(f"action {action!r} is not in the action space {self.action_space}")


def _measures_of(observations: Space[Any], actions: Discrete | MultiDiscrete) -> dict[str, Any]:
    level_counts: tuple[int, ...]
    if isinstance(actions, Discrete):
        level_counts, first_action = (int(actions.n),), int(actions.start)
    else:
        level_counts, first_action = tuple(actions.nvec.ravel().tolist()), 0
    contexts = features = first_context = 0
    if isinstance(observations, Discrete):
        contexts, first_context = int(observations.n), int(observations.start)
    elif observations.is_np_flattenable:
        features = flatdim(observations)
    return {
        "level_counts": level_counts,
        "action_count": math.prod(level_counts),
        "context_count": contexts,
        "feature_count": features,
        "_first_context": first_context,
        "_first_action": first_action,
    }


def _names(kind: str, given: Sequence[str], count: int, noun: str) -> tuple[str, ...]:
    names = checks.names(f"{kind} names", given if len(given) else count, noun)
    if len(names) != count:
        raise ValueError(f"there are {len(names)} {kind} names for {count} {kind}s")
    return names
