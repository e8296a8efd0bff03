"""A posterior over mean amounts, such as revenue per impression."""

import numpy as np
from scipy.special import ndtri, stdtrit

from bandit_arena.core.aliases import Floats

from .adjusting import Adjusted
from .click_model import ClickPosterior
from .sums import ratio

_HIGHEST_RATE = 1e-3


class AmountPosterior:
    """The click model, on rare events that have the amounts' relative means and standard errors.

    At such rates odds are means, so effects multiply an amount as they do a click rate.
    """

    def __init__(self, data: Adjusted, level_counts: tuple[int, ...]) -> None:
        heights = (data.means - data.origin) * (data.tries > 0)
        self._origin, self._unit = data.origin, (heights.max() or 1) / _HIGHEST_RATE
        # A variance from few rows may be far too small, so intervals are as wide as Student's.
        doubt = stdtrit(np.where(data.freedom > 0, data.freedom, np.inf), 0.975) / ndtri(0.975)
        tries = ratio(data.tries * self._unit, data.dispersions * doubt**2)
        self._events = ClickPosterior(tries, tries * heights / self._unit, level_counts)
        self.shows_differences = self._events.shows_differences

    def draw_table(self, rng: np.random.Generator) -> Floats:
        return self._origin + self._unit * self._events.draw_table(rng)

    def draw_context(self, context: int, draws: int, rng: np.random.Generator) -> Floats:
        return self._origin + self._unit * self._events.draw_context(context, draws, rng)
