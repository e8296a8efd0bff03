"""Exact random draws for compiled code, from a state that is cheap to pass and easy to save."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bandit_arena.core.aliases import Floats, Integers

from .compiling import compiled
from .offer import Offer

_LAYERS = 256
_TAIL_START = 3.6541528853610088


def _ziggurat_edges() -> Floats:
    """Right edges of equal-area layers under exp(-x^2 / 2) (Marsaglia and Tsang, 2000)."""
    height = math.exp(-(_TAIL_START**2) / 2)
    area = _TAIL_START * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL_START / math.sqrt(2))
    edges = [area / height, _TAIL_START]
    while len(edges) < _LAYERS:
        height += area / edges[-1]
        edges.append(math.sqrt(-2 * math.log(height)))
    return np.array([*edges, 0.0])


_EDGES = _ziggurat_edges()
_HEIGHTS = np.exp(-(_EDGES**2) / 2)


@compiled
class Random(NamedTuple):
    """The SFC64 generator, which gives the same bits as NumPy's from the same state."""

    state: NDArray[np.uint64]

    @classmethod
    def seeded_from(cls, rng: np.random.Generator) -> Self:
        """A generator whose state is drawn from NumPy's."""
        return cls(rng.bit_generator.random_raw(4))

    def bits(self) -> np.uint64:
        """64 random bits."""
        a, b, c, counter = self.state[0], self.state[1], self.state[2], self.state[3]
        result = a + b + counter
        self.state[0] = b ^ (b >> np.uint64(11))
        self.state[1] = c + (c << np.uint64(3))
        self.state[2] = ((c << np.uint64(24)) | (c >> np.uint64(40))) + result
        self.state[3] = counter + np.uint64(1)
        return result

    def uniform(self) -> float:
        """From 0 up to, but never, 1."""
        return float(np.int64(self.bits() >> np.uint64(11))) * 2.0**-53

    def below(self, count: int) -> int:
        """A whole number from 0, each equally likely."""
        return int(self.uniform() * count)

    def normal(self) -> float:
        """A standard normal draw, by the ziggurat method."""
        while True:
            word = np.int64(self.bits())
            layer = word & (_LAYERS - 1)
            x = float(word >> 10) * 2.0**-53 * _EDGES[layer]
            if abs(x) < _EDGES[layer + 1]:
                return x
            while layer == 0:
                beyond = -math.log1p(-self.uniform()) / _TAIL_START
                if -2 * math.log1p(-self.uniform()) > beyond * beyond:
                    return math.copysign(_TAIL_START + beyond, x)
            bottom, top = _HEIGHTS[layer], _HEIGHTS[layer + 1]
            if bottom + self.uniform() * (top - bottom) < math.exp(-x * x / 2):
                return x

    def gamma(self, shape: float) -> float:
        """Marsaglia and Tsang's method, with a squeeze that tightens as the shape grows."""
        boost = 1.0
        if shape < 1:
            boost = max(self.uniform() ** (1 / shape), 1e-290)
            shape += 1
        d = shape - 1 / 3
        scale = 1 / math.sqrt(9 * d)
        while True:
            y = scale * self.normal()
            slack = self.uniform()
            # The log of the acceptance chance is at least -0.75 d y^4 / min(1, 1 + y).
            # The second test is negated so that an impossible shape gives NaN and no endless loop.
            if slack * min(1.0, 1 + y) > 0.75 * d * (y * y) * (y * y) or not (
                y <= -1
                or math.log(1 - slack) >= 3 * d * (math.log(1 + y) - y + y * y / 2 - y**3 / 3)
            ):
                return boost * d * (1 + y) ** 3

    def beta(self, alpha: float, beta: float) -> float:
        """A draw from the Beta distribution."""
        successes = self.gamma(alpha)
        return successes / (successes + self.gamma(beta))

    def highest(self, scores: Floats) -> int:
        """The position of the highest score, with ties broken at random."""
        top, best, ties = scores[0], 0, 0
        for position in range(1, len(scores)):
            best = position if scores[position] > top else best
            top = max(top, scores[position])
        for position in range(len(scores)):
            ties += scores[position] == top
        if ties > 1:
            skipped = self.below(ties)
            for position in range(best + 1, len(scores)):
                if skipped == 0:
                    break
                if scores[position] == top:
                    best, skipped = position, skipped - 1
        return best

    def highest_on(self, offer: Offer, scores: Floats) -> int:
        """The action on offer with the highest score. No other's score is read."""
        if not offer.is_partial():
            return self.highest(scores)
        return self.highest_among(offer, scores, 0, offer.action_count(0), False)

    def highest_among(
        self, offer: Offer, scores: Floats, first: int, end: int, are_levels: bool
    ) -> int:
        """The level, or else the action, with the highest score among these ranks of an offer."""
        top, ties = -math.inf, 0
        for rank in range(first, end):
            score = scores[offer.level(rank) if are_levels else offer.action(rank)]
            ties = 1 if score > top else ties + (score == top)
            top = max(top, score)
        skipped = self.below(ties) if ties > 1 else 0
        for rank in range(first, end):
            column = offer.level(rank) if are_levels else offer.action(rank)
            skipped -= scores[column] == top
            if skipped < 0:
                break
        return column

    def best_design(self, offer: Offer, scores: Floats, sizes: Integers) -> int:
        """The action made of each factor's highest-scoring level. Plain arms are one factor."""
        action, start = 0, 0
        for factor, size in enumerate(sizes):
            if offer.is_partial():
                first, end = offer.ranks(factor) if len(sizes) > 1 else (0, offer.action_count(0))
                level = self.highest_among(offer, scores, first, end, len(sizes) > 1) - start
            else:
                level = self.highest(scores[start : start + size])
            action, start = action * size + level, start + size
        return action

    def any_action(self, offer: Offer, in_all: int) -> int:
        """Uniform over those on offer."""
        return offer.action(self.below(offer.action_count(in_all)))

    def in_proportion(self, offer: Offer, weights: Floats, total: float) -> int:
        """An action on offer. `total` is the sum of those actions' weights."""
        remaining, last = self.uniform() * total, offer.action_count(len(weights)) - 1
        for rank in range(last):
            remaining -= weights[offer.action(rank)]
            if remaining < 0:
                return offer.action(rank)
        return offer.action(last)
