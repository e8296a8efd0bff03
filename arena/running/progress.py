"""The progress bar of `evaluate` and `train`."""

import threading

from tqdm import tqdm


class ProgressBar(tqdm):  # type: ignore[type-arg]
    """A tqdm bar with a thread lock.

    tqdm's default lock is a multiprocessing lock. Creating one fixes the start method of the
    calling process, after which `multiprocessing.set_start_method` raises.
    """


ProgressBar.set_lock(threading.RLock())
