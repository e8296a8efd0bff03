"""What is stored of a leaderboard besides its runs: enough to rank and plot them again."""

from dataclasses import asdict, dataclass
from typing import Any, NotRequired, Self, TypedDict

from .store import Store

_DOCUMENT = "leaderboard"


class Sweep(TypedDict):
    option: str
    values: list[Any]
    tasks: dict[str, list[str]]
    """For each task that was swept, its label at each value."""


class Settings(TypedDict):
    """Users read this one by key, and may add keys of their own."""

    seed: int
    suite: str | None
    trained: bool
    command: str | None
    versions: dict[str, str]
    runs: NotRequired[int | None]
    changes: NotRequired[dict[str, float]]
    sweep: NotRequired[Sweep]


class Logged(TypedDict):
    """What a log itself earned per row, and how far its replays can be trusted."""

    rows: int
    value: float
    low: float
    high: float
    extremes: list[float]
    """Of its rewards."""
    share: float
    """Of its rows that one run may read."""
    hidden: float
    """How many of a row's actions had no chance, on average, though no one can say which."""


@dataclass(frozen=True)
class TaskFacts:
    horizon: int
    feedback: str
    truth: str
    """What regret is measured against: "means", "hindsight" or "none"."""
    one_world: bool
    successes: bool
    """Whether rewards lie in [0, 1]."""
    levels: dict[str, list[str]]
    """Per factor, where they are few enough for their traffic to be kept."""
    challenge: str | None
    notes: list[str]
    log: Logged | None = None
    recipe: dict[str, Any] | None = None
    """How to make it again, if that runs no code of the user's."""
    ignores_seed: bool = False
    """Whether the runs may share their noise, so that no interval or significance test holds."""


@dataclass(frozen=True)
class PairRecord:
    task: str
    agent: str
    key: str
    runs: int
    status: str = "ok"
    note: str = ""
    traceback: str = ""
    fingerprint: str | None = None
    pretrained: bool = False
    recipe: dict[str, Any] | None = None
    """A built-in agent's name and options, if those are plain values."""


@dataclass(frozen=True)
class Manifest:
    settings: Settings
    tasks: dict[str, TaskFacts]
    pairs: list[PairRecord]

    @classmethod
    def read(cls, store: Store) -> Self | None:
        stored: dict[str, Any] | None = store.read(_DOCUMENT)
        if stored is None:
            return None
        tasks = {label: TaskFacts(**facts) for label, facts in stored["tasks"].items()}
        return cls(stored["settings"], tasks, [PairRecord(**pair) for pair in stored["pairs"]])

    def write(self, store: Store) -> None:
        store.write(_DOCUMENT, asdict(self))

    @staticmethod
    def remove(store: Store) -> None:
        store.write(_DOCUMENT, None)
