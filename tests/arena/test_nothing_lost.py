"""Stored results: reused when they should be, never stale, and safe from interruptions."""

import os
import random
import resource
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pandas as pd
import pytest

from bandit_arena import evaluate, load_agent, load_results
from bandit_arena.report import publish
from bandit_arena.running.storage.store import Store

LOGGING_AGENT = """
import time
from helper import ARM

class Agent:
    def __init__(self, problem, rng, log, pause=0):
        self.rng = rng
        time.sleep(pause)
        with open(log, "a") as file:
            print(rng.bit_generator.seed_seq.entropy, file=file)

    def act(self, observation):
        return ARM if self.rng.random() < 0.5 else 0

    def update(self, observation, action, reward):
        pass
"""


@pytest.fixture
def logged(write):
    """A plug-in, and a function that says how many runs it has started since it was last asked."""
    write("helper.py", "ARM = 1")
    log = write("log.txt", "")

    def played():
        count = len(set(log.read_text().split()))  # The independence check repeats a run.
        log.write_text("")
        return count

    return f"{write('agent.py', LOGGING_AGENT)}:Agent(log={str(log)!r})", played


@pytest.fixture
def without_report(monkeypatch):
    monkeypatch.setattr(publish, "_publish", lambda *_: None)


def count_lines(path):
    return len(path.read_text().splitlines())


def numbers(folder):
    return pd.read_csv(folder / "runs.csv", dtype=str).drop(columns="seconds")


