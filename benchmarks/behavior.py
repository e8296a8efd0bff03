"""Records the actions and regret of every agent on every task, to verify a refactoring.

python benchmarks/behavior.py record before.json     # before the change
python benchmarks/behavior.py compare before.json    # after it, on the same machine
"""

import argparse
import json
import math
import sys
from pathlib import Path
from typing import Any

import bandit_arena
from bandit_arena.agents.catalog import BUILT_IN, COMPILED_NAMES
from bandit_arena.tasks.catalog import TASKS

SEEDS = (0, 1)
HORIZON = 600
TORCH_HORIZON = 100
"""Shorter, since these agents are slow. It still covers several of their updates."""

type Record = dict[str, dict[str, Any]]


def record_runs() -> Record:
    """Return the status, actions and regret of run 0, by task, agent and seed."""
    record: Record = {}
    for agent in BUILT_IN:
        horizon = HORIZON if agent in COMPILED_NAMES else TORCH_HORIZON
        for seed in SEEDS:
            results = bandit_arena.evaluate(list(TASKS), agent, 1, seed, horizon=horizon)
            for row in results.leaderboard.itertuples():
                run = {"status": row.status, "actions": [], "regret": 0.0}
                if row.status == "ok":
                    run["actions"] = results.trace(row.task, agent).action_index.tolist()
                    run["regret"] = row.regret
                record[f"{agent} on {row.task} at seed {seed}"] = run
    return record


def describe_difference(expected: dict[str, Any], actual: dict[str, Any]) -> str | None:
    """Return how two runs differ, or None if they agree up to rounding."""
    if actual["status"] != expected["status"]:
        return f"the status is {actual['status']!r}; expected {expected['status']!r}"
    for step, (first, second) in enumerate(
        zip(expected["actions"], actual["actions"], strict=True)
    ):
        if first != second:
            return f"the action at step {step} is {second}; expected {first}"
    if not math.isclose(actual["regret"], expected["regret"], rel_tol=1e-9, abs_tol=1e-9):
        return f"the regret is {actual['regret']}; expected {expected['regret']}"
    return None


def compare_records(expected: Record, actual: Record) -> list[str]:
    """Return one line for each run that differs, or that only one record has."""
    differences = [
        f"{name}: in one record only" for name in sorted(expected.keys() ^ actual.keys())
    ]
    for name in sorted(expected.keys() & actual.keys()):
        if difference := describe_difference(expected[name], actual[name]):
            differences.append(f"{name}: {difference}")
    return differences


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("command", choices=["record", "compare"])
    parser.add_argument("path", type=Path)
    arguments = parser.parse_args()
    if arguments.command == "record":
        arguments.path.write_text(json.dumps(record_runs()))
        return 0
    expected = json.loads(arguments.path.read_text())
    differences = compare_records(expected, record_runs())
    print(*differences, f"{len(differences)} of {len(expected)} runs differ.", sep="\n")
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
