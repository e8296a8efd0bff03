"""The next split of one context's traffic."""

import numpy as np

from bandit_arena.core.aliases import Floats

FAIR_CHANCE, STARVING = 0.02, 0.1
"""An action with this chance of being best is starved by less than this part of that chance."""
UNTRIED_ONCE_SETTLED, LEADER_UNTIL_SETTLED = 0.1, 0.95


def chances_of_being_best(scores: Floats, among: np.ndarray) -> Floats:
    """From draws x actions. Ties are shared."""
    chances, are_best = np.zeros(len(among)), scores[:, among]
    are_best = are_best == are_best.max(axis=1, keepdims=True)
    chances[among] = (1 / are_best.sum(axis=1)) @ are_best / len(scores)
    return chances


def own_shares(habits: Floats | None, chances: Floats, allowed: np.ndarray) -> Floats | None:
    """An agent's habits among the allowed actions, unless they starve one that could be best."""
    if habits is None or not habits[allowed].any():
        return None
    shares = habits * allowed / habits[allowed].sum()
    return None if ((chances >= FAIR_CHANCE) & (shares < STARVING * chances)).any() else shares


def with_untried_capped(shares: Floats, shown: np.ndarray, leader: int) -> Floats:
    """What is taken from them goes to the leader."""
    untried = shares[~shown].sum()
    if untried <= UNTRIED_ONCE_SETTLED:
        return shares
    capped = np.where(shown, shares, shares * UNTRIED_ONCE_SETTLED / untried)
    capped[leader] += untried - UNTRIED_ONCE_SETTLED
    return capped


def with_leader_capped(shares: Floats, unbeaten: np.ndarray, leader: int) -> Floats:
    """A test whose rivals get no traffic would never end."""
    surplus = shares[leader] - LEADER_UNTIL_SETTLED
    if surplus <= 0:
        return shares
    claims = unbeaten * (shares + 1e-9)
    capped = shares + surplus * claims / claims.sum()
    capped[leader] = LEADER_UNTIL_SETTLED
    return capped


def with_floors(shares: Floats, floors: Floats) -> Floats:
    """Those above their floors keep their proportions, and pay for the rest."""
    is_raised = np.zeros(len(shares), dtype=bool)
    while free := shares[~is_raised].sum():
        scaled = shares * (1 - floors[is_raised].sum()) / free
        if not (is_short := ~is_raised & (scaled < floors)).any():
            return np.where(is_raised, floors, scaled)
        is_raised |= is_short
    return floors / floors.sum()
