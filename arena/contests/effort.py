"""How many runs are played, where, and where they are kept."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

lazy from joblib import cpu_count

from bandit_arena.core import checks
from bandit_arena.core.aliases import FilePath

from ..entrants import Entrant
from ..results.results import Results
from ..running.facts import facts_of
from ..running.play_all import play_all, screen
from ..running.storage import provenance
from ..running.storage.folder import LEADERBOARD_FILES, results_folder
from ..running.storage.manifest import Manifest
from ..running.work import Pair, Plan
from ..tasks.task import Task
lazy from ..report.publish import publish_leaderboard

DEFAULT_RUNS, DEFAULT_RUNS_WITH_TORCH = 100, 20
MAX_RUNS = 5_000_000
"""Over all tasks and agents together."""
MAX_JOBS = 1024


class Effort(NamedTuple):
    runs: int
    seed: int
    jobs: int
    timeout: float | None
    cluster: Any
    out: FilePath | None
    progress: bool | None

    @classmethod
    def checked(
        cls, entrants: list[Entrant], runs: Any, seed: Any, jobs: Any, timeout: Any, *rest: Any
    ) -> Self:
        learn_on_torch = any(e.uses_torch and e.is_built_in and not e.why_missing for e in entrants)
        usual = DEFAULT_RUNS_WITH_TORCH if learn_on_torch else DEFAULT_RUNS
        return cls(
            checks.whole_number("runs", usual if runs is None else runs, high=MAX_RUNS),
            checks.whole_number("seed", seed, low=0),
            checks.whole_number("jobs", _cores() if jobs == -1 else jobs, high=MAX_JOBS),
            None if timeout is None else checks.number("timeout", timeout, 0.001),
            *rest,
        )

    def plan(self, tasks: list[Task], entrants: list[Entrant]) -> Plan:
        asked = len(tasks) * len(entrants) * self.runs
        checks.whole_number("the number of runs over all tasks and agents", asked, high=MAX_RUNS)
        pairs = [Pair(task, entrant) for task in tasks for entrant in entrants]
        plan = Plan(pairs, self.runs, self.seed, self.jobs, self.timeout, self.cluster)
        screen(plan)
        return plan

    def leaderboard(
        self,
        tasks: list[Task],
        entrants: list[Entrant],
        record: Mapping[str, Any],
        challenges: Mapping[str, str],
        with_report: bool = True,
    ) -> Results:
        plan = self.plan(tasks, entrants)
        has_torch = any(entrant.uses_torch and not entrant.why_missing for entrant in entrants)
        settings: Any = {"seed": self.seed, "runs": self.runs, "suite": None, "changes": {}}
        settings |= {"trained": False, "command": None, "versions": provenance.versions(has_torch)}
        facts = {task.label: facts_of(task, challenges.get(task.label)) for task in tasks}
        with results_folder(self.out, LEADERBOARD_FILES) as (folder, store):
            if store.read("training"):
                raise ValueError(f"{self.out} holds a training: choose another folder")
            manifest = Manifest(settings | record, facts, play_all(plan, store, self.progress))
            manifest.write(store)
            results = Results(store, manifest, plan.pairs)
            if folder and with_report:
                publish_leaderboard(results, folder)
        return results


def _cores() -> int:
    return cpu_count()
