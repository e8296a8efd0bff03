"""All that can be known beforehand of what a task or an agent will do."""

import os
from pathlib import Path
from typing import Any, NamedTuple, Self

from .digest import Digest
from .ownership import file_of
from .reference import Reference
from .sources import Sources


class Fingerprint(NamedTuple):
    digest: str
    """Covers the object in memory, its source files, their libraries, and the environment
    variables that they name."""
    has_users_code: bool
    source_files: set[Path]
    named_files: set[str]
    """Existing files that the user's code or options name, and so may read."""

    @classmethod
    def of(
        cls,
        value: Any,
        options: dict[str, Any],
        own_module: str = "",
        plugin_package: str | None = None,
    ) -> Self:
        """Only what `value` uses of `own_module` counts, so a script can be edited around it."""
        is_reference = isinstance(value, Reference)
        contents = [value.identity if is_reference else value, sorted(options.items())]
        memory = Digest(contents, plugin_package)
        sources = value.sources() if is_reference else Sources.of_modules(memory.module_names)
        own_file = file_of(own_module)
        code = [
            (name, text)
            for root, files in sources.files.items()
            for name, text in files.items()
            if root / name != own_file
        ]
        # Installing any other version rewrites the file.
        libraries = [(path.name, path.stat().st_mtime_ns) for path in sources.libraries]
        digest = Digest([memory.value, sorted(code), sorted(libraries)]).value
        if not (is_reference or memory.has_users_code):
            return cls(digest, False, set(), set())

        texts = memory.strings.union(*(t for file, t in sources.texts.items() if file != own_file))
        environment = {name: os.environ[name] for name in sorted(texts & os.environ.keys())}
        digest = Digest([digest, environment]).value
        folders = {Path(), *(file.parent for file in sources.texts)}
        names = [text for text in texts if "." in text[1:] and len(text) < 1000]
        named = {str(folder / name) for name in names for folder in folders}
        return cls(digest, True, set(sources.texts), set(filter(os.path.isfile, named)))
