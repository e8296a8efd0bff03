"""`evaluate`: names become tasks and entrants, their runs are played and stored, then ranked."""

from collections.abc import Mapping
from typing import Any

from bandit_arena.agents import catalog
from bandit_arena.core.aliases import FilePath

from ..contests.effort import Effort
from ..contests.lineup import labelled, swept_tasks, terms_given
from ..contests.tuning import tuned_entrants
from ..entrants import make_entrant
from ..results.results import Results
from ..tasks.catalog import find_suite
from ..tasks.log_task import AS_LOGGED

DEFAULT_TASKS = ("ads", "pewter")
DEFAULT_AGENTS = (
    *("structured", "linucb", "thompson", "factored-thompson", "contextual-thompson"),
    *("greedy", "proportional", "nearest", "random", "ppo", "a2c"),
)


def evaluate(
    tasks: Any = None,
    agents: Any = None,
    runs: int | None = None,
    seed: int = 0,
    jobs: int = 1,
    *,
    suite: str | None = None,
    horizon: int | None = None,
    delay: float | None = None,
    random_delay: bool | None = None,
    batch: int | None = None,
    tune: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Any] | None = None,
    out: FilePath | None = None,
    timeout: float | None = None,
    cluster: Any = None,
    progress: bool | None = None,
    record: dict[str, Any] | None = None,
) -> Results:
    """Scores each agent on each task while it learns, in the same worlds and with the same luck.

    Args:
        tasks: Names, ids, problem files, environments or logs: one, a list, or a dict by label.
        agents: Names, `file.py:Class`, `module:Class`, classes or factories, given likewise.
        runs: Per task and agent. By default a suite's own number, or else 100, or 20 for every
            agent if one of them is SB3's.
        seed: Fixes every world, arrival and agent.
        jobs: Processes to use, or -1 for one per core. The numbers do not depend on it.
        suite: "classic" or "standard", in place of `tasks`.
        horizon, delay, random_delay, batch: For every task that does not set its own in brackets.
        tune: A grid. Each agent gets its best of the options that it takes, as `tune` finds them.
        sweep: One option and its values, as in `{"arms": [2, 8]}`. Each task is played at each.
        out: A folder that keeps results as they finish. Runs that it holds are not played again.
        timeout: Seconds allowed per run of a plug-in.
        cluster: A Dask scheduler's address, cluster or client, in place of `jobs`.
        progress: Whether to show a bar. By default, only in a terminal.
        record: Further settings to store with the results, such as the command.
    """
    if suite is not None and (tasks is not None or sweep is not None):
        raise ValueError(f"give a suite or {'a sweep' if tasks is None else 'tasks'}, not both")
    chosen = None if suite is None else find_suite(suite)
    changes = terms_given(horizon, delay, random_delay, batch)
    usual_agents = catalog.COMPILED_NAMES if chosen else DEFAULT_AGENTS
    entrants = labelled("agent", usual_agents if agents is None else agents, make_entrant)
    for entrant in entrants if agents is not None else ():
        entrant.require_installed()
    specs = list(chosen.challenges) if chosen else DEFAULT_TASKS if tasks is None else tasks
    task_list, swept = swept_tasks(specs, sweep, changes)
    if any(t.is_replayed for t in task_list) and AS_LOGGED in [e.label for e in entrants]:
        raise ValueError(f"{AS_LOGGED!r} is the log's own row: give that agent another label")
    count = chosen.runs if chosen and runs is None else runs
    effort = Effort.checked(entrants, count, seed, jobs, timeout, cluster, out, progress)
    if tune is not None:
        effort.plan(task_list, entrants)  # Mistakes in the command come before any tuning.
        entrants = tuned_entrants(entrants, task_list, tune, effort)
    altered = ", ".join(f"{name}={value}" for name, value in changes.items())
    settings: dict[str, Any] = {
        "runs": runs and int(runs),
        "suite": chosen.name + f" (altered: {altered})" * bool(altered) if chosen else None,
        "changes": {name: float(value) for name, value in changes.items()},
        **({"sweep": swept} if swept else {}),
        **(record or {}),
    }
    return effort.leaderboard(task_list, entrants, settings, chosen.challenges if chosen else {})
