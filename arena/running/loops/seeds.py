"""The seeds of one run. They are hashed apart, so that no agent can work out its world's."""

import hashlib
import struct
from typing import NamedTuple


class Seeds(NamedTuple):
    world: int
    luck: int
    agent: int
    spaces: int


def seeds_of_run(seed: int, run: int) -> Seeds:
    """The same for every task and agent, and whatever else is being run."""
    digest = hashlib.blake2b(f"{seed} {run}".encode(), digest_size=32).digest()
    return Seeds(*struct.unpack("<4Q", digest))
