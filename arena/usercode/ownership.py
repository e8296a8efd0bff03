"""Whose code something is: ours, an installed library's, or the user's."""

import site
import sys
import sysconfig
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from bandit_arena import agents, core, envs
from bandit_arena.core.module_names import is_package_module


@cache
def our_folders() -> list[Path]:
    """The arena's own first. Once installed, the others lie within it."""
    return [Path(__file__).parents[1], *(Path(each.__path__[0]) for each in (agents, core, envs))]


def is_our_file(filename: str) -> bool:
    return filename.startswith("<frozen") or any(map(Path(filename).is_relative_to, our_folders()))


@cache
def is_installed(path: str | Path) -> bool:
    return any(map(Path(path).resolve().is_relative_to, _library_folders()))


def is_users(value: Any, own_package: str | None = None) -> bool:
    """Of a module, a function or a class. `own_package` counts even if it is installed."""
    if isinstance(value, ModuleType):
        return _is_users_module(getattr(value, "__name__", ""), own_package, vars(value))
    if isinstance(value, FunctionType):
        return _is_users_module(
            value.__globals__.get("__name__", ""), own_package, value.__globals__
        )
    if not isinstance(value, type):
        return False
    # A class that `exec` or a metaclass made may name any module, but its methods tell.
    methods = (each for each in vars(value).values() if isinstance(each, FunctionType))
    return _is_users_module(str(value.__module__), own_package, {}) or (
        value.__module__ in ("builtins", "abc", "types") and any(map(is_users, methods))
    )


def users_modules() -> set[str]:
    return {name for name, module in sys.modules.copy().items() if is_users(module)}


def file_of(module: str) -> Path | None:
    """None for our own modules, and for those without a file."""
    file = getattr(sys.modules.get(module), "__file__", None)
    return (
        Path(file).resolve()
        if file and not is_package_module(module) and Path(file).is_file()
        else None
    )


def _is_users_module(name: str, own_package: str | None, namespace: dict[str, Any]) -> bool:
    package = name.partition(".")[0]
    if is_package_module(name):
        return False
    if package in ("__main__", "bandit_arena", own_package):
        return True
    namespaces = [getattr(sys.modules.get(each), "__dict__", {}) for each in (name, package)]
    for each in (namespace, *namespaces):
        if place := each.get("__file__"):
            return not is_installed(place)
    if "__path__" in namespaces[1]:  # A folder without an __init__.py.
        return not all(map(is_installed, namespaces[1]["__path__"]))
    # What is left was made by `exec`, or else by an extension as a module without a file.
    is_executed = "__builtins__" in namespace or not (namespace or namespaces[0])
    return is_executed and package not in sys.stdlib_module_names


@cache
def _library_folders() -> list[Path]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return [Path(folder).resolve() for folder in folders]


def get_module_name(factory: Any) -> str:
    """Return the name of the module that defines `factory`, looking through `functools.partial`."""
    return str(getattr(getattr(factory, "func", factory), "__module__", ""))


def get_plugin_package(factory: Any) -> str | None:
    """Return the top-level package of `factory`, which is user code even if it is installed."""
    package = get_module_name(factory).partition(".")[0]
    return None if package in sys.stdlib_module_names else package
