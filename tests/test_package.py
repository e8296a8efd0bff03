"""The package as users get it."""

import ast
import configparser
import graphlib
import inspect
import io
import os
import re
import shutil
import subprocess
import sys
from importlib.util import resolve_name

import pandas as pd
import pytest
from gymnasium.envs.registration import load_env_creator

import bandit_arena

FOLDERS = {name: f"bandit_arena.{name}" for name in ("core", "envs", "agents")}
FOLDERS["arena"] = "bandit_arena"


def imports_in(root, folder):
    """Each file's module, with every module that it imports anywhere and whether relatively."""
    for path in (root / folder).rglob("*.py"):
        package = ".".join([FOLDERS[folder], *path.parent.relative_to(root / folder).parts])
        module = f"{package}.{path.stem}".removesuffix(".__init__")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((module, alias.name, False) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), package)
                yield from ((module, f"{base}.{a.name}", node.level > 0) for a in node.names)


@pytest.mark.parametrize("folder", FOLDERS)
def test_imports_are_relative_inside_a_folder_and_only_there(root, folder):
    imports = [each for each in imports_in(root, folder) if each[1].startswith("bandit_arena")]
    assert imports
    for module, name, is_relative in imports:
        home = max((p for p in FOLDERS.values() if f"{name}.".startswith(f"{p}.")), key=len)
        assert is_relative == (home == FOLDERS[folder]), f"{module} imports {name}"


def test_no_module_imports_itself_by_any_way(root):
    """import-linter orders layers and compares siblings. This covers packages' own files too."""
    imports = [each for folder in FOLDERS for each in imports_in(root, folder)]
    modules = {module for module, _, _ in imports} | set(FOLDERS.values())
    order = graphlib.TopologicalSorter()
    for module, name, _ in imports:
        imported = name if name in modules else name.rpartition(".")[0]
        order.add(module, *[imported] * (imported in modules))
    ordered = list(order.static_order())
    assert ordered.index("bandit_arena.core.problem") < ordered.index("bandit_arena.api.evaluate")


def test_a_clones_scripts_run_the_clones_code_in_every_process(root, tmp_path):
    for name in (*FOLDERS, "checkout"):
        shutil.copytree(root / name, tmp_path / name, ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("evaluate.py", "setup.cfg"):
        shutil.copy(root / name, tmp_path)
    edited = tmp_path / "envs" / "engine" / "truth.py"
    edited.write_text(edited.read_text().replace("return anchor + noise", "return anchor * 0 + 7"))
    words = "--env linear(horizon=5) --agent first.py:First --runs 2 --jobs 2 --format csv"
    (tmp_path / "first.py").write_text(
        "class First:\n  __init__ = update = lambda *_: None\n  act = lambda *_: 0"
    )
    output = subprocess.check_output([sys.executable, "evaluate.py", *words.split()], cwd=tmp_path)
    assert pd.read_csv(io.BytesIO(output)).reward_rate.item() == 7


def test_every_folder_is_packaged(root):
    setup = configparser.ConfigParser()
    setup.read(root / "setup.cfg")
    found = {
        ".".join([package, *path.parent.relative_to(root / folder).parts])
        for folder, package in FOLDERS.items()
        for path in (root / folder).rglob("*.py")
    }
    assert set(setup["options"]["packages"].split()) == found


@pytest.mark.parametrize(
    "work",
    [
        "import gymnasium; gymnasium.make('bandit_arena:AdDesign-v0').reset()",
        "import bandit_arena.running.supervisor",  # Each chunk of a plug-in's runs pays for this.
    ],
)
def test_stepping_and_starting_a_plug_ins_process_load_nothing_heavy(work):
    code = (
        f"import sys; {work}; "
        "print(*{'torch', 'pandas', 'matplotlib', 'numba', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_installed_from_a_git_url_it_runs_beside_a_users_own_agents_and_envs(root, tmp_path, write):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in FOLDERS:
        shutil.copytree(
            root / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(root / name, source)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for words in (["init"], ["add", "."], [*author, "commit", "-m", "Test"]):
        subprocess.run(["git", *words], cwd=source, check=True, capture_output=True)
    install = [
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-compile",
        "--target",
        site,
    ]
    subprocess.run(
        [sys.executable, "-m", *install, f"git+{source.as_uri()}"], check=True, capture_output=True
    )
    assert {path.name.partition("-")[0] for path in site.iterdir()} == {"bandit_arena", "bin"}

    # Files in the way of every cache folder make the install read-only, even for root.
    for folder in {path.parent for path in site.rglob("*.py")}:
        (folder / "__pycache__").touch()
    no_folder = str(write("not-a-folder", ""))
    environment = os.environ | {
        "PYTHONPATH": str(site),
        "XDG_CACHE_HOME": no_folder,
        "NUMBA_CACHE_DIR": "",
    }
    write("project/envs/__init__.py", "raise ImportError('these are not ours')")
    checked = f"import bandit_arena\nassert bandit_arena.__file__.startswith({str(site)!r})\n"
    write("project/agents.py", checked + (root / "examples" / "my_agent.py").read_text())
    arguments = (
        "evaluate --env ads --agent random agents:MyAgent --runs 2 --horizon 50 --jobs 1 --out out"
    )
    done = subprocess.run(
        [sys.executable, site / "bin" / "bandit-arena", *arguments.split()],
        cwd=tmp_path / "project",
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "agents:MyAgent" in (tmp_path / "project" / "out" / "report.html").read_text()


def test_every_public_name_has_a_docstring():
    modules = [
        getattr(bandit_arena, name) for name in ("agents", "envs", "plots", "sb3", "wrappers")
    ]
    names = [(m, n) for m in (bandit_arena, *modules) for n in m.__all__]
    names += [(modules[0], name) for name in dir(modules[0])]
    public = [getattr(*each) for each in names]
    public += map(load_env_creator, bandit_arena.envs.ENTRY_POINTS.values())
    missing = []
    for each in filter(lambda value: inspect.isclass(value) or inspect.isfunction(value), public):
        missing += [each.__name__] * (
            not each.__doc__ or each.__doc__.startswith(f"{each.__name__}(")
        )
        for cls in getattr(each, "__mro__", ()):
            members = vars(cls).items() if cls.__module__.startswith("bandit_arena") else ()
            for name, member in members:
                is_code = inspect.isroutine(member) or isinstance(member, property)
                if is_code and name[0] != "_" and not inspect.getdoc(getattr(cls, name)):
                    missing.append(f"{cls.__name__}.{name}")
    assert len(public) > 80 and not missing


@pytest.mark.parametrize("subcommand", [[], ["evaluate"], ["train"]])
def test_version_flag_prints_the_latest_changelog_version(root, command, subcommand):
    changelog_version = re.search(r"^## (\S+)", (root / "CHANGELOG.md").read_text(), re.MULTILINE)[
        1
    ]
    assert bandit_arena.__version__ == changelog_version
    assert command(*subcommand, "--version").stdout == f"bandit-arena {changelog_version}\n"
