"""A posterior over click rates that shrinks thin cells towards what their levels suggest.

A cell's log-odds are a sum of normal effects: overall, segment, level, segment by level, design,
and one of its own. The data decides how large each kind of effect is. The posterior is Laplace's
approximation, with the cells' own effects eliminated analytically. A few cells may be standouts.
"""

import copy
import math
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit, logit, softmax

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats

from .standouts import Standouts

MAX_EFFECTS = 3000
_MAX_DESIGN_EFFECTS, _MOST_DENSE_ENTRIES = 300, 20_000
_OVERALL_VARIANCE, _NO_VARIANCE = 9.0, 1e-12
_LOG_EVIDENCE_OF_DIFFERENCES = 1.0
_DEVIATIONS = np.geomspace(0.01, 4, 14)
# A half-Cauchy prior of scale 0.3 on each kind's standard deviation, as weights on that grid.
_LOG_PRIOR = np.log(_DEVIATIONS / (1 + (_DEVIATIONS / 0.3) ** 2))


class ClickPosterior:
    def __init__(self, tries: Floats, clicks: Floats, level_counts: tuple[int, ...]) -> None:
        self._shape = tries.shape
        self._design, self._kinds = _design_matrix(len(tries), level_counts)
        rate = (clicks.sum() + 0.5) / (tries.sum() + 1)
        self._centre = logit(rate)
        seen = np.flatnonzero(tries)
        fit = _Fit(self._design[seen], self._kinds, tries.flat[seen], clicks.flat[seen], rate)

        self._effects, self._root = fit.effects, fit.root
        # Given the shared effects, a cell blends their sum with its own data.
        self._trust, self._own = np.zeros(tries.size), np.zeros(tries.size)
        self._trust[seen] = 1 - 1 / (1 + fit.weights * fit.variances[-1])
        self._own[seen] = fit.responses
        self._deviations = np.sqrt(fit.variances[-1] * (1 - self._trust))

        standouts = Standouts.among(tries.flat[seen], clicks.flat[seen], *fit.left_out())
        self._standouts = standouts.placed(seen, tries.size)
        first_kind_of_design = 1 + (len(tries) > 1)
        evidence = fit.log_evidence_for(first_kind_of_design) + standouts.log_evidence
        self.shows_differences = bool(evidence > _LOG_EVIDENCE_OF_DIFFERENCES)

    def draw_table(self, rng: np.random.Generator) -> Floats:
        return self._draw(slice(None), 1, rng).reshape(self._shape)

    def draw_context(self, context: int, draws: int, rng: np.random.Generator) -> Floats:
        designs = self._shape[1]
        return self._draw(slice(context * designs, (context + 1) * designs), draws, rng)

    def _draw(self, cells: slice, draws: int, rng: np.random.Generator) -> Floats:
        design = self._design[cells]
        if design.shape[0] < min(draws, design.shape[1]):  # Few cells need fewer random numbers.
            roots = linalg.solve_triangular(self._root, design.T.toarray(), trans="T")
            noise = rng.normal(size=(draws, design.shape[0])) @ np.linalg.qr(roots, mode="r")
        else:
            normals = rng.normal(size=(design.shape[1], draws))
            noise = (design @ linalg.solve_triangular(self._root, normals)).T
        shared = design @ self._effects + noise
        blended = shared + self._trust[cells] * (self._own[cells] - shared)
        odds = self._centre + blended + self._deviations[cells] * rng.normal(size=shared.shape)
        self._standouts.mixed_into(odds, cells, rng)
        return expit(odds)


