"""Finished runs in SQLite, whose transactions survive Ctrl-C, `kill -9` and a full disk."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bandit_arena.core.aliases import Floats, Integers

FILE_NAME = "results.sqlite"
APPLICATION_ID = 0x42414E44
RUNS_WITH_CURVES = 200
_UPGRADES = (
    f"""
    CREATE TABLE runs (
        pair TEXT, run INTEGER, regret REAL, uniform_regret REAL, reward REAL, seconds REAL,
        PRIMARY KEY (pair, run)
    ) WITHOUT ROWID;
    CREATE TABLE details (
        pair TEXT, run INTEGER, curves BLOB, traffic BLOB, PRIMARY KEY (pair, run)
    );
    CREATE TABLE documents (name TEXT PRIMARY KEY, json TEXT);
    PRAGMA application_id = {APPLICATION_ID};
    """,
    """
    ALTER TABLE runs ADD COLUMN episodes INTEGER;
    ALTER TABLE runs ADD COLUMN terminations INTEGER;
    """,
    """
    ALTER TABLE runs ADD COLUMN decisions INTEGER;
    ALTER TABLE runs ADD COLUMN final_regret REAL;
    """,
    "",  # Version 4 adds optional fields to the `leaderboard` document.
)
"""From each version to the next. A new file starts at version 0."""
VERSION = len(_UPGRADES)


class Score(NamedTuple):
    """One run's results. Curves and traffic are little-endian float32, where they are kept."""

    run: int
    regret: float
    uniform_regret: float
    reward: float
    seconds: float
    episodes: int | None
    terminations: int | None
    decisions: int
    final_regret: float
    curves: bytes | None
    traffic: bytes | None

    def has_same_result(self, other: Score) -> bool:
        """Return whether the two are equal in everything but their durations. NaN equals NaN."""
        return repr(self._replace(seconds=0.0)) == repr(other._replace(seconds=0.0))


class Totals(NamedTuple):
    """An entry for each of a pair's runs. NaN stands for what was not measured."""

    run: Floats
    regret: Floats
    uniform_regret: Floats
    reward: Floats
    seconds: Floats
    episodes: Floats
    terminations: Floats
    decisions: Floats
    final_regret: Floats

    def first(self, runs: int) -> Totals:
        return Totals._make(column[:runs] for column in self)


class Store:
    """Holds the file's lock until closed. The system frees that lock if the process dies."""

    def __init__(self, path: Path | None, *, writing: bool = True) -> None:
        self.path = path
        with self._explained():
            # A path of "" is a private database that spills to disk if it grows large.
            self._database = sqlite3.connect(path or "", timeout=1)
            try:
                self._prepare(writing)
            except BaseException:
                self._database.close()
                raise

    def close(self) -> None:
        self._database.close()

    def add(self, pair: str, scores: Sequence[Score]) -> None:
        totals_of, slots = attrgetter(*Totals._fields), ", ?" * len(Totals._fields)
        totals = ((pair, *totals_of(score)) for score in scores)
        details = ((pair, s.run, s.curves, s.traffic) for s in scores if s.curves or s.traffic)
        with self._explained(), self._database:
            self._database.executemany(f"REPLACE INTO runs VALUES (?{slots})", totals)
            self._database.executemany("REPLACE INTO details VALUES (?, ?, ?, ?)", details)

    def remove_runs(self, pair: str) -> None:
        """Delete every stored run of this pair."""
        with self._explained(), self._database:
            self._database.execute("DELETE FROM runs WHERE pair = ?", (pair,))
            self._database.execute("DELETE FROM details WHERE pair = ?", (pair,))

    def find_missing_runs(self, pair: str, run_count: int, columns: Sequence[str]) -> Integers:
        """Return the run indices below `run_count` that have no complete row.

        A complete row has its curves, and a number in `reward`, `seconds` and each of `columns`.
        """
        required_columns = ["reward", "seconds", *columns]
        conditions = [f"{column} IS NOT NULL" for column in required_columns]
        conditions += [f"typeof({column}) NOT IN ('text', 'blob')" for column in Totals._fields]
        query = f"""
            SELECT run FROM runs LEFT JOIN details USING (pair, run)
            WHERE pair = ? AND run < ? AND {" AND ".join(conditions)}
            AND (run >= {RUNS_WITH_CURVES} OR typeof(curves) = 'blob')
        """
        with self._explained():
            complete_runs = [run for (run,) in self._database.execute(query, (pair, run_count))]
        return np.setdiff1d(np.arange(run_count), complete_runs)

    def totals(self, pair: str, runs: int) -> Totals:
        with self._explained():
            rows = self._rows(f"SELECT {', '.join(Totals._fields)} FROM runs", pair, runs)
            row_type: Any = (np.float64, len(Totals._fields))
            return Totals(*np.fromiter(rows, row_type).T)

    def details(self, pair: str, runs: int, column: str) -> Floats:
        """The flattened "curves" or "traffic" of each run that has them."""
        with self._explained():
            blobs = [blob for (blob,) in self._rows(f"SELECT {column} FROM details", pair, runs)]
        return np.array([np.frombuffer(blob, "<f4") for blob in blobs if blob])

    def read(self, name: str) -> Any:
        with self._explained():
            query = self._database.execute("SELECT json FROM documents WHERE name = ?", (name,))
            found = query.fetchone()
        return json.loads(found[0]) if found else None

    def write(self, name: str, document: Any) -> None:
        with self._explained(), self._database:
            row = (name, json.dumps(document))
            self._database.execute("REPLACE INTO documents VALUES (?, ?)", row)

    def _rows(self, select: str, pair: str, runs: int) -> sqlite3.Cursor:
        return self._database.execute(
            f"{select} WHERE pair = ? AND run < ? ORDER BY run", (pair, runs)
        )

    def _prepare(self, writing: bool) -> None:
        run = self._database.execute
        if writing:
            self._database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;"
            )
        (application,) = run("PRAGMA application_id").fetchone()
        (version,) = run("PRAGMA user_version").fetchone()
        is_new = writing and not application and not run("SELECT 1 FROM sqlite_master").fetchone()
        if not is_new and (application != APPLICATION_ID or version < 1):
            raise ValueError(f"{self.path} is not a file of Bandit Arena's results")
        if version > VERSION:
            raise ValueError(
                f"{self.path} has format version {version}, and this release reads up to "
                f"{VERSION}: upgrade bandit-arena"
            )
        if version < VERSION:
            if not writing:  # Reading leaves the file as it is, so a copy is upgraded.
                with closing(self._database) as original:
                    self._database = sqlite3.connect("")
                    original.backup(self._database)
            upgrades = "".join(_UPGRADES[version:])
            self._database.executescript(
                f"BEGIN; {upgrades} PRAGMA user_version = {VERSION}; COMMIT;"
            )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            name = getattr(error, "sqlite_errorname", "")
            if name.startswith("SQLITE_BUSY"):
                raise OSError(f"another command is using {self.path}") from None
            if name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
                raise ValueError(
                    f"{self.path} is not a file of Bandit Arena's results, or is truncated"
                ) from None
            raise OSError(f"cannot write {self.path or 'temporary results'}: {error}") from None
