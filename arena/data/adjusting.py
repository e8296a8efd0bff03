"""Takes time and placement out of the data, and says how many plain tries what is left is worth.

A stratum is one context at one time and place. Within a context, a mean is its action's rate times
its stratum's level, fitted as a Poisson regression, so actions are compared only within strata. The
result is put as tries and means, by quasi-variances (Firth and de Menezes, 2004) that are exact for
comparisons with the leading action.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats

from .ledger import is_late
from .sums import Sums, codes_of, ratio, sum_by

MAX_COMPARISONS = 20_000_000
ASSUMED_SPREAD = 200
"""An amount's variance over its squared mean, where the rows cannot tell: one try in 200 pays."""
_LINK = 0.3
"""Successes in an imagined stratum at the raw rates, which ties actions that never met."""
_POOLED_EVENTS, _CLEARANCE = 10, 10
_LEAST_EXPECTED, _LEAST_FREEDOM, _BEYOND_CHANCE = 5, 6, 0.001


class Adjusted(NamedTuple):
    """Contexts x actions."""

    tries: Floats
    means: Floats
    dispersions: Floats
    """One outcome's variance, over its mean's height above `origin`."""
    freedom: Floats
    """The degrees of freedom behind the dispersions."""
    origin: float = 0.0

    @property
    def variances(self) -> Floats:
        return self.dispersions * (self.means - self.origin)


def unadjusted(tries: Floats, successes: Floats) -> Adjusted:
    rates = ratio(successes, tries)
    return Adjusted(tries.copy(), rates, 1 - rates, np.full(tries.shape, np.inf))


def adjusted(sums: Sums, shape: tuple[int, int], are_rates: bool, favour: Floats) -> Adjusted:
    """`favour` is per action: 1 if more is better, -1 if less is, and 0 if it cannot lead."""
    result = unadjusted(*sums.by_cell(shape[0] * shape[1]).reshape(2, *shape))
    if not result.tries.any() or (are_rates and not codes_of(*sums[:3]).any()):
        return result
    sums = _with_late_spread_out(sums, are_rates)
    sums, origin = sums.only(np.argsort(sums.cells, kind="stable")), 0.0
    if sums.losses.any():  # Far above the origin, multiplying by a level is adding one.
        errors = np.sqrt(_variance(sums) / sums.tries)
        origin = min((sums.means - _CLEARANCE * errors - abs(sums.means) / 10).min(), 0)
        sums = sums._replace(totals=sums.totals - origin * sums.tries)

    ends = np.searchsorted(sums.cells, np.arange(shape[0] + 1) * shape[1])
    for context in np.flatnonzero(np.diff(ends)):
        part = sums.only(np.arange(ends[context], ends[context + 1]))
        if part.totals.any():
            shown = np.unique(part.cells) % shape[1]
            columns = _Context(part, are_rates).adjusted(favour[shown])
            for table, column in zip(result[:4], columns, strict=True):
                table[context, shown] = column
            result.means[context, shown] += origin
        elif not are_rates:
            result.dispersions[context] = _variance(sums) / (sums.means.mean() or 1) or 1
    return result._replace(origin=origin)


def quasi_variances(apart: Floats, from_leader: Floats, leader: int) -> Floats:
    """Variances whose sums are those of the differences `from_leader`, in proportion to `apart`."""
    rivals = np.arange(len(apart)) != leader
    inflation = (from_leader / (apart + apart[leader]))[rivals].min() if rivals.any() else 1
    return np.where(rivals, from_leader - inflation * apart[leader], inflation * apart[leader])


