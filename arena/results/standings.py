"""The numbers of a leaderboard, as frames and curves."""

from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats, Integers

from ..running.storage.manifest import Manifest, PairRecord, TaskFacts
from ..running.storage.store import Store, Totals
from ..running.tally import TRAFFIC_PERIODS, curve_steps
from . import overall, ranking


class Standings:
    """Stored runs, and what follows from them.

    Attributes:
        settings: The seed, the versions, and the command if there was one.
        facts: What is known of each task, by label.
    """

    def __init__(self, store: Store, manifest: Manifest) -> None:
        self.settings, self.facts, self.pairs = manifest.settings, manifest.tasks, manifest.pairs
        self.agents: list[str] = list(dict.fromkeys(pair.agent for pair in self.pairs))
        self.pretrained = {pair.agent for pair in self.pairs if pair.pretrained}
        self._totals: dict[tuple[str, str], Totals] = {}
        self._curves: dict[tuple[str, str], Floats] = {}
        self._traffic: dict[tuple[str, str], Floats] = {}
        for pair in self.pairs:
            if pair.status == "ok":
                labels, stored = (pair.task, pair.agent), (pair.key, pair.runs)
                self._totals[labels] = _read_totals(store, pair, self.facts[pair.task])
                self._curves[labels] = store.details(*stored, "curves")
                self._traffic[labels] = store.details(*stored, "traffic")
        # Stored results may give some agents more runs. Rows compare only on those that all have.
        shared = min((len(totals.run) for totals in self._totals.values()), default=0)
        self._played: dict[str, ranking.Played] = {task: {} for task in self.facts}
        for (task, agent), totals in self._totals.items():
            self._played[task][agent] = totals.first(shared)

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row per task, agent and run."""
        labels = np.array(list(self._totals), dtype=object).reshape(-1, 2)
        tasks, agents = labels.repeat([len(each.run) for each in self._totals.values()], axis=0).T
        totals = Totals(*np.hstack([np.empty((len(Totals._fields), 0)), *self._totals.values()]))
        columns = totals._asdict() | {"run": totals.run.astype(int)}
        if np.isnan(totals.episodes).all():
            del columns["episodes"], columns["terminations"]
        if np.isnan(totals.final_regret).all():
            del columns["final_regret"]
        if not any(facts.log for facts in self.facts.values()):
            del columns["decisions"]
        return self._marked(pd.DataFrame({"task": tasks, "agent": agents, **columns}))

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """A row per task and agent, best first, with those that have no results last."""
        return self._marked(ranking.leaderboard(self.facts, self.pairs, self._played))

    @cached_property
    def overall(self) -> pd.DataFrame | None:
        """For several tasks, a row per agent with its mean score, and a suite's challenges."""
        if len(self.facts) < 2 or not overall.scored(self.facts):
            return None
        return self._marked(overall.overall_table(self.facts, self.pairs, self._played))

    @property
    def tasks(self) -> dict[str, dict[str, Any]]:
        """`facts` as plain dicts."""
        return {label: asdict(facts) for label, facts in self.facts.items()}

    @property
    def failures(self) -> list[dict[str, Any]]:
        """The pairs whose agent failed, each with its `note` and `traceback`."""
        return [asdict(pair) for pair in self.pairs if pair.status == "failed"]

    def name_of(self, agent: str) -> str:
        """As tables and plots show it."""
        return f"{agent} (pretrained)" if agent in self.pretrained else agent

    def ranked_agents(self, task: str) -> list[str]:
        """Those that have a rank on this task, best first."""
        rows, task = self.leaderboard, self.task_label(task)
        ranked = rows.agent[(rows.task == task) & rows["rank"].notna()]
        return [agent for agent in ranked if agent in self._played[task]]

    def task_label(self, task: str | None) -> str:
        """Checks a task's label. None means the first task."""
        if task is not None and task not in self.facts:
            raise ValueError(checks.unknown("task", task, self.facts))
        return task or next(iter(self.facts))

    def measure(self, task: str) -> str:
        """The column that ranks this task: "regret", "reward_rate" or "episode_return"."""
        return ranking.measure_of(self._played[task], self.facts[task])

    def losses(self, task: str, agent: str) -> Floats:
        """Each run's `measure`, negated where higher is better."""
        return ranking.losses_of(self._played[task], self.facts[task])[agent]

    def curves(self, task: str, agent: str) -> tuple[Integers, Floats, Floats]:
        """Steps, then cumulative regret and reward shaped runs x steps, for the first 200 runs."""
        steps = curve_steps(self.facts[task].horizon)
        regret, reward = self._curves[task, agent].reshape(-1, 2, len(steps)).swapaxes(0, 1)
        return steps, regret, reward

    def traffic(self, task: str, agent: str) -> Floats | None:
        """How often each level was shown, shaped periods x levels. None for over 200 levels.

        It sums the first 16 runs in a fixed world. Where worlds differ it is the first run's.
        """
        runs, facts = self._traffic[task, agent], self.facts[task]
        if not len(runs):
            return None
        counts = runs.sum(axis=0) if facts.one_world else runs[0]
        return counts.reshape(min(TRAFFIC_PERIODS, facts.horizon), -1)

    def _marked(self, frame: pd.DataFrame) -> pd.DataFrame:
        return (
            frame.assign(pretrained=frame.agent.isin(self.pretrained)) if self.pretrained else frame
        )


def _read_totals(store: Store, pair: PairRecord, facts: TaskFacts) -> Totals:
    """Return the runs of a finished pair. Raise a ValueError if any is missing or incomplete."""
    columns = [] if facts.truth == "none" else ["regret", "uniform_regret"]
    damaged_runs = store.find_missing_runs(pair.key, pair.runs, columns)
    if not len(damaged_runs):
        totals = store.totals(pair.key, pair.runs)
        # Some tasks and format versions lack these columns, but then they do so in every run.
        is_null = np.isnan([totals.episodes, totals.terminations, totals.decisions])
        damaged_runs = np.flatnonzero(is_null[~is_null.all(axis=1)].any(axis=0))
        if not len(damaged_runs):
            return totals
    raise ValueError(
        f"{store.path} is damaged: run {damaged_runs[0]} of {pair.agent} on {pair.task} is missing "
        "or incomplete. Repeat the command that wrote it, which recomputes such runs"
    )
