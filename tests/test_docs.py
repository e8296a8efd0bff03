"""The manual's code and the worked examples run."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import gymnasium
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    for line in "".join(blocks(page, "bash")).splitlines():
        words = shlex.split(line, comments=True)
        if words[:1] == ["bandit-arena"]:
            yield words[1:]
        elif words[:2] in (["python", "evaluate.py"], ["python", "train.py"]):
            yield [words[1].removesuffix(".py"), *words[2:]]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python")], ids=lambda page: page.name
)
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)
    gymnasium.registry.pop("SendTime-v0", None)


@pytest.mark.parametrize("page", [p for p in PAGES if any(commands(p))], ids=lambda page: page.name)
def test_commands_run(page, cli, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for words in commands(page):
        if words[0] == "evaluate":  # Smaller, and otherwise as written.
            words += ["--runs", "2", "--jobs", "1"]
            words += ["--horizon", "100"] * ("--trained" not in words)
            words += ["--agent", "random"] * ("--suite" in words)
        status, output, errors = cli(*words)
        assert status == 0 and output, errors


@every_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


@pytest.mark.parametrize(
    ("page", "example"),
    [("environments", "my_env"), ("writing-an-agent", "my_agent"), ("fast-agents", "fast_agent")],
)
def test_quoted_examples_are_the_files(page, example):
    code = (ROOT / "examples" / f"{example}.py").read_text().split("\n", 2)[2]
    assert code in blocks(ROOT / "docs" / f"{page}.md", "python")


def test_the_campaign_prints_what_the_manual_shows(cli, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    page = ROOT / "docs" / "advice.md"
    printed = "".join(cli(*words)[1] for words in commands(page) if words[0] == "recommend")
    shown = "".join(blocks(page, "text")).splitlines()
    assert len(shown) > 10 and set(shown) <= {line.rstrip() for line in printed.splitlines()}


def run_example(name, folder, capsys):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))["main"](folder)
    assert (folder / f"{name}.png").stat().st_size > 50_000
    return capsys.readouterr().out


def test_the_ad_tutorial_shows_that_proportional_never_stops_paying(tmp_path, capsys):
    output = run_example("ad_tutorial", tmp_path, capsys)
    thompson, proportional = map(float, re.findall(r"has ([\d.]+) times the regret", output))
    assert "red / large" in output and thompson < 4 and proportional > 50


def test_the_regions_tutorial_shows_that_a_near_region_pulls_harder(tmp_path, capsys):
    output = run_example("regions_tutorial", tmp_path, capsys)
    near, far = map(int, re.findall(r"makes that (\d+)%", output))
    assert near > far + 15 and far > 33
