"""Plays chunks on a Dask cluster, which plays a lost worker's chunks again elsewhere."""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from importlib.util import find_spec
from itertools import islice
from typing import Any

lazy from distributed import Client, as_completed

from bandit_arena.agents.catalog import COMPILED_NAMES

from .failures import Setback
from .schedule import chunks_of
from .supervisor import play_anywhere
from .work import Chunk, Outcome, Plan


def on_cluster(plan: Plan) -> Iterator[Outcome]:
    """`plan.cluster` is a scheduler's address, a cluster or a client."""
    if find_spec("distributed") is None:
        raise ValueError(
            'a cluster needs Dask. In the project\'s folder, run pip install ".[cluster]"'
        )

    def submit(count: int) -> list[Any]:
        futures = []
        for chunk in islice(chunks, count):
            futures.append(client.submit(_play_alone, chunk, pure=False))
            pairs[futures[-1].key] = chunk.pair
        return futures

    given, pairs = plan.cluster, dict[Any, int]()
    is_client = hasattr(given, "submit")
    with (
        nullcontext(given)
        if is_client
        else Client(given, set_as_default=False, timeout=10) as client
    ):
        threads = sum(client.nthreads().values())
        if not threads:
            raise ValueError("the cluster has no workers")
        chunks = chunks_of(plan, threads)
        finished = as_completed(submit(2 * threads), client.loop)
        for future in finished:
            pair = pairs.pop(future.key)
            if future.status == "cancelled":
                raise OSError("the connection to the cluster was lost")
            if future.status == "error":
                yield Outcome(
                    pair, [], Setback("failed", f"on the cluster: {future.exception()!r}")
                )
            else:
                yield future.result()
            finished.update(submit(1))


def _play_alone(chunk: Chunk) -> Outcome:
    """A Dask worker's threads share one interpreter and its global generators, and it keeps users'
    modules from one command to the next. Whatever could be upset by that gets its own process.
    """
    is_compiled = (
        chunk.timeout is None
        and not chunk.agent.has_users_code
        and chunk.agent.load_payload()[0] in COMPILED_NAMES
    )
    if not is_compiled or chunk.task.has_users_code or chunk.task.load_payload().is_stepped:
        chunk = chunk._replace(timeout=chunk.timeout or math.inf)
    return play_anywhere(chunk)
