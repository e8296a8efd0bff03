"""`train`: one agent learns in one world, with checkpoints."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from bandit_arena.agents import NotApplicable
from bandit_arena.agents.catalog import built_in_name
from bandit_arena.agents.loading import load_agent
from bandit_arena.core import checks
from bandit_arena.core.aliases import FilePath
from bandit_arena.core.problem import Problem

from ..data.records import several
from ..entrants import class_named, make_entrant
from ..results.results import Results
from ..results.training import Training, TrainingRecord
from ..running.facts import facts_of
from ..running.failures import summary_of, traceback_of
from ..running.storage import provenance
from ..running.storage.folder import REPORT, results_folder
from ..running.storage.manifest import Manifest, PairRecord, Settings
from ..running.storage.store import Store
from ..running.tally import Tally
from ..tasks.log_task import LogTask
from ..tasks.making import make_task
from ..tasks.task import Task
from ..training.checkpoints import Checkpoints, claimed, files_to_write
from ..training.feeding import feed_log
from ..training.history import History
from ..training.learning import learn, true_means
from ..training.newcomers import growth_note
from ..training.origin import evidence_of, in_training_world, is_same_problem, task_of
from .make_agent import make_agent
lazy from ..report.publish import publish_training

DEFAULT_TASK, DEFAULT_AGENT = "AdDesign-v0", "structured"


def train(
    task: Any = None,
    agent: Any = None,
    steps: int | None = None,
    seed: int | None = None,
    *,
    horizon: int | None = None,
    history: Any = None,
    columns: Mapping[str, Any] | None = None,
    new: Sequence[str] | str = (),
    resume: FilePath | None = None,
    save: FilePath | None = None,
    out: FilePath | None = None,
    overwrite: bool = False,
    progress: bool | None = None,
    command: str | None = None,
) -> Training:
    """Trains one agent in one world.

    Args:
        task, agent: Named as for `evaluate`. By default `structured` on `AdDesign-v0`.
            From a log, the agent learns every row and takes no steps.
        steps: Decisions to take. By default the horizon, or none after a history.
        seed: Fixes the world, the luck and the agent. 0 by default.
        horizon: The horizon that the agent plans for.
        history: A table of past outcomes to learn from first, or a list of tables.
        columns: Its own names for context, action, reward, count, time, adjust or a factor.
        new: Names in the history that are new to a resumed agent, though they look misspelled.
        resume: A saved agent that carries on in its own world, and is saved back by default.
            With it, `agent` may only name the class of your own that the file holds. It is
            extended to any names that its history adds.
        save: A file for the agent, which is rewritten every few seconds while it trains.
        out: A folder for the agent, its results and a report.
        overwrite: Allows replacing another saved agent. No other file is ever replaced.
        progress: Whether to show a bar. By default, only in a terminal.
        command: Shown in the report.
    """
    if columns and history is None:
        raise ValueError("columns names those of a history: give one")
    if new and (history is None or resume is None):
        raise ValueError("new names what a history adds to a resumed agent: give both")
    if resume is not None and not (seed is None and horizon is None):
        raise ValueError("a resumed agent keeps its own seed and horizon")
    files = files_to_write(save, out, resume)
    in_new_folder = [file for file in files if not file.parent.is_dir()]
    with ExitStack() as stack:
        for file in (file for file in files if file not in in_new_folder):
            stack.enter_context(claimed(file, resume, overwrite))
        if resume is None:
            seed = checks.whole_number("seed", 0 if seed is None else seed, low=0)
            chosen = make_task(DEFAULT_TASK if task is None else task, horizon=horizon)
            chosen = in_training_world(chosen, seed)
            label, learner = _new_learner(DEFAULT_AGENT if agent is None else agent, chosen, seed)
        else:
            learner = load_agent(resume, None if agent is None else class_named(agent))
            chosen = task_of(learner, task, str(resume), acts=history is None or bool(steps))
            label = built_in_name(type(learner)) or type(learner).__name__
            seed = learner.training.get("seed", 0)
        problem = chosen.world(0)[1]
        if chosen.is_replayed and (steps or (resume is not None and history is None)):
            raise ValueError("a log is learned once, with no steps. Give later rows as a history")
        must_step = history is None and not chosen.is_replayed
        steps = problem.horizon * must_step if steps is None else steps
        steps = checks.whole_number("steps", steps, int(must_step), checks.MAX_HORIZON)
        # With no steps to take, what the task's own data and worlds are like is beside the point.
        notes, past = chosen.notes * bool(steps), None
        if history is not None:
            past = History(history, problem, columns or {}, evidence_of(chosen))
        if past and resume is not None:
            learner, added = _grown(learner, problem, past, several("new", new), steps)
            problem, notes = learner.problem, notes + added
        checkpoints = Checkpoints(learner, chosen, seed, files)
        if checkpoints.why_not_saved:
            if save or resume or built_in_name(type(learner)):
                raise ValueError(f"{label} cannot be saved: {checkpoints.why_not_saved}")
            notes.append(f"It is not saved: {checkpoints.why_not_saved}")
        if isinstance(chosen, LogTask) and resume is None:
            notes += feed_log(learner, chosen.env)
        if past:
            notes = list(dict.fromkeys([*notes, *past.teach(learner, problem)]))

        folder, store = stack.enter_context(results_folder(out, [REPORT]))
        for file in in_new_folder:
            stack.enter_context(claimed(file, resume, overwrite))
        if Manifest.read(store) and not store.read("training"):
            raise ValueError(f"{out} holds a leaderboard: choose another folder")
        tally, snapshots = learn(learner, chosen, seed, steps, checkpoints, progress)
        versions = provenance.versions(with_torch=hasattr(learner, "algorithm"))
        settings = Settings(
            seed=seed, suite=None, trained=False, command=command, versions=versions
        )
        last_step = max(checkpoints.first_step + steps - 1, 0)
        record: TrainingRecord = {
            "task": chosen.label,
            "agent": label,
            "steps": steps,
            "notes": notes,
            "settings": settings,
            "snapshots": snapshots,
            "means": true_means(chosen, last_step) if is_same_problem(problem, chosen) else None,
            "saved": [str(file) for file in checkpoints.files],
        }
        training = Training(learner, problem, _stored_run(store, chosen, record, tally), record)
        if folder:
            publish_training(training, folder)
    return training


def _new_learner(agent: Any, task: Task, seed: int) -> tuple[str, Any]:
    label = make_entrant(agent).label
    try:
        return label, make_agent(agent, task.world(0)[1], seed)
    except NotApplicable as refusal:
        raise NotApplicable(f"{label} does not apply to {task.label}: {refusal}") from None
    except ValueError as error:
        raise ValueError(f"{label}: {error}") from None
    except Exception as error:
        raise ValueError(f"{label} failed: {summary_of(error)}\n{traceback_of(error)}") from None


def _grown(
    agent: Any, stated: Problem, history: History, vouched: Sequence[str], steps: int
) -> tuple[Any, list[str]]:
    """The agent with room for all of the history's names, and notes on those that are new."""
    problem = agent.problem
    if stated.action_coordinates is not None or stated.context_coordinates is not None:
        problem = replace(stated, horizon=problem.horizon)  # Only the task knows where places are.
    problem = history.widened(problem, vouched)
    if not (notes := growth_note(agent.problem, problem)):
        return agent, []
    if steps:
        raise ValueError(f"{' '.join(notes)} Its world has no such names, so it can take no steps")
    return agent.extended(problem), notes


def _stored_run(store: Store, task: Task, record: TrainingRecord, tally: Tally) -> Results | None:
    store.write("training", record)
    if not tally.done:
        Manifest.remove(store)
        return None
    pair = PairRecord(task.label, record["agent"], key="training", runs=1)
    facts = replace(facts_of(task), horizon=tally.done)
    manifest = Manifest(record["settings"], {task.label: facts}, [pair])
    store.add(pair.key, [tally.score(0)])
    manifest.write(store)
    return Results(store, manifest)
