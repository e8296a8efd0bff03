"""Everything that we use of a library and that it does not promise. An upgrade fails here first."""

import re
import subprocess
import sys

import numba
import numpy as np
import pytest
from numba.core.codegen import JITCodeLibrary
from scipy import special

from bandit_arena import make_agent
from bandit_arena.agents.beliefs import beta_quantile
from bandit_arena.agents.engine import machine_code
from bandit_arena.agents.engine.inlined import InlinedOnly

FRAGMENTS_OVERRIDES = ("_optimize_final_module", "_finalize_final_module", "_ensure_finalized")
HOMES = {
    "__pyx_fuse_0betaincinv": "agents/beliefs/beta_quantile.py",
    "ForkingPickler": "arena/usercode/payload.py",  # test_plug_ins.py starts a pool through it.
    "_nrt": "agents/engine/machine_code.py",
    "no_cfunc_wrapper": "agents/engine/machine_code.py",
    "no_cpython_wrapper": "agents/engine/machine_code.py",
    "get_overload": "agents/engine/machine_code.py",
    "_current_progress_remaining": "agents/sb3/base.py",
    **dict.fromkeys(FRAGMENTS_OVERRIDES, "agents/engine/inlined.py"),
    "_last_original_obs": "agents/sb3/preprocessing.py",  # test_pretrained.py covers both.
    "_last_obs": "agents/sb3/preprocessing.py",
}


@pytest.fixture
def sources(root):
    paths = [
        p for folder in ("core", "envs", "agents", "arena") for p in (root / folder).rglob("*.py")
    ]
    return {path.relative_to(root).as_posix(): path.read_text() for path in paths}


@pytest.mark.parametrize("name", HOMES)
def test_each_is_used_in_one_file(sources, name):
    assert [path for path, text in sources.items() if name in text] == [HOMES[name]]


def test_no_other_private_attribute_is_used_that_we_do_not_define(sources):
    text = "".join(sources.values())
    ours = set(re.findall(r"(?:def |self\.|agent\.|^ +)(_[a-z]\w*)", text, re.MULTILINE))
    documented = {"_asdict", "_fields", "_make", "_replace", "_exit"}
    assert set(re.findall(r"\.(_[a-z]\w*)", text)) - ours - documented == {
        "_current_progress_remaining"
    }


def test_scipy_exports_pyx_fuse_0betaincinv_in_double_precision():
    assert beta_quantile.IS_AVAILABLE
    quantile = beta_quantile.beta_quantile
    assert numba.njit(lambda: quantile(2.0, 5.0, 0.9))() == special.betaincinv(2, 5, 0.9)


def test_if_scipy_renames_it_only_bayes_ucb_is_lost():
    code = """
import scipy.special.cython_special as exports
del exports.__pyx_capi__["__pyx_fuse_0betaincinv"]
from bandit_arena.cli import main
main("evaluate --env ads --agent kl-ucb bayes-ucb --runs 1 --jobs 1".split())
"""
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "only kl-ucb was scored" in output and "bayes-ucb: not applicable" in output


def test_numba_takes_nrt_and_the_wrapper_options_and_get_overload_skips_dispatch():
    signature = (numba.int64,)
    double = numba.njit([signature], **machine_code.OPTIONS)(lambda x: 2 * x)
    assert double.get_overload(signature)(21) == 42
    numba.njit([signature], **machine_code.INNER_OPTIONS)(lambda x: x)
    with pytest.raises(numba.TypingError, match="NRT"):
        numba.njit([signature], **machine_code.OPTIONS)(lambda x: np.zeros(x).sum())


def test_numba_links_a_function_that_it_never_assembled():
    assert all(hasattr(JITCodeLibrary, name) for name in FRAGMENTS_OVERRIDES)
    inner = numba.njit(**machine_code.INNER_OPTIONS, pipeline_class=InlinedOnly)(lambda x: 2 * x)
    assert numba.njit(lambda x: inner(x) + 1)(20) == 41
    assert type(inner.overloads[numba.int64,].library) is not JITCodeLibrary


def test_sb3s_schedules_follow_current_progress_remaining():
    agent = make_agent("a2c", "bernoulli(horizon=128)", learning_rate=lambda left: left / 100)
    for _ in range(32):
        agent.update(0, agent.act(0), 1)
    assert agent.model.policy.optimizer.param_groups[0]["lr"] == 0.0075
