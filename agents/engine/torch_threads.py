"""Lends torch's global settings to one agent at a time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_GLOBALS_LOCK = threading.RLock()
"""For the generators and the thread count, which all agents in a process borrow in turn."""


@contextmanager
def one_thread() -> Iterator[None]:
    """More threads gain nothing on networks this small, and crawl when the cores are busy."""
    with _GLOBALS_LOCK:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
