"""The latest rows, from which the models are refitted, and the form in which they read them."""

from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bandit_arena.core.aliases import Floats, Integers, Singles
from bandit_arena.core.problem import Problem

from ...engine import requirements
from ...engine.compiling import compiled, constant, entry
from ...engine.randomness import Random
from ...engine.state import NOT_SAVED, Counts, Tallies, require_indices

SingleScratch = Annotated[Singles, NOT_SAVED]
IndexScratch = Annotated[Integers, NOT_SAVED]

MOST_ROWS, FEWEST_ROWS, MOST_CELLS = 16_384, 1024, 2**22
GUESSES = 20
CODE_LIMIT = 3.0
LEAST_GUESSED_CHANCE = 0.03
"""Keeps a confident model from teaching itself its own mistakes."""
FIRST, END = 0, 1


@compiled
class Memory(NamedTuple):
    """A ring of rows. A row's number counts from the first feedback, and its slot wraps around."""

    features: Floats
    actions: Integers
    rewards: Floats
    guesses: NDArray[np.int32]
    """Where one action always succeeds: draws of which it was, in the light of the reward."""
    confidences: Counts
    """The chance that a guess is right."""
    span: Tallies
    """The numbers of the first row that is kept, and of the next to come."""
    centres: Floats
    spreads: Counts
    codes: Singles
    """Features x slots, as `encode` gives them."""
    importances: Counts
    """How much the forest has lately gained from each feature."""
    is_bounded: bool
    """Whether the rewards have a stated range, from which they come mapped onto [0, 1]."""
    frame: Floats
    """The reward that the models know as an outcome of 0, and the gain that they know as 1."""
    are_rates: NDArray[np.bool_]
    """Whether every outcome is 0 or 1."""
    one_succeeds: NDArray[np.bool_]
    """Whether the models assume that exactly one action would have succeeded."""
    sizes: Integers
    random: Random

    @classmethod
    def start(cls, problem: Problem, rng: np.random.Generator) -> Self:
        rows, columns = MOST_ROWS, problem.feature_count
        while rows > FEWEST_ROWS and rows * columns > MOST_CELLS:
            rows //= 2
        is_bounded = requirements.has_bounded_rewards(problem)
        are_rivals = problem.exclusive and len(problem.level_counts) == 1 < problem.action_count
        return cls(
            features=np.zeros((rows, columns)),
            actions=np.zeros(rows, np.int64),
            rewards=np.zeros(rows),
            guesses=np.zeros((rows, GUESSES), np.int32),
            confidences=np.zeros(rows),
            span=np.zeros(2, np.int64),
            centres=np.zeros(columns),
            spreads=np.zeros(columns),
            codes=np.zeros((columns, rows), np.float32),
            importances=np.zeros(columns),
            is_bounded=is_bounded,
            frame=np.array([0.0, 1.0]),
            are_rates=np.array([is_bounded]),
            one_succeeds=np.array([is_bounded and are_rivals]),
            sizes=constant(problem.level_counts, np.int64),
            random=Random.seeded_from(rng),
        )

    def check(self) -> None:
        require_indices("actions", self.actions, int(self.sizes.prod()))
        require_indices("guesses", self.guesses, self.sizes[0])
        require_indices("span", np.diff(self.span), len(self.actions) + 1)
        if self.frame[1] <= 0 or (self.one_succeeds[0] and len(self.sizes) > 1):
            raise ValueError("its rewards are of a kind that the problem cannot give")

    def kept(self) -> int:
        return self.span[END] - self.span[FIRST]

    def slot(self, row: int) -> np.uintp:
        return np.uintp(row & (len(self.actions) - 1))  # Its length is a power of two.

    def slots(self) -> Integers:
        return np.arange(*self.span) % len(self.actions)

    def outcome(self, slot: Any) -> Any:
        return (self.rewards[slot] - self.frame[0]) / self.frame[1]

    def ignorance(self) -> float:
        """The squared error of an outcome when nothing is known."""
        return 0.25 if self.are_rates[0] else 1.0

    def spans_range(self) -> bool:
        """Whether outcomes of 0 and 1 are the two ends of a stated range."""
        return self.is_bounded and bool(self.are_rates[0]) and self.frame[1] == 1

    def reframe(self) -> None:
        """Rewards with two values are failures and successes. Any others are standardised."""
        rewards = self.rewards[self.slots()]
        values = np.unique(rewards)
        if self.is_bounded and np.isin(values, (0, 1)).all():
            values = np.array([0.0, 1.0])
        self.are_rates[0] = len(values) == 2
        if len(values) > 2:
            self.frame[:] = rewards.mean(), rewards.std() or np.ptp(values)
        else:
            self.frame[:] = values[0], np.ptp(values) or 1
        self.one_succeeds[0] &= self.spans_range()

    @entry
    def add(self, features: Floats, action: int, reward: float, chances: Floats) -> float:
        """`chances` is how likely each action was to succeed. Returns the row's outcome."""
        slot = self.slot(self.span[END])
        for column in range(len(features)):
            self.features[slot, column] = features[column]
            self.codes[column, slot] = self.encode(column, features[column])
        self.actions[slot], self.rewards[slot] = action, reward
        self.span[END] += 1
        self.span[FIRST] = max(self.span[FIRST], self.span[END] - len(self.actions))
        if self.one_succeeds[0]:
            self.guess(slot, chances)
        return self.outcome(slot)

    def guess(self, slot: np.uintp, chances: Floats) -> None:
        """The draws are evenly spaced, so that their shares are as near the chances as can be."""
        total = squares = 0.0
        for action in range(len(chances)):
            odds = self.odds(slot, action, chances)
            total, squares = total + odds, squares + odds * odds
        self.confidences[slot] = squares / (total * total)
        action, reached = -1, 0.0
        start, turn = self.random.uniform(), self.random.below(GUESSES)
        for draw in range(GUESSES):
            while reached <= (start + draw) * total / GUESSES and action < len(chances) - 1:
                action += 1
                reached += self.odds(slot, action, chances)
            self.guesses[slot, (draw + turn) % GUESSES] = max(action, 0)

    def odds(self, slot: np.uintp, action: int, chances: Floats) -> float:
        is_possible = (action == self.actions[slot]) == (self.outcome(slot) > 0.5)
        return (chances[action] + LEAST_GUESSED_CHANCE) * is_possible

    def encode(self, column: int, value: float) -> float:
        """Nearly linear around the median, and bounded, so that outliers do no harm."""
        offset = value - self.centres[column]
        return CODE_LIMIT * offset / (abs(offset) + CODE_LIMIT * self.spreads[column] + 1e-300)

    def recode(self) -> None:
        """Measures each column's median anew, and the typical size of a departure from it."""
        slots = self.slots()
        sample = self.features[slots[:: 1 + len(slots) // 500]]
        self.centres[:] = np.median(sample, axis=0)
        self._recode(slots, np.zeros((2, len(self.centres))))

    @entry
    def _recode(self, slots: Integers, totals: Floats) -> None:
        roots, departures = totals[0], totals[1]
        for slot in slots:
            for column in range(len(roots)):
                offset = abs(self.features[slot, column] - self.centres[column])
                roots[column] += np.sqrt(offset)
                departures[column] += offset > 0
        for column in range(len(roots)):
            self.spreads[column] = (roots[column] / max(departures[column], 1.0)) ** 2
        for slot in slots:
            for column in range(len(roots)):
                self.codes[column, slot] = self.encode(column, self.features[slot, column])


class Query(NamedTuple):
    """What the models are asked: how these actions would fare, given these features."""

    features: Floats
    actions: Integers
    is_new: bool
    """False if the models last saw the same features, and have learned nothing since."""
    noise: float
    """The panel's mean squared error."""
