"""SciPy's Beta quantile for compiled code. The name that SciPy exports it under is private."""

from typing import Any

import llvmlite.binding
import numba
from numba.extending import get_cython_function_address, overload
from scipy.special import betaincinv

EXPORTED_AS = "__pyx_fuse_0betaincinv"
# Calling by symbol and not by address lets numba keep the compiled code on disk.
_SYMBOL = "bandit_arena_betaincinv"
_exported: Any = numba.types.ExternalFunction(
    _SYMBOL, numba.float64(numba.float64, numba.float64, numba.float64, numba.intc)
)


def _link() -> bool:
    try:
        address = get_cython_function_address("scipy.special.cython_special", EXPORTED_AS)
    except ImportError, ValueError:  # That must cost no more than the one agent that needs it.
        return False
    llvmlite.binding.add_symbol(_SYMBOL, address)
    return True


IS_AVAILABLE = _link()


def beta_quantile(alpha: float, beta: float, chance: float) -> float:
    return betaincinv(alpha, beta, chance)


@overload(beta_quantile)
def _in_machine_code(alpha: Any, beta: Any, chance: Any) -> Any:
    def call(alpha: Any, beta: Any, chance: Any) -> Any:
        return _exported(alpha, beta, chance, 0)

    return call
