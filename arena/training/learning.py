"""Takes a training's steps, and notes what the plots will want to show."""

from typing import Any

import numpy as np

from bandit_arena.envs import World
from bandit_arena.envs.engine.truth import mean_of

from ..results.training import Snapshot, has_estimates
from ..running.failures import summary_of, traceback_of
from ..running.loops.interface import NO_STEP, Run
from ..running.loops.seeds import seeds_of_run
from ..running.progress import ProgressBar
from ..running.run import play
from ..running.tally import Tally, curve_steps
from ..tasks.task import Task
from ..usercode.global_generators import keeping_globals, seed_globals
from .checkpoints import Checkpoints

_PLOTTED_CELLS = 20_000
_SNAPSHOT_SHARES = (0.02, 0.1, 0.3, 1.0)


def learn(
    agent: Any, task: Task, seed: int, steps: int, checkpoints: Checkpoints, progress: bool | None
) -> tuple[Tally, list[Snapshot]]:
    """The score, and snapshots of what the agent believed along the way."""
    (world, problem), start = task.world(0), checkpoints.first_step
    tally, cursor = Tally(problem, steps, curves=True, traffic=True), [NO_STEP]
    snapshots: list[Snapshot] = []
    watched = has_estimates(agent, problem, _PLOTTED_CELLS)
    moments = {start + max(1, round(share * steps)) for share in _SNAPSHOT_SHARES}
    stops = sorted(moments | set((start + curve_steps(steps)).tolist())) if steps else []
    # Luck of its own keeps a later score from meeting the arrivals that it was trained on.
    seeds, hidden = seeds_of_run(seed, -1), None if progress is None else not progress
    bar = ProgressBar(total=steps, unit="step", unit_scale=True, disable=hidden, leave=False)
    with bar, keeping_globals():
        seed_globals(seeds.agent)
        stretches = play(agent, Run(task, world, problem, seeds.luck, cursor), start, stops)
        while tally.done < steps:
            try:
                tally.add(next(stretches))
            except Exception as error:
                cause = f"{summary_of(error)}\n{traceback_of(error)}".rstrip()
                raise ValueError(f"the agent failed at step {cursor[0]}: {cause}") from None
            step = start + tally.done
            bar.update(tally.done - bar.n)
            if watched and step in moments:
                means, deviations = agent.estimates().tolist(), agent.uncertainties().tolist()
                snapshots.append({"step": step, "means": means, "deviations": deviations})
            checkpoints.save_if_due(step)
    checkpoints.save(start + steps)
    return tally, snapshots


def true_means(task: Task, step: int) -> list[list[float]] | None:
    """Contexts x actions, if the world has such a table and it is small enough to plot."""
    world, problem = task.world(0)
    if (
        not isinstance(world, World)
        or not 0 < problem.context_count * problem.action_count <= _PLOTTED_CELLS
    ):
        return None
    actions, contexts = np.arange(problem.action_count), range(problem.context_count)
    truths = (world.truth_at(problem.observation_at(context), step) for context in contexts)
    return [mean_of(truth, row, actions).tolist() for truth, row in truths]
