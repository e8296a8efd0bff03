"""Plays every run that the store lacks, and stores each chunk as it finishes."""

import numpy as np

from bandit_arena.agents import NotApplicable

from ..brackets import as_recipe
from ..entrants import Entrant, option_defaults
from . import workers
from .failures import Setback
from .runner import Runner
from .storage import provenance
from .storage.input_record import InputRecord
from .storage.manifest import PairRecord
from .storage.store import Store
from .supervisor import play_anywhere
from .work import DEFAULT_TIMEOUT, Chunk, Here, Pair, Plan


def screen(plan: Plan) -> None:
    """Raises on mistakes in the command, and sets aside pairs that cannot run, before any work."""
    loading: dict[Entrant, Setback | None] = {}
    for position, pair in enumerate(plan.pairs):
        entrant = pair.entrant
        try:
            if entrant.snapshot and entrant.snapshot.is_superseded:
                pair.isolates_runs = True
            no_runs = plan.chunk(position, [])
            if entrant.why_missing:
                pair.setback = Setback("not installed", entrant.why_missing)
            elif entrant.is_built_in:
                entrant.factory()(pair.task.problem, np.random.default_rng(0), **entrant.options)
            elif entrant.is_named_code:
                if entrant not in loading:
                    loading[entrant] = play_anywhere(no_runs).setback
                pair.setback = loading[entrant]
            else:
                entrant.factory()
            if pair.setback and pair.setback.status == "misnamed":
                raise ValueError(pair.setback.reason)
        except NotApplicable as refusal:
            pair.setback = Setback("not applicable", str(refusal))
        except ValueError as error:
            raise ValueError(f"{entrant.label}: {error}") from None


def options_of(entrant: Entrant) -> list[str] | None:
    """The names of those that it takes. None if it takes any, or fails to load."""
    if not entrant.is_named_code:
        known = option_defaults(entrant.factory())
        return None if known is None else list(known)
    return play_anywhere(
        Chunk(0, Here(None), entrant.payload, 0, [], DEFAULT_TIMEOUT, False)
    ).options


def play_all(plan: Plan, store: Store, progress: bool | None) -> list[PairRecord]:
    for position, pair in enumerate(plan.pairs):
        pair.key = str(position)
        if store.path and not pair.setback:
            _find_in(store, pair, plan.seed)
    with workers.ending_on_sigterm():
        Runner(plan, store).run_missing(progress)
    return [_record_of(pair, plan.runs, is_kept=store.path is not None) for pair in plan.pairs]


def _find_in(store: Store, pair: Pair, seed: int) -> None:
    """Gives it the key under which any earlier command stored the very same runs."""
    pair.key = provenance.pair_key(pair.task, pair.entrant, seed)
    fingerprints = (pair.task.fingerprint, pair.entrant.fingerprint)
    if any(each.has_users_code for each in fingerprints):
        pair.inputs = InputRecord(store, pair.key, fingerprints)
        pair.key = pair.inputs.key


def _record_of(pair: Pair, runs: int, is_kept: bool) -> PairRecord:
    entrant = pair.entrant
    status, note, traceback, _ = pair.setback or Setback("ok", pair.get_note())
    fingerprint = (
        provenance.agent_fingerprint(entrant) if is_kept and not entrant.why_missing else None
    )
    recipe = as_recipe(entrant.source, entrant.options) if entrant.is_built_in else None
    outcome = status, note, traceback, fingerprint, entrant.is_pretrained, recipe
    return PairRecord(pair.task.label, entrant.label, pair.key, runs, *outcome)
