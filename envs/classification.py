"""ClassificationBandit: any labelled table as a contextual bandit."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from scipy.sparse import csr_array

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats
from bandit_arena.core.problem import Problem
from bandit_arena.core.tables.sources import Dialect

from .engine.base import BanditEnv
from .engine.luck import NOISE, Luck
from .engine.truth import Block, Truth
from .engine.world import World
from .labelled import Labelled, read_labelled

MAX_CLASSES = 1000
REDRAWN_HORIZON, LONGEST_DEFAULT_PASS = 2000, 10_000
GENERATED_ROWS, MAX_GENERATED_ROWS = 600, 1_000_000


class ClassificationBanditEnv(BanditEnv):
    """A table's rows arrive in a random order, each at most once in an episode.

    The agent sees a row's features, and only its own action's pay-off. By default the actions
    are the classes, and naming the right one pays 1.

    Options:
        data: An array, a DataFrame or a CSV file's path. If absent, a small generated table.
        label: The column of classes by name or position, or a list with one class per row.
        payoffs: `{class: {action: pay-off}}`, or a table of classes x actions. A list in place
            of a pay-off holds equally likely outcomes.
        categorical: Numeric columns to take as categories. Columns of words always are.
        header: Whether a file has one. By default it has, unless its first label recurs.
        replace: Draws each step's row from the whole table, so that rows recur.
        horizon: Steps in an episode: by default one pass, up to 10,000, or 2,000 with `replace`.
        encoding, decimal: A file's text encoding and, where it is ambiguous, its decimal mark.
    """

    _always_float32 = False

    def __init__(
        self,
        data: Any = None,
        label: Any = None,
        *,
        payoffs: Any = None,
        categorical: Any = (),
        header: bool | None = None,
        replace: bool = False,
        horizon: int | None = None,
        encoding: str = Dialect().encoding,
        decimal: str | None = None,
        **shared: Any,
    ) -> None:
        if horizon is not None:
            horizon = checks.whole_number("horizon", horizon, high=checks.MAX_HORIZON)
        self._payoffs, self._horizon = payoffs, horizon
        self._replace = checks.flag("replace", replace)
        self._given: World | None = None
        if data is not None:
            table = read_labelled(data, label, header, categorical, Dialect(encoding, decimal))
            if self._always_float32:
                table = table._replace(features=table.features.astype(np.float32, copy=False))
            self._given = ClassificationWorld(table, payoffs, horizon, self._replace)
        elif any(each is not None for each in (label, header, decimal)) or np.size(categorical):
            raise ValueError("label, categorical, header and decimal describe data: give that too")
        super().__init__(**shared)

    def draw_world(self, rng: np.random.Generator) -> World:
        if self._given is not None:
            return self._given
        # Each of three classes holds the points that are nearest to its centre.
        points = rng.random((GENERATED_ROWS, 4), dtype=np.float32)
        centres = rng.uniform(0.3, 0.7, (3, 4))
        more = min(self._horizon or 0, MAX_GENERATED_ROWS) - GENERATED_ROWS
        if more > 0 and not self._replace:
            points = np.vstack([points, rng.random((more, 4), dtype=np.float32)])
        classes = np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1)
        table = Labelled(points, classes, ["class 0", "class 1", "class 2"])
        return ClassificationWorld(table, self._payoffs, self._horizon, self._replace)


class RedrawnClassificationEnv(ClassificationBanditEnv):
    """Each step's row is drawn from the whole table, as in version 1 with `replace=True`."""

    _always_float32 = True

    def __init__(
        self, data: Any = None, label: Any = None, *, replace: bool = True, **options: Any
    ) -> None:
        super().__init__(data, label, replace=replace, **options)


