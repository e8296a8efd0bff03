"""Short names for the types that recur."""

import os

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Integers = NDArray[np.int64]
FilePath = str | os.PathLike[str]
