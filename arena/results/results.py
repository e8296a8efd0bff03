"""What `evaluate` returns: the standings, which can print themselves."""

import math
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from bandit_arena.core import checks
from bandit_arena.core.aliases import FilePath

from ..running.storage.manifest import Manifest
from ..running.storage.store import FILE_NAME, Store
from ..running.work import Pair
from . import formats
from .standings import Standings
from .summary import summary_table
from .trace import rebuilt, trace_of


class Results(Standings):
    """Everything that `evaluate` measured. `Standings` lists the attributes."""

    def __init__(self, store: Store, manifest: Manifest, played: Iterable[Pair] = ()) -> None:
        super().__init__(store, manifest)
        self._sources = {(p.task.label, p.entrant.label): (p.task, p.entrant) for p in played}

    def table(self, format: str = "text") -> str:
        """The leaderboard as "text", "markdown", "latex", "html", "csv" or "json"."""
        return formats.render(self, format)

    def summary(self, format: str = "text") -> str:
        """One table of agents x tasks, without timings: "text", "markdown", "latex" or "html"."""
        return formats.written(summary_table(self), format)

    def trace(self, task: str, agent: str, run: int = 0) -> pd.DataFrame:
        """Plays that run again in this process, and returns a row per step.

        The columns are step, context or the features, any offers, action, action_index, reward,
        regret and cumulative_regret.
        """
        task = self.task_label(task)
        if agent not in self.agents:
            raise ValueError(checks.unknown("agent", agent, self.agents))
        pair = next(each for each in self.pairs if (each.task, each.agent) == (task, agent))
        run = checks.whole_number("run", run, low=0, high=pair.runs - 1)
        sources = self._sources.get((task, agent)) or rebuilt(self.facts[task], pair)
        trace, stored = (
            trace_of(*sources, self.settings["seed"], run),
            self._totals.get((task, agent)),
        )
        if stored and not math.isclose(trace.reward.sum(), stored.reward[run], abs_tol=1e-6):
            raise ValueError(
                f"run {run} of {agent} on {task} did not repeat itself: its code or data have "
                "changed, it keeps state between runs, or it draws from an unseeded generator"
            )
        return trace

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_sources": {}}  # Users' classes may not pickle.

    def __repr__(self) -> str:
        return self.table()

    def _repr_html_(self) -> str:
        return self.table("html")


def load_results(folder: FilePath) -> Results:
    """The results of the last leaderboard that finished in this `--out` folder."""
    path = Path(folder) / FILE_NAME
    if not path.is_file():
        raise ValueError(f"there are no results in {folder}")
    with closing(Store(path, writing=False)) as store:
        return results_in(store)


def results_in(store: Store) -> Results:
    manifest = Manifest.read(store)
    if manifest is None:
        raise ValueError(f"{store.path} holds no finished leaderboard: run its command again")
    return Results(store, manifest)