class _Fit:
    """Alternates between the mode of the log-odds and the size of each kind of effect."""

    def __init__(
        self,
        design: sparse.csr_array,
        kinds: np.ndarray,
        tries: Floats,
        clicks: Floats,
        rate: float,
    ) -> None:
        self._kinds, self._tries, self._clicks = kinds, tries, clicks
        self._columns = design.indices.reshape(len(tries), -1)
        is_small = math.prod(design.shape) <= _MOST_DENSE_ENTRIES
        self._design: Any = design.toarray() if is_small else design
        self._centre = logit(rate)
        self._odds = logit((clicks + 1) / (tries + 1 + 1 / rate * (1 - rate) + rate)) - self._centre
        self.variances = np.array([_OVERALL_VARIANCE, *[0.25] * (kinds.max() + 1)])
        for _ in range(4):
            self._find_mode()
            for kind in range(1, len(self.variances)):
                self._weigh_variance(kind)
        self._find_mode()

    def left_out(self) -> tuple[Floats, Floats, Floats]:
        """Each cell's log-odds: their mean and variance given only the others, and their mode."""
        covariance = linalg.cho_solve((self.root, False), np.eye(len(self.root)))
        columns = self._columns
        variances = sum(covariance[one[:, None], columns].sum(axis=1) for one in columns.T)
        from_others = (1 - variances * self._precisions).clip(min=1e-9)
        means = self._design @ self.effects - variances * self._precisions * self.responses
        variances = variances / from_others + self.variances[-1]
        return self._centre + means / from_others, variances, self._centre + self._odds

    def log_evidence_for(self, first_kind: int) -> float:
        """Against a model without the kinds of effect from this one on."""
        without = copy.copy(self)
        without.variances = self.variances.copy()
        without.variances[first_kind:] = _NO_VARIANCE
        without._summarise()
        return self._solve() - without._solve()

    def _find_mode(self) -> None:
        for _ in range(50):
            rates = expit(self._centre + self._odds)
            self.weights = self._tries * rates * (1 - rates)
            self.responses = self._odds + (self._clicks - self._tries * rates) / self.weights
            self._summarise()
            self._solve()
            shared = self._design @ self.effects
            own = self.variances[-1] * self._precisions * (self.responses - shared)
            change = np.clip(shared + own - self._odds, -1, 1)
            self._odds += change
            if np.abs(change).max() < 1e-3:
                return

    def _weigh_variance(self, kind: int) -> None:
        """Sets a variance to its posterior mean on the grid, which unlike its mode is never 0."""
        is_cells_own = kind == len(self.variances) - 1
        evidence = []
        for deviation in _DEVIATIONS:
            self.variances[kind] = deviation**2
            if is_cells_own:
                self._summarise()
            evidence.append(self._solve())
        self.variances[kind] = (softmax(evidence + _LOG_PRIOR) @ _DEVIATIONS) ** 2

    def _summarise(self) -> None:
        self._precisions = self.weights / (1 + self.weights * self.variances[-1])
        weighted = self._design.T * self._precisions
        self._gram = weighted @ self._design
        self._moment = self._design.T @ (self._precisions * self.responses)

    def _solve(self) -> float:
        """Updates the shared effects, and returns the log evidence up to a constant."""
        priors = self.variances[self._kinds]
        self.root = linalg.cholesky(self._gram + np.diag(1 / priors), check_finite=False)
        self.effects = linalg.cho_solve((self.root, False), self._moment, check_finite=False)
        misfit = (self._precisions * self.responses**2).sum() - self.effects @ self._moment
        volume = np.log(self._precisions).sum() - np.log(priors).sum()
        return (volume - misfit) / 2 - np.log(self.root.diagonal()).sum()


def _design_matrix(segments: int, counts: tuple[int, ...]) -> tuple[sparse.csr_array, np.ndarray]:
    """Cells x shared effects, and each effect's kind. Kinds equal to a cell's own are omitted."""
    designs, levels = int(np.prod(counts)), sum(counts)
    segment, design = np.divmod(np.arange(segments * designs, dtype=np.int32), designs)
    starts = np.cumsum([0, *counts[:-1]])
    chosen = [
        start + level for start, level in zip(starts, np.unravel_index(design, counts), strict=True)
    ]
    kinds = [(1, [segment * 0])]
    if segments > 1:
        kinds.append((segments, [segment]))
    if segments > 1 or len(counts) > 1:
        kinds.append((levels, chosen))
    if segments > 1 and len(counts) > 1:
        kinds.append((segments * levels, [segment * levels + level for level in chosen]))
        if designs <= _MAX_DESIGN_EFFECTS:
            kinds.append((designs, [design]))
    sizes = [size for size, _ in kinds]
    what = f"the model's size for {segments:,} segments and {levels:,} levels"
    checks.whole_number(what, sum(sizes), high=MAX_EFFECTS)
    offsets = np.cumsum([0, *sizes])
    columns = np.column_stack(
        [o + c for o, (_, group) in zip(offsets, kinds, strict=False) for c in group]
    )
    rows = np.arange(0, columns.size + 1, columns.shape[1])
    matrix = sparse.csr_array(
        (np.ones(columns.size), columns.ravel(), rows), (len(columns), sum(sizes))
    )
    return matrix, np.repeat(np.arange(len(sizes)), sizes)
