"""The work of a leaderboard: what is to be played, the chunks that go out, and what returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..entrants import Entrant
from ..tasks.task import Task
from ..usercode.inputs import Inputs
from ..usercode.payload import SerializedPayload
from .failures import Setback
from .storage.input_record import InputRecord
from .storage.store import Score

DEFAULT_TIMEOUT = 1800.0
ISOLATION_NOTE = (
    "A repeated run gave another result, so each run had its own process. To avoid that cost, "
    "keep all state in the agent instance and draw only from its rng."
)


class Here(NamedTuple):
    """Stands for a payload that need not travel."""

    value: Any
    has_users_code: bool = True

    def load_payload(self) -> Any:
        return self.value


class Chunk(NamedTuple):
    """Some runs of one agent on one task: the unit that is scheduled, played and stored."""

    pair: int
    """Its pair's position."""
    task: SerializedPayload | Here
    agent: SerializedPayload | Here
    """Holds `(source, options)`."""
    seed: int
    runs: Sequence[int]
    timeout: float | None
    """Seconds per run. A chunk that has one is played in a supervised process."""
    watch: bool
    """Whether to note the files that are opened."""
    repeats_first_run: bool = False
    """Whether to execute the first run again after the others, and compare the two results."""
    environment: dict[str, str] | None = None
    """The environment variables of its supervised process, if not those of the process's parent."""


@dataclass
class Outcome:
    pair: int
    scores: list[Score] = field(default_factory=list)
    setback: Setback | None = None
    seconds_per_run: float = 0.0
    startup_seconds: float = 0.0
    inputs: Inputs = field(default_factory=Inputs)
    options: list[str] | None = None
    """The names of the agent's, if it lists them."""
    is_repeatable: bool = True
    """False if the repeated first run gave another result."""
    note: str = ""
    """What a reader of these results should know about the agent."""


@dataclass(eq=False)
class Pair:
    """One agent on one task, and how far it has come."""

    task: Task
    entrant: Entrant
    setback: Setback | None = None
    key: str = ""
    """Names its results in the store."""
    inputs: InputRecord | None = None
    """Where results are kept and users' code runs, the files that it has opened."""
    missing: Sequence[int] = ()
    untimed_size: int = 2
    """Runs in its next chunk, while none has come back. Two tell playing from starting up."""
    seconds_per_run: float | None = None
    startup_seconds: float = 0.0
    note: str = ""
    isolates_runs: bool = False
    """Whether each run gets its own process, because runs that share one are not repeatable."""
    needs_restart: bool = False
    """Whether its runs have just been found not to be repeatable, so that no more are scheduled."""

    def get_note(self) -> str:
        """Return what a reader of its results should know."""
        return " ".join(filter(None, [self.note, ISOLATION_NOTE if self.isolates_runs else ""]))

    def record(self, outcome: Outcome) -> None:
        # The earliest failing run is the one reported, however the chunks happened to finish.
        if outcome.setback and (self.setback is None or outcome.setback.run < self.setback.run):
            self.setback = outcome.setback
        if outcome.scores:
            self.seconds_per_run = outcome.seconds_per_run
            self.startup_seconds = outcome.startup_seconds


@dataclass(frozen=True)
class Plan:
    pairs: list[Pair]
    runs: int
    seed: int
    jobs: int
    timeout: float | None
    cluster: Any

    def uses_caller_process(self, pair: Pair) -> bool:
        """Return whether the pair's runs execute in this process, where a debugger reaches them."""
        if self.jobs > 1 or self.cluster is not None or pair.isolates_runs:
            return False
        return pair.entrant.is_built_in or not (self.timeout or pair.entrant.is_named_code)

    def chunk(self, position: int, runs: Sequence[int], *, supervised: bool = False) -> Chunk:
        """Raises if the pair must go to another process and cannot be sent."""
        pair = self.pairs[position]
        entrant = pair.entrant
        watch = pair.inputs is not None
        if self.uses_caller_process(pair) and not supervised:
            agent = Here((entrant.source, entrant.options))
            return Chunk(position, Here(pair.task), agent, self.seed, runs, None, watch)
        local_snapshot = entrant.snapshot if self.cluster is None else None
        return Chunk(
            pair=position,
            task=pair.task.payload,
            agent=entrant.payload,
            seed=self.seed,
            runs=runs,
            timeout=None if entrant.is_built_in else self.timeout or DEFAULT_TIMEOUT,
            watch=watch,
            repeats_first_run=entrant.is_plugin and len(runs) > 1,
            environment=local_snapshot.environment if local_snapshot else None,
        )
