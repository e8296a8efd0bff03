"""An ad problem from past impressions."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Integers
from bandit_arena.core.problem import Problem
from bandit_arena.core.tables.column import Column
from bandit_arena.core.tables.sources import Dialect
from bandit_arena.envs.ad_design import AdEnv, design_problem

from .adjusting import ASSUMED_SPREAD, Adjusted, adjusted
from .amount_model import AmountPosterior
from .click_model import ClickPosterior
from .evidence import DataEnv, Evidence, Measure, Posterior
from .goals import Goals
from .ledger import Ledger
from .records import CLICK_COLUMNS, IMPRESSION_COLUMNS, Records, Schema, read_all, several
from .segments import segments_of
from .wording import adjustment_note

MAX_CELLS = 500_000
_LITTLE_WORTH = 0.05


class AdsFromData(DataEnv, AdEnv):
    """Each world's click rates are drawn from a posterior that shrinks thin cells.

    Options:
        data: A file's path, a DataFrame or a list of them, with a row per impression or per sum.
        factors: The columns that make up a design.
        segment: The column or columns of visitor segments, if there are any.
        clicks: The column of outcomes or of summed clicks. By default clicks, clicked or click.
        reward: In place of clicks, a column of any amount, such as revenue.
        minimize: Whether lower is better.
        impressions: For sums, the column that counts impressions. By default impressions or impr.
        time: The column of dates or timestamps to adjust for, or False. By default it is found.
        adjust: Other columns that are not a design's merit, such as its position.
        exclude: `{column: [values]}`. Rows with these values are left out.
        exact_names: Keeps levels apart that differ only in case, such as "SALE" and "Sale".
        control, paused, min_share, shown_only, tolerance: For `recommend`, which describes them.
        horizon: Steps in an episode.
        encoding, decimal: A file's text encoding and, where it is ambiguous, its decimal mark.
    """

    def __init__(
        self,
        data: Any = None,
        factors: Sequence[str] | str = (),
        *,
        segment: Sequence[str] | str | None = None,
        clicks: str | None = None,
        reward: str | None = None,
        minimize: bool = False,
        impressions: str | None = None,
        time: str | bool = True,
        adjust: Sequence[str] | str | None = None,
        exclude: Mapping[str, Any] | None = None,
        exact_names: bool = False,
        control: Any = None,
        paused: Any = None,
        min_share: float = Goals.min_share,
        shown_only: bool = Goals.shown_only,
        tolerance: float = Goals.tolerance,
        horizon: int = 10_000,
        encoding: str = Dialect().encoding,
        decimal: str | None = None,
        **shared: Any,
    ) -> None:
        if data is None:
            raise ValueError("data must give the table of impressions")
        if not (factors := several("factors", factors)):
            raise ValueError("factors must name the columns that make up a design")
        if clicks and reward:
            raise ValueError("give clicks or reward, not both")
        goals = Goals(control, () if paused is None else paused, min_share, shown_only, tolerance)
        schema = Schema(
            {f"segment {name}": [name] for name in several("segment", segment)},
            {f"factor {name}": [name] for name in factors},
            [str(reward or clicks)] if reward or clicks else CLICK_COLUMNS,
            [impressions] if impressions else IMPRESSION_COLUMNS,
            "amounts" if reward else "clicks",
            frozenset([] if impressions else ["count"]),
            several("adjust", adjust),
            time,
            exclude or {},
            Dialect(encoding, decimal),
        )
        checks.flag("minimize", minimize)
        exact = checks.flag("exact_names", exact_names)
        read = read_all(data, schema)
        is_rate = not reward or all(map(_holds_outcomes, read))
        problem, cells, notes = _problem_in(read, schema, exact, horizon)
        if not is_rate:
            problem = dataclasses.replace(problem, reward_range=(-math.inf, math.inf))
        evidence = _weighed(read, cells, problem, schema, Measure(is_rate, minimize), goals, notes)
        super().__init__(problem, evidence, True, **shared)


def _holds_outcomes(records: Records) -> bool:
    return "count" not in records.columns and bool(np.isin(records.totals, (0, 1)).all())


def _problem_in(
    read: list[Records], schema: Schema, exact: bool, horizon: int
) -> tuple[Problem, list[Integers], list[str]]:
    """The problem, each file's cell per row, and notes on the names."""
    columns = [Column.joined([each.columns[role] for each in read]) for role in schema.contexts]
    cells, segments, notes = segments_of(columns, sum(len(records.tries) for records in read))
    levels = {}
    for role, (name,) in schema.actions.items():
        for records in read:
            records.columns[role].require(~records.columns[role].is_blank(), "it is blank")
        column = Column.joined([records.columns[role] for records in read])
        positions, levels[name], merged = column.names(exact=exact)
        cells = cells * len(levels[name]) + positions
        notes += merged
    sizes = [len(segments), *map(len, levels.values())]
    what = f"the number of cells ({' x '.join(f'{size:,}' for size in sizes)})"
    checks.whole_number(what, math.prod(sizes), high=MAX_CELLS)
    by_file = np.split(cells, np.cumsum([len(records.tries) for records in read])[:-1])
    return design_problem(segments, levels, horizon), by_file, notes


