"""What `tune` returns."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from .. import text
from ..entrants import Entrant
from .results import Results


@dataclass(frozen=True, repr=False)
class Tuning:
    """The options that `tune` chose, and how all of them fared."""

    best: dict[str, Any]
    """The chosen options."""
    agent: Entrant
    """The agent with those options, for `evaluate`, `train` or `make_agent`."""
    table: pd.DataFrame
    """A row per combination, best first. One whose `rank_low` is 1 may be as good as the first."""
    results: Results
    """The leaderboard of all combinations, on the worlds of the tuning."""

    def __repr__(self) -> str:
        return f"{self.results}\n\nChosen: {text.printable(self.agent.label)}"
