"""`tune`: picks an agent's options from a grid."""

from collections.abc import Mapping
from typing import Any

from bandit_arena.core.aliases import FilePath

from ..contests.effort import Effort
from ..contests.lineup import checked_grid, swept_tasks, terms_given
from ..contests.tuning import tuning_of
from ..entrants import make_entrant
from ..results.tuning import Tuning


def tune(
    agent: Any,
    tasks: Any,
    grid: Mapping[str, Any],
    runs: int | None = None,
    seed: int = 0,
    jobs: int = 1,
    *,
    horizon: int | None = None,
    delay: float | None = None,
    random_delay: bool | None = None,
    batch: int | None = None,
    out: FilePath | None = None,
    timeout: float | None = None,
    cluster: Any = None,
    progress: bool | None = None,
) -> Tuning:
    """Plays every combination of the grid, as in `{"alpha": [0.1, 1]}`, and picks the best.

    Its worlds and luck are apart from those of any leaderboard, at any seed. The other arguments
    are those of `evaluate`.
    """
    entrant, grid = make_entrant(agent), checked_grid("the grid", grid)
    entrant.require_installed()
    made, _ = swept_tasks(tasks, None, terms_given(horizon, delay, random_delay, batch))
    effort = Effort.checked([entrant], runs, seed, jobs, timeout, cluster, out, progress)
    return tuning_of(entrant, made, grid, effort)
