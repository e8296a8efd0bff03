"""The rival accounts of a problem that the agent weighs against each other."""

from functools import partial
from typing import NamedTuple


class Prior(NamedTuple):
    """How large each kind of effect is expected to be, as a standard deviation in log odds."""

    trust: float
    """Its weight before any data, relative to the other priors'."""
    level: float
    """An arm, or a factor's level, in every context."""
    level_in_context: float
    cell: float
    """One action in one context, unrelated to any other."""
    context: float = 0.3
    base: float = 1.5
    nearness: float = 0.0
    """The gain from being nearer to a target. Its prior mean is as large as its deviation."""
    reach: float = 0.0
    """One target's departure from that gain."""
    band: float = 0.0
    """A range of distances, so that nearer need not always be better."""
    area: float = 0.0
    """One action in neighbouring contexts."""
    exclusive: bool = True
    """Whether, where at most one action can succeed, it assumes that exactly one does."""
    drift: float = 0.0
    """How many times over the effects are expected to change within the horizon."""
    tide: float = 0.0
    """A passing rise or fall of all actions alike, such as a weekend's."""
    arm: float = 0.0
    """As `cell`, where actions have no factors, but kept among the shared effects."""


_ROUGH = Prior(0.3, level=0.3, level_in_context=0.3, cell=0.8, nearness=2.5, reach=0.2, band=1.2)
ARM_PRIORS = {
    "faint": Prior(0.5, level=0.15, level_in_context=0.08, cell=0.03, nearness=0.3, reach=0.15),
    "moderate": Prior(0.4, level=0.35, level_in_context=0.35, cell=0.05, nearness=0.6, reach=0.35),
    "strong": Prior(1.0, level=0.5, level_in_context=0.65, cell=0.1, nearness=1.2, reach=0.7),
    "regional": Prior(
        0.3, level=1.0, level_in_context=0.5, cell=0.4, nearness=0.5, reach=0.3, area=1.5
    ),
    "rough": _ROUGH,
    "unstructured": Prior(0.3, level=0.3, level_in_context=0.0, cell=1.5, exclusive=False),
    "drifting": _ROUGH._replace(trust=0.03, drift=3.0),
}

# A design's levels already leave its overall rate uncertain, so the base rate needs less room.
_design_prior = partial(Prior, base=0.8, context=0.1)
DESIGN_PRIORS = {
    "faint": _design_prior(0.15, level=0.15, level_in_context=0.08, cell=0.03),
    "moderate": _design_prior(1.0, level=0.38, level_in_context=0.3, cell=0.03),
    "strong": _design_prior(1.0, level=0.5, level_in_context=0.55, cell=0.05),
    "divided": _design_prior(1.0, level=0.4, level_in_context=1.15, cell=0.2),
    "rough": _design_prior(0.05, level=0.3, level_in_context=0.3, cell=0.6),
    "unstructured": _design_prior(0.03, level=0.3, level_in_context=0.0, cell=1.5),
    "drifting": _design_prior(0.03, level=0.3, level_in_context=0.5, cell=0.7, drift=3.0),
}

# A cell sums its feedback over all times, which a tide would confuse. So this one has no cells.
MOVING = Prior(0.05, level=0.2, level_in_context=0.15, cell=0.0, base=1.0, tide=0.2, arm=0.2)