class ClassificationWorld(World):
    """Rows with the same features share their true means, since no agent could tell them apart."""

    def __init__(self, table: Labelled, payoffs: Any, horizon: int | None, replace: bool) -> None:
        self._replace = replace
        if not replace:
            self.longest_episode = len(table.classes)
            horizon = horizon or min(len(table.classes), LONGEST_DEFAULT_PASS)
            self.require_episode(horizon)
        self._features, self._classes = table.features + np.float32(0), table.classes
        actions, self._outcomes, self._outcome_counts = _read_payoffs(payoffs, table.class_names)
        self._groups: dict[bytes, int] = {}
        groups = [
            self._groups.setdefault(row.tobytes(), len(self._groups)) for row in self._features
        ]
        self._group_of_row = np.array(groups)
        # Sparse, since a table of groups x classes could fill any memory.
        tallies = (np.ones(len(groups)), (self._group_of_row, self._classes))
        self._class_counts = csr_array(tallies, (len(self._groups), len(table.class_names)))
        self._class_means = np.nanmean(self._outcomes, axis=2)
        self._group_sizes = np.bincount(self._group_of_row)

        low, high = self._features.min(axis=0), self._features.max(axis=0)
        space = Box(np.minimum(low, 0), np.maximum(high, 1), dtype=low.dtype.type)
        reward_range = (np.nanmin(self._outcomes), np.nanmax(self._outcomes))
        self.problem = Problem(
            space,
            Discrete(len(actions)),
            horizon or REDRAWN_HORIZON,
            reward_range,
            action_names=actions,
            exclusive=payoffs is None,
        )
        self.cells_per_step = len(low) + len(actions)

    def block(self, luck: Luck) -> Block:
        rows = (luck.choice if self._replace else luck.dealt)(len(self._classes))
        classes = self._classes[rows]
        picks = (luck.uniform(NOISE)[:, None] * self._outcome_counts[classes]).astype(np.int64)
        payoffs = self._outcomes[classes[:, None], np.arange(picks.shape[1]), picks]
        groups = self._group_of_row[rows]
        means = self._class_counts[groups] @ self._class_means / self._group_sizes[groups, None]
        truth = Truth.of(means, payoffs=payoffs)
        return Block(self._features[rows], np.arange(len(rows)), np.zeros(len(rows)), truth)

    def truth_at(self, observation: Any, step: int) -> tuple[Truth, int]:
        row = np.asarray(observation, self._features.dtype) + np.float32(0)
        group = self._groups.get(row.tobytes())
        if group is None:
            raise ValueError(f"observation {observation!r} is not a row of the table")
        # Read directly, since SciPy's indexing is slow for a single row.
        counts = self._class_counts
        own = slice(*counts.indptr[group : group + 2])
        totals = (counts.data[own, None] * self._class_means[counts.indices[own]]).sum(axis=0)
        return Truth.of(totals[None] / self._group_sizes[group]), 0


def _read_payoffs(payoffs: Any, classes: list[str]) -> tuple[tuple[str, ...], Floats, Any]:
    """Action names, outcomes shaped classes x actions x outcomes, and how many each pair has."""
    checks.whole_number("the number of classes", len(classes), high=MAX_CLASSES)
    if payoffs is None:
        return tuple(classes), np.eye(len(classes))[..., None], np.ones((len(classes),) * 2)
    by_class = checks.in_order("payoffs", payoffs, classes)
    first = by_class[0]
    implied = first if isinstance(first, Mapping) else checks.implied("each row of payoffs", first)
    actions = checks.names("payoffs", implied, "action")
    cells = [
        checks.array(f"payoffs[{name!r}]", cell if checks.is_list(cell) else [cell]).ravel()
        for name, row in zip(classes, by_class, strict=True)
        for cell in checks.in_order(f"payoffs[{name!r}]", row, actions)
    ]
    counts = np.array([len(cell) for cell in cells])
    outcomes = np.full((len(cells), counts.max()), np.nan)
    outcomes[np.arange(counts.max()) < counts[:, None]] = np.concatenate(cells)
    shape = (len(classes), len(actions))
    return actions, outcomes.reshape(*shape, -1), counts.reshape(shape)
