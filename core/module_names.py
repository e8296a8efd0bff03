"""What a module name tells about code: whether it is this package's, and whether it imports."""

import sys
from typing import Any

PLUGIN_FILE_PREFIX = "bandit_arena.usercode.by_path."
"""The start of the module name of a file that is named as `file.py:Name`."""


def is_package_module(module_name: str) -> bool:
    """Return whether the module with this name is part of Bandit Arena."""
    top_level_name = module_name.partition(".")[0]
    return top_level_name == "bandit_arena" and not module_name.startswith(PLUGIN_FILE_PREFIX)


def is_importable(value: Any) -> bool:
    """Return whether `value` is what its module and qualified name refer to."""
    found: Any = sys.modules.get(value.__module__)
    for name in getattr(value, "__qualname__", value.__name__).split("."):
        found = getattr(found, name, None)
    return found is value
