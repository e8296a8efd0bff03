"""A search problem from places and records of which target each request ended at."""

from collections import Counter
from typing import Any

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats, Integers
from bandit_arena.core.problem import Problem
from bandit_arena.core.tables.reading import read_columns
from bandit_arena.core.tables.sources import Dialect
from bandit_arena.envs import Luck, World
from bandit_arena.envs.engine.truth import Block, Truth
from bandit_arena.envs.geography import MAX_PLACES, Places
from bandit_arena.envs.pewter_regions import SearchEnv, search_problem

from .adjusting import unadjusted
from .evidence import DataEnv, Evidence
from .outcomes import blank_note
from .records import Schema
from .search_model import SearchPosterior
from .wording import counted

SIMULATED_HORIZON = 3000
_MODES = ("replay", "simulate")


class RegionsFromData(DataEnv, SearchEnv):
    """Replays the records in order, or simulates from a posterior fitted to them.

    Options:
        records: A CSV file's path or a DataFrame, with a row per request.
        regions, targets: Tables of places with coordinates. They may be the same one.
        region, target: The records' two columns.
        name: The places' column that records refer to. By default the records' own, name or id.
        label: The places' column to show in results, if it is another one.
        latitude, longitude: The places' columns, if they are not named so or lat, lon, long, lng.
        mode: "replay", scored against each region's best fixed target, or "simulate".
        horizon: Steps in an episode. By default every record, or 3,000 when simulating.
        encoding, decimal: The files' text encoding and, where it is ambiguous, their decimal mark.
    """

    def __init__(
        self,
        records: Any = None,
        regions: Any = None,
        targets: Any = None,
        *,
        region: str = "region",
        target: str = "target",
        name: str | None = None,
        label: str | None = None,
        latitude: str | None = None,
        longitude: str | None = None,
        mode: str = "replay",
        horizon: int | None = None,
        encoding: str = Dialect().encoding,
        decimal: str | None = None,
        **shared: Any,
    ) -> None:
        if records is None or regions is None or targets is None:
            raise ValueError("records, regions and targets must each give a table")
        if mode not in _MODES:
            raise ValueError(checks.unknown("mode", str(mode), _MODES))
        dialect = Dialect(encoding, decimal)
        wanted: dict[str, Any] = {
            "latitude": latitude or ("latitude", "lat"),
            "longitude": longitude or ("longitude", "lon", "long", "lng"),
        } | ({"label": label} if label else {})
        origins, region_ids, notes = _places(
            regions, wanted | {"id": name or (region, "name", "id")}, dialect
        )
        ends, target_ids, more = _places(
            targets, wanted | {"id": name or (target, "name", "id")}, dialect
        )
        notes += [note for note in more if note not in notes]

        columns = read_columns(records, {"region": region, "target": target}, dialect)
        pending = columns["target"].is_blank()
        notes += blank_note(columns["target"], pending)
        asked = columns["region"].look_up(_positions(region_ids), "region")[~pending]
        present = columns["target"].only(~pending).look_up(_positions(target_ids), "target")
        found = _counts(asked, present, (len(region_ids), len(target_ids)))
        requests = found.sum(axis=1)
        if unseen := [n for n, count in zip(origins.names, requests, strict=True) if not count]:
            notes.append(
                f"No records for {counted(len(unseen), 'region')}: {checks.listing(unseen, 8)}."
            )

        if horizon is None:
            horizon = len(asked) if mode == "replay" else SIMULATED_HORIZON
        problem = search_problem(origins, ends, horizon)
        self._replay = None
        if mode == "replay":
            if problem.horizon > len(asked):
                raise ValueError(
                    f"the horizon is {problem.horizon:,}, and there are {len(asked):,} records to "
                    'replay. Lower it, or set mode to "simulate"'
                )
            self._replay = ReplayWorld(
                problem, asked[: problem.horizon], present[: problem.horizon]
            )
            shared["resample_world"] = False
        tries = np.repeat(requests[:, None], len(target_ids), axis=1)
        evidence = Evidence(
            tries,
            found,
            (requests + 0.5) / (requests + 0.5).sum(),  # A region without records can still ask.
            # One target's record is another's miss, so their gap varies as Poisson counts' does.
            unadjusted(tries, found)._replace(dispersions=np.ones(found.shape)),
            SearchPosterior(found, np.asarray(problem.action_distances)),
            notes,
            Schema({"context": [region]}, {"action": [target]}, [], []),
            np.ones(len(target_ids), dtype=bool),
            context_ids=region_ids,
            action_ids=target_ids,
        )
        super().__init__(problem, evidence, mode == "simulate", **shared)

    def draw_world(self, rng: np.random.Generator) -> World:
        return self._replay or super().draw_world(rng)


