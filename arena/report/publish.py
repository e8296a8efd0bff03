"""Writes tables, the report and exported figures into an output folder."""

from collections.abc import Sequence

from .. import text
from ..results.results import Results
from ..results.training import Training
from ..running.storage.folder import REPORT, OutputFolder
from .page import Page, leaderboard_page, training_page


def publish_leaderboard(
    results: Results, folder: OutputFolder, figures: Sequence[str] = ()
) -> None:
    folder.write("runs.csv", text.csv_text(results.runs).encode())
    folder.write("leaderboard.csv", text.csv_text(results.leaderboard).encode())
    if results.overall is None:
        folder.remove("overall.csv")
    else:
        folder.write("overall.csv", text.csv_text(results.overall).encode())
    _publish(leaderboard_page(results), folder, figures)


def publish_training(training: Training, folder: OutputFolder, figures: Sequence[str] = ()) -> None:
    _publish(training_page(training), folder, figures)


def _publish(page: Page, folder: OutputFolder, figures: Sequence[str]) -> None:
    folder.write(REPORT, page.html().encode())
    for number, section in enumerate(page.sections, 1):
        for position, chart in enumerate(section.charts):
            stem = f"figures/{number}-{text.for_file_name(section.name)}-{chart.name}"
            repeats = sum(each.name == chart.name for each in section.charts[:position])
            stem += f"-{repeats + 1}" * bool(repeats)
            for format in figures:
                folder.write(f"{stem}.{format}", chart.rendered(format))
