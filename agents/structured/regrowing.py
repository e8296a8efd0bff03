"""Rebuilds the belief on a larger problem, whose effects may be laid out quite differently.

Each cell's summary is all that its feedback says, so the new models learn those. Where a new target
or place changes what the effects mean, an offset then returns each old cell to its estimate.
"""

import numpy as np

from bandit_arena.core.aliases import Floats, Integers

from ..engine.compiling import entry
from ..engine.growth import Growth
from .cells import MAX_SLOTS
from .mixture import Mixture, expected_rates, pull

_SECOND_CHANCE = 1e-8
"""The least trust. A model that failed for want of the new names may now be the right one."""
_PORTIONS = np.diff([0, *np.geomspace(1 / 256, 1, 9)])
"""The softmax is linearised where it stands, so it gets each summary in growing portions."""


def regrow(new: Mixture, old: Mixture, growth: Growth) -> None:
    cells = growth.new.context_count * growth.new.action_count
    if cells > MAX_SLOTS:
        raise ValueError(f"it can grow to {MAX_SLOTS:,} contexts x actions, and not {cells:,}")
    actions, now = growth.actions(), old.clock[0]
    slots = new.cells.slot(growth.contexts[:, None], actions).ravel()
    models = min(len(new.trust), len(old.trust))  # Only one of them may have room for a tide.
    new.trust[:], new.trust[:models] = _SECOND_CHANCE, old.trust[:models].clip(min=_SECOND_CHANCE)
    new.trust[:] /= new.trust.sum()
    new.clock[:], new.cells.last_seen[:] = now, now
    new.cells.outcomes[slots] = old.cells.outcomes
    seen = np.flatnonzero(old.cells.outcomes.any(axis=1))
    for model in range(len(new.trust)):
        like = model if model < models else 0
        summaries = np.array([old.cells.summary(like, slot, now) for slot in seen.tolist()])
        for portion in _PORTIONS if new.shared.exclusive[model] else [1.0]:
            _absorb(
                new, model, growth.new.action_count, slots[seen], portion * summaries.reshape(-1, 2)
            )
    for before, after in enumerate(growth.contexts):
        _return_to(expected_rates(*old.log_odds(before))[0][:models], new, after, actions)


@entry
def _absorb(
    belief: Mixture, model: int, action_count: int, slots: Integers, summaries: Floats
) -> None:
    shared, cells = belief.shared, belief.cells
    for i, slot in enumerate(slots):
        context, action = divmod(slot, action_count)
        count = shared.effects.gather(context, action)
        aimed, now = shared.aim(model, context, action, count), belief.clock[0]
        mean, variance, reliance = cells.blend(model, slot, now, aimed[0], aimed[1] + aimed[2])
        slope, curvature = pull(mean, variance, reliance, summaries[i, 0], summaries[i, 1])
        shared.shift(model, context, action, aimed, slope, curvature)
        cells.precisions[slot, model] += summaries[i, 0]
        cells.totals[slot, model] += summaries[i, 1]


def _return_to(wanted: Floats, belief: Mixture, context: int, actions: Integers) -> None:
    """`wanted` holds the first models' rates."""
    means, deviations = (each[: len(wanted), actions] for each in belief.log_odds(context))
    shifts, slots = np.zeros(wanted.shape), belief.cells.slot(context, actions)
    for _ in range(30):
        rates, squares = expected_rates(means + shifts, deviations)
        shifts += ((wanted - rates) / (rates - squares).clip(min=1e-12)).clip(-1, 1)
    for model, shift in enumerate(shifts):
        _, reliances = belief.cells.blend_all(model, slots, belief.clock[0], means[model])
        belief.cells.offsets[slots, model] = shift / reliances
