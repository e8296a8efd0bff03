"""Lets a cell differ from the rest by more than they differ among themselves."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, log_expit, logsumexp, softmax

from bandit_arena.core.aliases import Floats

_EXTRA_DEVIATIONS = np.array([0.0, 0.32, 0.85])[:, None]
_EXPECTED_STANDOUTS, _MOST_STANDOUTS = np.array([15.0, 2.5]), np.array([0.25, 0.04])
"""Per extra deviation but the first: how many cells should have it, and at most what share."""


class Standouts(NamedTuple):
    """Per kind of standout and cell: its chance, and the cell's log-odds if it is one."""

    chances: Floats
    means: Floats
    deviations: Floats
    log_evidence: float
    """For even odds of a single standout, against none."""

    @classmethod
    def among(
        cls, tries: Floats, clicks: Floats, expected: Floats, variances: Floats, start: Floats
    ) -> Self:
        """`expected` and `variances` are what all other cells suggest of each one's log-odds."""
        priors = variances + _EXTRA_DEVIATIONS**2
        odds = np.tile(start, (len(priors), 1))
        for _ in range(50):
            rates = expit(odds)
            precisions = tries * rates * (1 - rates) + 1 / priors
            step = (clicks - tries * rates - (odds - expected) / priors) / precisions
            odds += step.clip(-0.5, 0.5)
            if np.abs(step).max() < 1e-6:
                break
        fits = clicks * log_expit(odds) + (tries - clicks) * log_expit(-odds)
        fits -= ((odds - expected) ** 2 / priors + np.log(priors * precisions)) / 2
        shares = np.minimum(_EXPECTED_STANDOUTS / len(tries), _MOST_STANDOUTS)
        # A cell too thin to show that it stands out is not given the benefit of the doubt.
        telling = tries * rates[0] * (1 - rates[0]) * _EXTRA_DEVIATIONS[1:] ** 2 + 1e-300
        shares = shares[:, None] * telling / (1 + telling)
        chances = softmax(fits + np.log([1 - shares.sum(axis=0), *shares]), axis=0)
        of_one = logsumexp(fits[1:] - fits[0]) - np.log(fits[1:].size)
        evidence = np.logaddexp(0, of_one) - np.log(2)
        return cls(chances[1:], odds[1:], precisions[1:] ** -0.5, evidence)

    def placed(self, cells: np.ndarray, size: int) -> Self:
        """In a table of which these are some cells. One with no data is never a standout."""
        chances, means, deviations = tables = np.zeros((3, len(self.means), size))
        tables[..., cells] = self[:3]
        return type(self)(chances, means, deviations, self.log_evidence)

    def mixed_into(self, odds: Floats, cells: slice, rng: np.random.Generator) -> None:
        """Redraws the log-odds, shaped draws x cells, wherever a draw makes a cell a standout."""
        luck, bounds = rng.random(odds.shape), self.chances[:, cells].cumsum(axis=0)
        draws, chosen = np.nonzero(luck < bounds[-1])
        kinds = (luck[draws, chosen] > bounds[:-1, chosen]).sum(axis=0)
        odds[draws, chosen] = rng.normal(
            self.means[:, cells][kinds, chosen], self.deviations[:, cells][kinds, chosen]
        )
