"""With this folder on `sys.path`, `bandit_arena` is this clone, whatever else is installed.

evaluate.py and train.py put it there. Worker processes inherit `sys.path`, so they follow.
"""

import configparser
import importlib
import sys
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
_setup = configparser.ConfigParser()
_setup.read(ROOT / "setup.cfg", encoding="utf-8")
_FOLDERS = dict(line.split(" = ") for line in _setup["options"]["package_dir"].strip().splitlines())


class _Finder:
    @staticmethod
    def find_spec(name: str, *_: Any) -> ModuleSpec | None:
        if name not in _FOLDERS:
            return None
        return spec_from_file_location(name, ROOT / _FOLDERS[name] / "__init__.py")


sys.meta_path.insert(0, _Finder)
del sys.modules[__name__]
importlib.import_module(__name__)  # The package takes this module's place.
