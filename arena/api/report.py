"""`report`: the page and the figures again, from stored results."""

from collections.abc import Sequence
from pathlib import Path

from bandit_arena.agents.loading import load_agent
from bandit_arena.core import checks
from bandit_arena.core.aliases import FilePath

from ..report.figures import FORMATS
from ..report.publish import publish_leaderboard, publish_training
from ..results.results import results_in
from ..results.training import Training
from ..running.storage.folder import AGENT_FILE, REPORT, OutputFolder
from ..running.storage.store import FILE_NAME


def report(path: FilePath, figures: Sequence[str] = ()) -> Path:
    """Rebuilds a folder's report from its stored results, and exports figures in these formats."""
    for format in set(figures) - set(FORMATS):
        raise ValueError(checks.unknown("figure format", format, FORMATS))
    if not (Path(path) / FILE_NAME).is_file():
        raise ValueError(f"there are no results in {path}")
    with OutputFolder(path, [REPORT]) as folder:
        record = folder.store.read("training")
        if record is None:
            publish_leaderboard(results_in(folder.store), folder, figures)
        elif not record["saved"]:
            raise ValueError(f"{path} holds no saved agent to rebuild the report from")
        else:
            agent = load_agent(folder.path / AGENT_FILE)
            results = results_in(folder.store) if record["steps"] else None
            publish_training(Training(agent, agent.problem, results, record), folder, figures)
    return Path(path) / REPORT
