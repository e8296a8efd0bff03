"""A log: what was seen, what was done with what chance, and what came of it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bandit_arena.core import checks
from bandit_arena.core.aliases import FilePath, Floats
from bandit_arena.core.files import replacing
from bandit_arena.core.tables.sources import Dialect

from ..data.records import several
from ..data.wording import counted
from ..steps import Steps
from ..text import csv_text
from .reading import Layout, read_log

UNIFORM = "uniform"


class Log:
    """Decisions with their propensities, for `policy_value` and as a task for `evaluate`.

    Args:
        data: A file's path, a DataFrame or a list of them, with a row per decision.
        action: The column of actions, or a list of the columns that make up a design.
        reward: The column of outcomes or amounts. By default reward, clicks, clicked or click.
        propensity: The column with the chance that the row's action had, or "uniform" to declare
            that all actions on offer were equally likely.
        context: The columns that a policy may see.
        categorical: Numeric context columns to take as names.
        features: Makes the context a feature vector, though it could be discrete.
        per_action: The context columns are the first action's features, then the second's, ...
        actions: Every action in order, shown or not: a list, a count, or `{factor: levels}`.
        available: A column that lists the actions on offer as "a|b|c". For designs, one per factor.
        reward_range: The lowest and highest reward there could be. By default 0 and 1 if that fits.
        exact_names: Keeps names apart that differ only in case.
        encoding, decimal: A file's text encoding and, where it is ambiguous, its decimal mark.

    Attributes:
        problem: What an agent may know. It has the names of the contexts and the actions, in order.
        notes: What was found in the data.
    """

    def __init__(
        self,
        data: Any = None,
        action: Sequence[str] | str = (),
        reward: str | None = None,
        propensity: str | None = None,
        context: Sequence[str] | str | None = None,
        *,
        categorical: Sequence[str] | str = (),
        features: bool = False,
        per_action: bool = False,
        actions: Sequence[Any] | Mapping[str, Any] | int | None = None,
        available: Sequence[str] | str = (),
        reward_range: Sequence[float] | None = None,
        exact_names: bool = False,
        encoding: str = Dialect().encoding,
        decimal: str | None = None,
        **unknown: Any,
    ) -> None:
        for name in unknown:
            raise ValueError(checks.unknown("option of a log", name, checks.option_defaults(Log)))
        if data is None:
            raise ValueError("data must give the table of decisions")
        if not isinstance(propensity, str):
            raise ValueError(
                "propensity must name the column with the chance that each row's action had. If "
                f'all actions were equally likely, say so with "{UNIFORM}"'
            )
        layout = Layout(
            several("action", action),
            reward,
            None if propensity.casefold() == UNIFORM else propensity,
            several("context", context),
            several("categorical", categorical),
            several("available", available),
            checks.flag("features", features),
            checks.flag("per_action", per_action),
            actions,
            reward_range,
            checks.flag("exact_names", exact_names),
            Dialect(encoding, decimal),
        )
        self.steps, self.propensities, self.notes = read_log(data, layout)
        self.problem, self.context_columns = self.steps.problem, layout.context

    @classmethod
    def of(cls, steps: Steps, propensities: Floats) -> Self:
        """The log of a run, which keeps all that its problem tells, such as a map."""
        log = cls.__new__(cls)
        log.steps, log.propensities, log.notes = steps, propensities, []
        log.problem, log.context_columns = steps.problem, steps.columns.context
        return log

    @property
    def table(self) -> pd.DataFrame:
        """A row per decision, with names for contexts and actions."""
        return self.steps.table(propensity=self.propensities)

    @property
    def options(self) -> dict[str, Any]:
        """Those with which `Log` reads `table`, or a saved file, back."""
        columns, problem = self.steps.columns, self.problem
        options = columns._asdict() | {"reward": "reward", "propensity": "propensity"}
        options |= {"features": bool(problem.feature_count), "per_action": problem.per_action}
        return {name: value for name, value in options.items() if value}

    def save(self, path: FilePath, overwrite: bool = False) -> None:
        """Writes `table` as CSV or, if the name ends in .parquet, as Parquet."""
        require_room(path, overwrite)
        with replacing(path) as temporary:
            if Path(path).suffix.lower() == ".parquet":
                self.table.to_parquet(temporary, index=False)
            else:
                temporary.write_bytes(csv_text(self.table).encode())

    @cached_property
    def extremes(self) -> tuple[float, float]:
        """The rewards between which any unseen one is taken to lie."""
        low, high = float(self.steps.rewards.min()), float(self.steps.rewards.max())
        is_bounded = np.isfinite(self.problem.reward_range).all()
        return self.problem.reward_range if low == high and is_bounded else (low, high)

    def __len__(self) -> int:
        return len(self.propensities)

    def __repr__(self) -> str:
        problem = self.problem
        seen = (problem.context_count, "context") if problem.context_count else None
        sizes = (len(self), "row"), (problem.action_count, "action")
        parts = [*sizes, seen or (problem.feature_count, "feature")]
        return f"<Log of {', '.join(counted(*part) for part in parts)}>"


def require_room(path: FilePath, overwrite: bool) -> None:
    """Checks that a log can be saved there."""
    path = Path(path)
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise ValueError(f"{path}: a log is written as .csv or .parquet")
    if not path.parent.is_dir():
        raise ValueError(f"there is no folder {path.parent} to write {path.name} in")
    if path.exists() and not overwrite:
        raise ValueError(f"{path} exists: choose another name, or allow overwriting it")
