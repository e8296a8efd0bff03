"""A task: an environment, a horizon and the timing of feedback."""

import copy
import dataclasses
from functools import cached_property
from typing import Any

import gymnasium

from bandit_arena.core.problem import Problem
from bandit_arena.envs import BanditEnv, World

from ..usercode.fingerprint import Fingerprint
from ..usercode.payload import SerializedPayload, pickle_object
from .feedback import Feedback
from .probing import detect_ignored_seed
from .wrappers import keeps_its_meaning


@dataclasses.dataclass(frozen=True, eq=False)
class Task:
    label: str
    env: gymnasium.Env[Any, Any]
    """A `BanditEnv`, whose worlds are read directly, or any other, which is stepped."""
    problem: Problem
    """The problem of the environment's first world, with the task's horizon."""
    feedback: Feedback = dataclasses.field(default_factory=Feedback)
    recipe: dict[str, Any] | None = None
    """Plain values from which the task can be made again without running any user's code."""
    world_seed: int | None = None
    """Keeps every run in this one world, even if the environment draws new ones."""

    @cached_property
    def is_stepped(self) -> bool:
        return not isinstance(self.env, BanditEnv) or bool(self.env.overridden_rules)

    @cached_property
    def ignores_seed(self) -> bool:
        """Whether the environment has randomness that the run's seed does not control."""
        try:
            return self.is_stepped and detect_ignored_seed(self.env, self.problem)
        except ValueError as error:
            raise ValueError(f"{self.label}: {error}") from None

    @property
    def is_replayed(self) -> bool:
        return False

    @property
    def has_one_world(self) -> bool:
        return self.world_seed is not None or not getattr(self.env, "resample_world", True)

    @property
    def truth(self) -> str:
        """What regret is measured against: "means", "hindsight" or "none"."""
        return truth_of(self.env.unwrapped) if keeps_its_meaning(self.env) else "none"

    @property
    def notes(self) -> list[str]:
        """What a reader of its results should know, such as what was found in its data."""
        return list(self.env.notes) if isinstance(self.env, BanditEnv) else []

    def world(self, seed: int) -> tuple[World | gymnasium.Env[Any, Any], Problem]:
        """A run's world, or its own copy of an environment to step, and what agents may know."""
        seed = seed if self.world_seed is None else self.world_seed
        env: Any = self.env
        if not self.is_stepped:
            world = env.world_for(seed)
            return world, self._with_own_terms(world.problem)
        env = copy.deepcopy(env)
        inner = env.unwrapped
        if isinstance(inner, BanditEnv) and (inner is env or self.world_seed is not None):
            inner.fix_world(inner.world_for(seed))
        return env, self._with_own_terms(env.problem) if self._states_problem else self.problem

    @property
    def _states_problem(self) -> bool:
        return isinstance(self.env, BanditEnv) and self.env.problem.spaces == self.problem.spaces

    def _with_own_terms(self, stated: Problem) -> Problem:
        terms: dict[str, Any] = {"horizon": self.problem.horizon}
        if self.is_stepped:
            terms |= {n: getattr(self.problem, n) for n in ("reward_range", "masked", "per_action")}
        elif stated.horizon == self.problem.horizon:
            return stated
        return dataclasses.replace(stated, **terms)

    @property
    def _module(self) -> str:
        return type(getattr(self.env, "unwrapped", self.env)).__module__

    @cached_property
    def payload(self) -> SerializedPayload:
        # A copy leaves the cached properties behind.
        try:
            pickled = pickle_object(dataclasses.replace(self), self._module)
        except ValueError as error:
            raise ValueError(f"{self.label}: {error}") from None
        return SerializedPayload.from_pickled(pickled)

    @cached_property
    def fingerprint(self) -> Fingerprint:
        """Leaves out the label, so that two names for one task share their stored results."""
        contents = [self.env, self.problem, self.feedback, self.world_seed]
        return Fingerprint.of(contents, {}, self._module)


def truth_of(inner: Any) -> str:
    """That of an environment without wrappers."""
    if not (hasattr(inner, "expected_reward") and hasattr(inner, "best_action")):
        return "none"
    if not isinstance(inner, BanditEnv) or "expected_reward" in inner.overridden_rules:
        return "means"
    if "step" in inner.overridden_rules:  # Its rewards need not be its world's any more.
        return "none"
    return "hindsight" if inner.world.hindsight else "means"