def _weighed(
    read: list[Records],
    cells: list[Integers],
    problem: Problem,
    schema: Schema,
    measure: Measure,
    goals: Goals,
    on_names: list[str],
) -> Evidence:
    shape, ledger = (problem.context_count, problem.action_count), Ledger()
    notes = [note for records in read for note in records.notes] + on_names
    listed = np.zeros(shape[1], dtype=bool)
    for records, own in zip(read, cells, strict=True):
        notes += ledger.add(records, own, shape[1])[1]
        listed[own % shape[1]] = True
    notes += ledger.settle_late(list(zip(read, cells, strict=True)), measure.is_rate)
    tries, totals = ledger.sums.by_cell(math.prod(shape)).reshape(2, *shape)
    columns = read[0].columns
    if not tries.any():
        raise ValueError(f"{columns['reward'].source} holds no impressions")
    if not (measure.is_rate or ledger.sums.totals.any()):
        raise ValueError(f"{columns['reward'].source}: {columns['reward'].header!r} is always 0")
    goals.control_among(problem, tries.sum(axis=0) > 0)
    favour = goals.running(problem) * measure.sign
    fair = adjusted(ledger.sums, shape, measure.is_rate, favour)

    if schema.reward is CLICK_COLUMNS and columns["reward"].header.lower() not in CLICK_COLUMNS[:3]:
        notes.append(f"Clicks are read from {columns['reward'].header!r}.")
    notes += adjustment_note(ledger.sums, [records.columns for records in read])
    posterior: Posterior
    if measure.is_rate:
        posterior = ClickPosterior(fair.tries, fair.tries * fair.means, problem.level_counts)
    else:
        posterior = AmountPosterior(fair, problem.level_counts)
    return Evidence(
        tries,
        totals,
        tries.sum(axis=1) / tries.sum(),
        fair,
        posterior,
        notes + _on_gaps(tries, fair, problem),
        schema,
        listed,
        measure,
        goals,
    )


def _on_gaps(tries: np.ndarray, fair: Adjusted, problem: Problem) -> list[str]:
    """What the data cannot say."""
    notes = []
    if apart := np.flatnonzero(fair.tries.sum(axis=0) < _LITTLE_WORTH * tries.sum(axis=0)).tolist():
        names = checks.listing([problem.action_names[design] for design in apart[:6]], 5)
        notes.append(
            f"Once adjusted, the data says little about {names}: it takes designs that were shown "
            "side by side, with a steady gap between them. time=False ignores the dates."
        )
    if ((fair.freedom == 0) & (tries > 0)).any():
        notes.append(
            "One sum per design does not show how much the amounts vary, so no winner is named. "
            f"The intervals assume that one impression in {ASSUMED_SPREAD} pays. Give a row per "
            "day or per impression."
        )
    if unseen := int((tries == 0).sum()):
        notes.append(
            f"{unseen:,} of {tries.size:,} combinations were never shown, so their rates are "
            "extrapolated."
        )
    return notes
