"""Lets a policy decide and then takes the decision back, to learn what it would do."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bandit_arena.core.aliases import Floats
from bandit_arena.core.designs import by_factor, over_designs

from .randomness import Random
from .situation import Situation
from .state import state_of

_OUR_AGENTS = __name__.partition(".engine")[0]


class Rehearsal:
    """A built-in policy whose `choose` changes more than its generator says what, in a method
    `moved_by_choice(situation)`. Of anyone else's policy, all that it has learned is put back.

    One whose chances have a closed form gives them in `last_chances(situation)`, which reads the
    working space that `choose` has just left. It may answer None.
    """

    def __init__(self, policy: Any, situation: Situation) -> None:
        self._policy, self._situation = policy, situation
        is_ours = type(policy).__module__.startswith(_OUR_AGENTS)
        self._generators = [policy.random.state] if is_ours else list(_generators_in(policy))
        if hasattr(policy, "moved_by_choice"):
            moved = policy.moved_by_choice(situation)
        else:
            learned = () if is_ours else state_of(policy).values()
            moved = [a for a in learned if not any(a is each for each in self._generators)]
        self._moved = [(array, array.copy()) for array in moved]
        self._seeds = [state.copy() for state in self._generators]

    def __enter__(self) -> Rehearsal:
        return self

    def __exit__(self, *_: object) -> None:
        self._take_back()
        for state, seed in zip(self._generators, self._seeds, strict=True):
            state[...] = seed

    def chances(self, choose: Callable[[], int], actions: int, draws: int, rng: Any) -> Floats:
        """Without `rng` the first draw is the agent's real next one, so it has a chance above 0.

        The draws are exchangeable with it, which makes even a few an exact propensity.
        """
        for state in self._generators if rng else ():
            state[...] = rng.bit_generator.random_raw(4)
        before, chosen = [state.tolist() for state in self._generators], [choose()]
        if hasattr(self._policy, "last_chances"):
            exact = self._policy.last_chances(self._situation)
            if exact is not None:
                return exact
        if before != [state.tolist() for state in self._generators]:
            for state in self._generators:  # These draws must not be the agent's later ones.
                state[...] = np.random.SeedSequence(state).generate_state(4, np.uint64)
            for _ in range(draws - 1):
                self._take_back()
                chosen.append(choose())
        return np.bincount(chosen, minlength=actions) / len(chosen)

    def _take_back(self) -> None:
        for array, before in self._moved:
            array[...] = before


def evenly(is_chosen: np.ndarray) -> Floats:
    return is_chosen / np.count_nonzero(is_chosen)


def among_highest(scores: Floats, situation: Situation, sizes: Any = None) -> Floats:
    """The chances of `Random.highest_on` or, given several factors' sizes, of `best_design`."""
    if sizes is None or len(sizes) == 1:
        is_offered = situation.offer.action_mask(len(scores))
        return evenly(is_offered & (scores == scores[is_offered].max()))
    offered = by_factor(situation.offer.level_mask(len(scores)), sizes)
    per_factor = zip(by_factor(scores, sizes), offered, strict=True)
    levels = [evenly(is_on & (own == own[is_on].max())) for own, is_on in per_factor]
    return over_designs(np.concatenate(levels), sizes, np.multiply)


def _generators_in(parts: tuple[Any, ...]) -> Iterator[np.ndarray]:
    for part in parts:
        if isinstance(part, Random):
            yield part.state
        elif isinstance(part, tuple):
            yield from _generators_in(part)
