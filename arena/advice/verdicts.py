"""Whether a leader has won, or is practically level with a rival.

These rest on each action's own results, and not on what a model lets it borrow from others.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from bandit_arena.core.aliases import Floats

ERROR_RATE, LOOKS = 0.05, 30
"""The chance of ever naming a wrong winner, in all contexts together, over this many looks."""


class Samples(NamedTuple):
    """Per action."""

    tries: Floats
    means: Floats
    variances: Floats
    """Of one outcome."""
    freedom: Floats
    """The degrees of freedom behind the variances. With none, they are only assumed."""


class Gaps(NamedTuple):
    """How far the leader is ahead of each rival, and how sure that is."""

    leads: Floats
    errors: Floats
    freedom: float
    size: float
    """The leader's mean, without its sign."""
    steps: Floats
    """About how far one more outcome could move each gap."""

    @classmethod
    def of(cls, samples: Samples, leader: int, rivals: np.ndarray, sign: float) -> Gaps:
        """Each error is the larger of two that hold if the pair is equal.

        Pooling the two variances misjudges a thin sample that was lucky, and keeping them apart
        misjudges one that has had no success.
        """
        pairs = np.stack(np.broadcast_arrays(leader, np.flatnonzero(rivals)))
        tries, means, variances, freedom = (each[pairs] for each in samples)
        tries = tries.clip(min=1e-9)
        spreads = variances + (means - np.average(means, axis=0, weights=tries)) ** 2
        pooled = np.average(spreads, axis=0, weights=tries) * (1 / tries).sum(axis=0)
        errors = np.sqrt(np.maximum(pooled, (spreads / tries).sum(axis=0)))
        size = abs(samples.means[leader])
        steps = size * (1 / tries).sum(axis=0)
        return cls(sign * (means[0] - means[1]), errors, freedom.min(), size, steps)

    def are_proven(self, contexts: int) -> np.ndarray:
        """A wrong winner has beaten the true best, so each look, context and action is one risk."""
        risk = ERROR_RATE / (LOOKS * contexts * (len(self.leads) + 1))
        return self.leads > self._margins(risk)

    def are_level(self, tolerance: float) -> bool:
        """No rival may be much better, and one must be neither much better nor much worse."""
        margins, slack = self._margins(ERROR_RATE / 2) + self.steps, tolerance * self.size
        return bool((margins - self.leads < slack).all() and (margins + self.leads < slack).any())

    def _margins(self, risk: float) -> Floats:
        if not self.freedom:
            return np.full(len(self.leads), np.inf)
        return -stdtrit(self.freedom, risk) * self.errors