class ReplayWorld(World):
    """Real records have no true means, so regret is against each region's commonest target."""

    hindsight = True

    def __init__(self, problem: Problem, regions: Integers, present: Integers) -> None:
        self.problem, self._regions, self._present = problem, regions, present
        found = _counts(regions, present, (problem.context_count, problem.action_count))
        self._frequencies = Truth.of(found / np.maximum(found.sum(axis=1, keepdims=True), 1))
        self._commonest = found.argmax(axis=1)
        self.cells_per_step = problem.action_count

    def block(self, luck: Luck) -> Block:
        records, rows = luck.steps % len(self._regions), np.arange(len(luck.steps))
        regions, present = self._regions[records], self._present[records]
        outcomes = np.zeros((len(rows), self.problem.action_count))
        outcomes[rows, present] = 1
        truth = Truth.of(outcomes, payoffs=outcomes)
        best = (present == self._commonest[regions]).astype(np.float64)
        return Block(regions, rows, np.zeros(len(rows)), truth._replace(best=best))

    def sample(self, key: int, step: int, most: int) -> tuple[Block, Floats]:
        """A step has only its one record, so regions are drawn from all of them."""
        regions, shares = np.unique(self._regions, return_counts=True)
        if len(regions) > most:
            regions, shares = (
                np.random.default_rng(key).choice(self._regions, most),
                np.ones(most, int),
            )
        block = Block(regions, regions, np.zeros(len(regions)), self._frequencies)
        return block, shares / shares.sum()

    def truth_at(self, observation: Any, step: int) -> tuple[Truth, int]:
        return self._frequencies, self.problem.context_index(observation)


def _places(
    source: Any, wanted: dict[str, Any], dialect: Dialect
) -> tuple[Places, tuple[str, ...], list[str]]:
    """The places, what records call them, and notes. A repeated id keeps its last row."""
    columns = read_columns(source, wanted, dialect)
    points = np.column_stack(
        [columns[axis].numbers(small=True) for axis in ("latitude", "longitude")]
    )
    for axis, values, limit in zip(("latitude", "longitude"), points.T, (90, 180), strict=True):
        columns[axis].require(~np.isnan(values), f"the {axis} is missing")
        hint = ". Are latitude and longitude swapped?" if axis == "latitude" else ""
        columns[axis].require(
            np.abs(values) <= limit, f"{axis} {{}} is outside [-{limit}, {limit}]{hint}"
        )
    positions, ids, notes = columns["id"].names()
    checks.whole_number(
        f"the number of places in {columns['id'].source}", len(ids), high=MAX_PLACES
    )
    last_rows = list({position: row for row, position in enumerate(positions.tolist())}.items())
    rows = [row for _, row in sorted(last_rows)]
    if repeated := [
        ids[i] for i, count in sorted(Counter(positions.tolist()).items()) if count > 1
    ]:
        notes.append(
            f"{columns['id'].source} lists {counted(len(repeated), 'place')} more than once "
            f"({checks.listing(repeated)}). The last row of each is used."
        )
    names = ids
    if "label" in columns:
        chosen, labels, _ = columns["label"].names(allow_blank=True)
        names = [f"{labels[chosen[row]]} ({id_})" for id_, row in zip(ids, rows, strict=True)]
    return Places(tuple(names), points[rows]), tuple(ids), notes


def _positions(names: tuple[str, ...]) -> dict[str, int]:
    return {name: position for position, name in enumerate(names)}


def _counts(regions: Integers, targets: Integers, shape: tuple[int, int]) -> Floats:
    cells = np.bincount(regions * shape[1] + targets, minlength=shape[0] * shape[1])
    return cells.reshape(shape).astype(np.float64)
