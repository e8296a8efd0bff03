"""Reads a history of (context, action, reward) rows, or of their sums, and teaches an agent."""

import dataclasses
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from bandit_arena.agents.engine.requirements import has_bounded_rewards
from bandit_arena.core import checks
from bandit_arena.core.aliases import Integers
from bandit_arena.core.problem import Problem
from bandit_arena.core.tables.column import BLANK, Column

from ..data.evidence import Evidence, Measure
from ..data.records import Records, read_all
from ..data.segments import segments_of
from ..data.wording import adjustment_note, counted
from .feeding import require_takes_history
from .history_columns import schema_for
from .lessons import Course
from .newcomers import new_names, with_names

MAX_OUTCOMES = 1_000_000_000


class History:
    """It is read and checked whole, before an agent learns any of it.

    `named` gives its own names for context, action, reward, count, time, adjust or a factor, and
    may set its encoding and decimal mark.
    """

    def __init__(
        self, tables: Any, problem: Problem, named: Mapping[str, Any], evidence: Evidence | None
    ) -> None:
        if not problem.context_count:
            raise ValueError("a history needs a problem with discrete contexts")
        self._schema = schema_for(problem, dict(named), evidence)
        self._read = [_in_rates(records, problem) for records in read_all(tables, self._schema)]
        total = sum(records.tries.sum() for records in self._read)
        checks.whole_number("the number of outcomes", total, 0, MAX_OUTCOMES)
        self._measure = evidence.measure if evidence else Measure()
        ids = (evidence.context_ids, evidence.action_ids) if evidence else ((), ())
        self._context_ids = dict(zip(ids[0], problem.context_names, strict=False))
        self._action_ids = dict(zip(ids[1], problem.action_names, strict=False))

    def widened(self, problem: Problem, vouched: Collection[str]) -> Problem:
        """The problem with the names that only this history has. `vouched` ones are no typos."""
        levels: list[list[str]] = [[] for _ in problem.level_counts]
        names_whole_designs = problem.factors and "action" in self._schema.actions
        noun = "level" if problem.factors else problem.action_noun
        for factor, role in enumerate(() if names_whole_designs else self._schema.actions):
            columns = [records.columns[role] for records in self._read]
            for column in columns:
                column.require(~column.is_blank(), "it is blank")
            known = _known(problem.level_names[factor], noun, self._action_ids)
            levels[factor] = new_names(columns, known, noun, vouched)
        return with_names(problem, self._new_contexts(problem, vouched), levels)

    def teach(self, agent: Any, problem: Problem) -> list[str]:
        """Returns notes on what was read."""
        require_takes_history(agent)
        read, course = self._read, Course(agent, problem, self._measure)
        learned, notes = course.teach([(each, self._cells(each, problem)) for each in read])
        sources = checks.listing([records.columns["reward"].source for records in read], 5)
        used = ", ".join(dict.fromkeys(column.header for column in read[0].columns.values()))
        notes = [note for records in read for note in records.notes] + notes
        if not course.forgets:
            notes += adjustment_note(course.ledger.sums, [records.columns for records in read])
        return [f"Learned {counted(learned, 'outcome')} from {sources} (columns {used}).", *notes]

    def _contexts(self, records: Records) -> Column | None:
        parts = [records.columns[role] for role in self._schema.contexts if role in records.columns]
        return _crossed(parts) if parts else None

    def _new_contexts(self, problem: Problem, vouched: Collection[str]) -> list[str]:
        noun, columns = problem.context_noun, list(filter(None, map(self._contexts, self._read)))
        if len(self._schema.contexts) > 1 and columns:
            # Each column is checked for slips alone, since "phone / UK" is close to "phone / US".
            parts = {part for name in problem.context_names for part in name.split(" / ")}
            for role in self._schema.contexts:
                new_names([records.columns[role] for records in self._read], parts, noun, vouched)
            vouched = Column.joined(columns).texts()
        known = _known(problem.context_names, noun, self._context_ids)
        return new_names(columns, known, noun, vouched) if columns else []

    def _cells(self, records: Records, problem: Problem) -> Integers:
        columns, cells = records.columns, np.zeros(len(records.tries), dtype=np.int64)
        size = problem.context_count * problem.action_count
        checks.whole_number("contexts x actions", size, high=2**62)
        if contexts := self._contexts(records):
            known = _known(problem.context_names, problem.context_noun, self._context_ids)
            cells = contexts.look_up(known, problem.context_noun)
        if "action" in columns:
            count, noun = problem.action_count, problem.action_noun
            checks.whole_number("the number of actions", count, high=checks.MAX_NAMES)
            known = _known(problem.action_names, noun, self._action_ids)
            return cells * count + columns["action"].look_up(known, noun)
        for factor, levels in (problem.factors or {}).items():
            chosen = columns[f"factor {factor}"].look_up(_known(levels, "level", {}), "level")
            cells = cells * len(levels) + chosen
        return cells


def _in_rates(records: Records, problem: Problem) -> Records:
    """Checks the rewards, and maps bounded ones onto [0, 1]."""
    (low, high), tries, totals = problem.reward_range, records.tries, records.totals
    if (low, high) == (0, 1):
        return records
    means = totals / tries.clip(min=1)
    fits = (tries == 0) | ((low <= means) & (means <= high))
    records.columns["reward"].require(fits, f"{{}} is outside [{low:g}, {high:g}]")
    if not has_bounded_rewards(problem):
        return records
    return records._replace(totals=((totals - low * tries) / (high - low or 1)).clip(0, tries))


def _crossed(columns: list[Column]) -> Column:
    """Several segment columns as one, with names such as "phone / FR"."""
    if len(columns) == 1:
        return columns[0]
    codes, names, _ = segments_of(columns, len(columns[0].codes))
    header = " / ".join(column.header for column in columns)
    return dataclasses.replace(columns[0], header=header, values=names, codes=codes)


def _known(names: Sequence[str], noun: str, ids: Mapping[str, str]) -> dict[str, int]:
    """A name that was made up for want of one, such as "region 3", also answers to its number."""
    known = {name: position for position, name in enumerate(names)}
    aliases = {
        name.removeprefix(f"{noun} "): i
        for name, i in known.items()
        if re.fullmatch(rf"{re.escape(noun)} \d+", name)
    }
    aliases |= {"": known[BLANK]} if BLANK in known else {}
    return aliases | {id_: known[name] for id_, name in ids.items() if name in known} | known