class _Context:
    def __init__(self, sums: Sums, are_rates: bool) -> None:
        self.sums, self.are_rates = sums, are_rates
        self.actions, self.strata = codes_of(sums.cells), codes_of(*sums[:3])
        shape = (int(self.actions.max()) + 1, int(self.strata.max()) + 1)
        what = "comparing a segment's designs within each time and place"
        checks.table_size(what, *shape, limit=MAX_COMPARISONS)
        self.tries, self.totals = np.zeros((2, shape[0], shape[1] + 1))
        self.tries[self.actions, self.strata] = sums.tries
        self.totals[self.actions, self.strata] = sums.totals
        self.counts, self.mean = self.tries.sum(axis=1), sums.totals.sum() / sums.tries.sum()
        # About what one success brings.
        self.event = 1.0 if are_rates else min(_variance(sums) / self.mean, sums.totals.sum() / 1e4)
        self.event = max(self.event, 1e-6 * self.mean)
        self.rates = self.totals.sum(axis=1) / self.counts
        self.tries[:, -1] = _LINK * self.event / self.rates.sum()
        self.totals[:, -1] = self.tries[:, -1] * self.rates
        self.levels = self._fit()

    def adjusted(self, favour: Floats) -> tuple[Any, ...]:
        """The first four fields of `Adjusted`, at the average level over this context's tries."""
        usual = np.average(self.levels[:-1], weights=self.tries[:, :-1].sum(axis=0))
        means, worth = self.rates * usual, self._worth(usual, favour)
        fitted = self.rates[self.actions] * self.levels[self.strata]
        expected = fitted * self.sums.tries
        of_stratum, of_action = (
            ratio(expected, sum_by(groups, expected)[groups])
            for groups in (self.strata, self.actions)
        )
        freedom = (1 - of_stratum) * (1 - of_action)
        misfit = self.sums.tries * (self.sums.means - fitted) ** 2
        if self.are_rates:
            means = means.clip(max=1)
            return (
                worth / _overdispersion(misfit, fitted, expected, freedom),
                means,
                1 - means,
                np.inf,
            )
        return worth, means, *self._dispersions(misfit, fitted, freedom + self.sums.rows - 1)

    def _fit(self) -> Floats:
        """Newton's method on the rates, with each stratum's level at its best given them."""
        live = self.rates > 0
        for _ in range(100):
            levels = ratio(self.totals.sum(axis=0), self.rates @ self.tries)
            expected = (self.rates[:, None] * self.tries * levels)[live]
            slopes = self.totals[live].sum(axis=1) - expected.sum(axis=1)
            own, shared = _covariance(expected)
            step = own * slopes + shared @ (slopes @ shared)
            if np.ptp(step) < 1e-6:
                break
            self.rates[live] *= np.exp(step / max(1, np.ptp(step)))
        return levels

    def _worth(self, usual: float, favour: Floats) -> Floats:
        """The tries that would tell each action from the leader as well under a steady split."""
        levels = self.levels / usual
        # Half a success keeps some weight on an action that has had none.
        exposure = self.tries @ levels + self.event / 2 / self.mean
        rates = (self.totals.sum(axis=1) + self.event / 2) / exposure
        own, shared = _covariance(rates[:, None] * self.tries * levels)
        assured = favour * rates - rates * np.sqrt(own * self.event)
        leader = int(np.where(favour != 0, assured, -np.inf).argmax())
        from_leader = own + own[leader] + ((shared - shared[leader]) ** 2).sum(axis=1)
        variances = quasi_variances(1 / (rates * self.counts), from_leader, leader)
        return np.minimum(1 / (rates * variances), self.counts)

    def _dispersions(self, misfit: Floats, fitted: Floats, freedom: Floats) -> tuple[Floats, float]:
        """From the rows' scatter. An action with few rows or few sales borrows from the others."""
        freedom = freedom * (fitted > 0)
        if freedom.sum() < 0.4:
            return np.full(len(self.rates), ASSUMED_SPREAD * self.mean), 0.0
        scatter, heights, rows, totals = (
            sum_by(self.actions, each)
            for each in (self.sums.scatter + misfit, fitted * freedom, freedom, self.sums.totals)
        )
        pooled = max(scatter.sum() / heights.sum(), 1e-12 * self.mean)
        weights = np.minimum(rows, totals / pooled)
        own = weights * ratio(scatter, heights) + _POOLED_EVENTS * pooled
        return own / (weights + _POOLED_EVENTS), max(rows.sum(), 1)


def _covariance(weights: Floats) -> tuple[Floats, Floats]:
    """Of log rates, for comparing them: a diagonal, and a root of what uneven splits add."""
    weights = weights[:, weights.any(axis=0)]
    by_action, by_stratum = weights.sum(axis=1), weights.sum(axis=0)
    scaled = weights / np.sqrt(by_action)[:, None] / np.sqrt(by_stratum)
    axes, sizes, _ = np.linalg.svd(scaled, full_matrices=False)
    # The first axis moves all rates alike, which the levels absorb.
    gains = sizes[1:] / np.sqrt((1 - sizes[1:] ** 2).clip(min=1e-14))
    return 1 / by_action, axes[:, 1:] * gains / np.sqrt(by_action)[:, None]


def _overdispersion(misfit: Floats, fitted: Floats, expected: Floats, freedom: Floats) -> float:
    """How much more the gaps vary between strata than chance allows, if they plainly do."""
    are_large = (expected >= _LEAST_EXPECTED) & (fitted < 0.95)
    scatter = ratio(misfit, fitted * (1 - fitted))[are_large].sum()
    degrees = freedom[are_large].sum()
    is_plain = degrees >= _LEAST_FREEDOM and chdtrc(degrees, scatter) < _BEYOND_CHANCE
    return scatter / degrees if is_plain else 1.0


def _with_late_spread_out(sums: Sums, are_rates: bool) -> Sums:
    """When a late click's impression was is unknown, so it goes to all of its cell's alike."""
    late = is_late(sums.tries, sums.totals, are_rates)
    owed = ratio(sum_by(sums.cells, sums.totals * late), sum_by(sums.cells, sums.tries))
    totals = sums.totals * ~late + owed[sums.cells] * sums.tries
    return sums._replace(totals=totals).only(sums.tries > 0)


def _variance(sums: Sums) -> float:
    distances = sums.means - sums.totals.sum() / sums.tries.sum()
    return (sums.scatter + sums.tries * distances**2).sum() / sums.rows.sum()