def start(folder, *arguments, **options):
    words = [sys.executable, "-m", "bandit_arena", *map(str, arguments)]
    return subprocess.Popen(
        words, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.usefixtures("without_report")
def test_only_what_is_new_or_changed_is_played(logged, write, tmp_path):
    agent, played = logged
    data = write("data.csv", "ad,clicks,impressions\na,5,100\nb,9,100\n")
    problem = write("ads.toml", 'env = "ads-from-data"\ndata = "data.csv"\nfactors = ["ad"]')

    def run(task="bernoulli", agents=agent, runs=3, **settings):
        evaluate(task, agents, runs, out=tmp_path / "out", **{"horizon": 10} | settings)
        return played()

    assert [run(), run(), run(agents=["random", agent]), run(runs=5), run(runs=2)] == [
        3,
        0,
        0,
        2,
        0,
    ]
    assert len(numbers(tmp_path / "out")) == 2
    assert [run(seed=1), run(horizon=11), run(delay=1), run("bernoulli(arms=4)")] == [3] * 4
    assert run(agents=agent.replace(")", ", pause=0.001)")) == 3
    write("unrelated.py", "")
    assert run() == 0
    write("helper.py", "ARM = 2")
    assert run() == 3

    write(
        "agent.py",
        LOGGING_AGENT.replace("return ARM if self.rng.random() < 0.5 else 0", "return [0]"),
    )
    assert [run(problem), run(problem)] == [3, 0]
    data.write_text(data.read_text().replace("9", "8"))
    assert run(problem) == 3


def test_a_class_in_a_script_is_reused_until_it_or_its_helper_changes(logged, write, tmp_path):
    _, played = logged
    script = LOGGING_AGENT.replace("from helper import ARM", "import helper").replace(
        "ARM", "helper.ARM"
    )
    script += """
import functools, bandit_arena, bandit_arena.report.publish as publish
publish._publish = lambda *_: None
bandit_arena.evaluate("linear", functools.partial(Agent, log="log.txt"), 2, out="out", horizon=5)
"""

    def run(text):
        subprocess.run([sys.executable, "-B", write("script.py", text)], cwd=tmp_path, check=True)
        return played()

    assert [run(script), run(script), run(script.replace("0.5", "0.6"))] == [2, 0, 2]
    write("helper.py", "ARM = 2")
    assert run(script) == 2


def test_one_job_two_jobs_and_twelve_kills_give_identical_numbers(logged, cli, tmp_path):
    agent, played = logged
    agents = [agent.replace(")", ", pause=0.04)"), "thompson"]
    arguments = ["evaluate", "--env", "bernoulli(horizon=50)", "--runs", 100, "--agent", *agents]
    assert cli(*arguments, "--jobs", 1, "--out", "one")[0] == 0
    played()

    chance, log = random.Random(0), tmp_path / "log.txt"
    for kill in range(12):
        process = start(tmp_path, *arguments, "--jobs", 1 + kill % 2, "--out", "killed")
        if kill % 4 > 1:  # Half die while starting or finishing, and half in the thick of it.
            played()
            wait_for(lambda p=process: log.stat().st_size or p.poll() is not None)
        time.sleep(chance.uniform(0.1, 1.2))
        process.kill()
        process.communicate(timeout=30)  # Returns only once every worker has gone too.
    played()
    assert cli(*arguments, "--jobs", 2, "--out", "killed")[0] == 0
    assert played() < 100
    pd.testing.assert_frame_equal(numbers(tmp_path / "killed"), numbers(tmp_path / "one"))
    assert not list((tmp_path / "killed").glob(".*"))


def test_ctrl_c_keeps_what_was_finished_and_a_second_command_is_refused(logged, cli, tmp_path):
    agent, played = logged
    slow = agent.replace(")", ", pause=0.1)")
    arguments = ["evaluate", "--env", "bernoulli", "--agent", slow, "--out", "out"]
    process = start(tmp_path, *arguments, "--runs", 2000, start_new_session=True)
    wait_for(lambda: count_lines(tmp_path / "log.txt") > 12)
    status, _, errors = cli(*arguments)
    assert status == 2 and "another command is using" in errors

    os.killpg(process.pid, signal.SIGINT)
    _, errors = process.communicate(timeout=30)
    assert process.returncode == 130 and "Traceback" not in errors and "are kept" in errors
    played()
    assert cli(*arguments, "--runs", 2)[0] == 0
    assert played() == 0


def test_a_full_disk_is_a_clear_error_and_the_same_command_finishes(cli, command, tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    arguments = ["evaluate", "--env", "ads-tutorial", "--agent", "random", "--jobs", 1]
    assert cli(*arguments, "--out", "roomy")[0] == 0
    full = command(*arguments, "--out", "out", preexec_fn=small_disk)
    assert full.returncode == 2 and "cannot write" in full.stderr and "Traceback" not in full.stderr
    assert cli(*arguments, "--out", "out")[0] == 0
    pd.testing.assert_frame_equal(numbers(tmp_path / "out"), numbers(tmp_path / "roomy"))


@pytest.mark.parametrize("name", ["runs.csv", "report.html", "results.sqlite"])
def test_files_that_are_not_ours_are_never_overwritten(write, name):
    theirs = write(f"out/{name}", "precious " * 100)
    with pytest.raises(ValueError, match=name):
        evaluate("ads", "random", out=theirs.parent)
    assert theirs.read_text() == "precious " * 100
    assert [path.name for path in theirs.parent.iterdir()] == [name]


@pytest.mark.usefixtures("without_report")
def test_a_file_edited_since_is_no_longer_ours(tmp_path):
    evaluate("ads", "random", 2, out=tmp_path)
    (tmp_path / "leaderboard.csv").write_text("my notes")
    with pytest.raises(ValueError, match="edited since"):
        evaluate("ads", "random", 3, out=tmp_path)


@pytest.mark.usefixtures("without_report")
def test_stored_results_reload_and_newer_or_damaged_ones_are_refused(tmp_path):
    results, path = (
        evaluate("ads", ["random", "nearest"], 30, out=tmp_path),
        tmp_path / "results.sqlite",
    )
    pd.testing.assert_frame_equal(load_results(tmp_path).leaderboard, results.leaderboard)
    assert {"numpy", "bandit-arena"} <= results.settings["versions"].keys()
    whole = path.read_bytes()
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(ValueError, match=r"version 99.*upgrade"):
        load_results(tmp_path)
    path.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(ValueError, match="truncated"):
        Store(path)


def test_an_interrupted_training_keeps_its_last_checkpoint(cli, tmp_path):
    process = start(
        tmp_path, "train", "--agent", "thompson", "--steps", "1e10", "--save", "agent.npz"
    )
    wait_for((tmp_path / "agent.npz").exists)
    process.kill()
    process.communicate()
    agent = load_agent(tmp_path / "agent.npz")
    belief, steps = agent.policy.belief, agent.training["steps"]
    assert (belief.alpha + belief.beta - 2).sum() == steps > 0
    assert cli("train", "--resume", "agent.npz", "--steps", 10)[0] == 0
    assert load_agent(tmp_path / "agent.npz").training["steps"] == steps + 10


@pytest.mark.usefixtures("without_report")
def test_dask_gives_the_same_numbers_though_a_worker_dies_and_the_files_are_gone(
    logged, tmp_path, root
):
    from threading import Thread

    from distributed import Client, LocalCluster

    agent, _ = logged
    tasks = ["pewter", str(root / "examples" / "requests.toml")]
    entrants = ["thompson", agent.replace(")", ", pause=0.05)")]
    evaluate(tasks, entrants, 20, horizon=100, out=tmp_path / "local")
    (tmp_path / "log.txt").write_text("")

    def sabotage():
        wait_for(lambda: count_lines(tmp_path / "log.txt") > 3)
        for name in ("agent.py", "helper.py"):  # From now on workers have only what was sent.
            (tmp_path / name).unlink()
        os.kill(victim, signal.SIGKILL)

    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "n_workers": 2,
        "threads_per_worker": 1,
    }
    with LocalCluster(**local) as cluster, Client(cluster) as client:
        victim = min(client.run(os.getpid).values())
        saboteur = Thread(target=sabotage)
        saboteur.start()
        evaluate(
            tasks,
            entrants,
            20,
            horizon=100,
            out=tmp_path / "dask",
            cluster=cluster.scheduler_address,
        )
        saboteur.join()
        assert victim not in client.run(os.getpid).values()
    pd.testing.assert_frame_equal(numbers(tmp_path / "dask"), numbers(tmp_path / "local"))


def test_a_second_training_of_one_file_is_refused(cli, tmp_path):
    cli("train", "--agent", "thompson", "--steps", 5, "--save", "agent.npz")
    (tmp_path / "link.npz").symlink_to("agent.npz")
    before = (tmp_path / "agent.npz").stat().st_mtime_ns
    process = start(tmp_path, "train", "--resume", "agent.npz", "--steps", "1e10")
    try:
        wait_for(
            lambda: any(tmp_path.glob(".*")) or (tmp_path / "agent.npz").stat().st_mtime_ns > before
        )
        time.sleep(0.2)
        status, _, errors = cli("train", "--resume", "link.npz", "--steps", 7)
    finally:
        process.kill()
        process.communicate()
    assert status == 2 and "another command is training" in errors
    steps = load_agent("agent.npz").training["steps"]
    assert cli("train", "--resume", "link.npz", "--steps", 7)[0] == 0
    assert load_agent("agent.npz").training["steps"] == steps + 7
    assert sorted(path.name for path in tmp_path.iterdir()) == ["agent.npz", "link.npz"]


def test_compiled_work_gives_way_to_a_signal_long_before_its_run_ends():
    def interrupt(*_):
        raise KeyboardInterrupt

    evaluate("bernoulli(horizon=2)", "structured", 1)
    previous, started = signal.signal(signal.SIGVTALRM, interrupt), time.process_time()
    signal.setitimer(signal.ITIMER_VIRTUAL, 1)
    with pytest.raises(KeyboardInterrupt):
        evaluate("bernoulli(arms=100000, horizon=16000)", "structured", 1)
    signal.signal(signal.SIGVTALRM, previous)
    assert time.process_time() - started < 10  # One block of steps takes minutes.


@pytest.mark.parametrize("ending", ["terminate", "kill"])
@pytest.mark.parametrize("jobs", [1, 2])
def test_no_worker_and_nothing_that_it_started_outlives_the_command(logged, tmp_path, jobs, ending):
    agent, _ = logged
    starting = "import os; os.system('sleep 99 &')"  # No list of descendants has this orphan.
    source = LOGGING_AGENT.replace("time.sleep(pause)", starting)
    (tmp_path / "agent.py").write_text(source.replace("return ARM", "sum(range(10**13)); ARM"))
    (scratch := tmp_path / "scratch").mkdir()
    words = ["evaluate", "--env", "linear", "--agent", agent, "--jobs", jobs, "--runs", jobs]
    process = start(tmp_path, *words, env=os.environ | {"TMPDIR": str(scratch)})
    wait_for(lambda: count_lines(tmp_path / "log.txt") == jobs)
    getattr(process, ending)()
    _, errors = process.communicate(timeout=30)  # Returns only once all that share its pipes end.
    assert process.returncode and "Traceback" not in errors
    assert not list(scratch.glob("bandit-arena-*"))
