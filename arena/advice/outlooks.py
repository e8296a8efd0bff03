"""What data or an agent says of one context's actions, in the one form that advice is made from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bandit_arena.core.aliases import Floats

from ..data.evidence import Evidence
from .verdicts import Samples


class Outlook(NamedTuple):
    """In the user's own terms, in which lower may be better."""

    draws: Floats
    """Plausible means, shaped draws x actions."""
    estimates: Floats
    shown: np.ndarray
    samples: Samples
    habits: Floats | None = None
    """The shares that an agent itself would give."""


def from_data(evidence: Evidence, draws: int, rng: np.random.Generator) -> Iterator[Outlook]:
    fair = evidence.adjusted
    for context, row in enumerate(zip(fair.tries, fair.means, fair.variances, strict=True)):
        plausible = evidence.posterior.draw_context(context, draws, rng)
        samples = Samples(*row, fair.freedom[context])
        yield Outlook(plausible, plausible.mean(axis=0), evidence.tries[context] > 0, samples)
