"""Saves what a user's subclass keeps in attributes of its own, as far as those are plain values."""

from typing import Any

import numpy as np

_SCALARS = (type(None), bool, int, float, str, np.generic)


def plain_attributes(agent: Any) -> dict[str, Any]:
    """Leaves out functions and read-only arrays, which the constructor makes again."""
    covered, plain = _covered(agent), {}
    for name, value in vars(agent).items():
        is_constant = callable(value) or (
            isinstance(value, np.ndarray) and not value.flags.writeable
        )
        if name not in covered and not is_constant:
            try:
                plain[name] = _plain(value)
            except TypeError as error:
                raise ValueError(
                    f"cannot save {type(agent).__name__}.{name}, which holds a {error}. List it in "
                    "the class's not_saved, and cover it in state and restore if it changes"
                ) from None
    return plain


def restore_attributes(agent: Any, plain: dict[str, Any]) -> None:
    for name, saved in plain.items():
        value, fresh = _revived(saved), vars(agent).get(name)
        are_arrays = isinstance(value, np.ndarray) and isinstance(fresh, np.ndarray)
        if name in _covered(agent):
            raise ValueError(f"{name} is not an attribute that is saved")
        if are_arrays and (value.shape, value.dtype) == (fresh.shape, fresh.dtype):
            fresh[...] = value  # The policy may hold the same array.
        else:
            vars(agent)[name] = value


def _covered(agent: Any) -> set[str]:
    return {name for cls in type(agent).__mro__ for name in vars(cls).get("not_saved", ())}


def _plain(value: Any) -> Any:
    if isinstance(value, _SCALARS) or (type(value) is np.ndarray and not value.dtype.hasobject):
        return value.copy() if isinstance(value, np.ndarray) else value
    if type(value) in (list, tuple, set):
        return {type(value).__name__: [_plain(item) for item in value]}
    if type(value) is dict:
        return {"dict": [_plain(item) for item in value.items()]}
    if type(value) is np.random.Generator and type(value.bit_generator) is np.random.PCG64:
        return {"generator": value.bit_generator.state}
    raise TypeError(type(value).__name__)


def _revived(plain: Any) -> Any:
    if not isinstance(plain, dict):
        return plain
    ((kind, content),) = plain.items()
    if kind == "generator":
        generator = np.random.default_rng(0)
        generator.bit_generator.state = content
        return generator
    return {"list": list, "tuple": tuple, "set": set, "dict": dict}[kind](map(_revived, content))
