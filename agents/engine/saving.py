"""The saved-agent format: a NumPy `.npz` archive of plain arrays and a JSON header, no pickle."""

import io
import json
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from bandit_arena.core.aliases import FilePath
from bandit_arena.core.files import replacing

from .migrations import VERSION, Header
from .spaces import plain_space, revived_space
from .state import State

FORMAT = "bandit-arena agent"


def write_agent(
    path: FilePath, contents: Header, state: State, archive: bytes | None = None
) -> None:
    arrays: dict[str, Any] = {f"state/{key}": array for key, array in state.items()}
    header = {"format": FORMAT, "version": VERSION} | contents

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            key = f"header/{len(arrays)}"
            arrays[key] = value
            return {"$array": key}
        return _plain(value)

    arrays["header"] = np.frombuffer(json.dumps(header, default=set_aside).encode(), np.uint8)
    with replacing(path) as temporary:
        with temporary.open("wb") as file:
            np.savez_compressed(file, **arrays)
        if archive:
            with ZipFile(temporary, "a") as ours, ZipFile(io.BytesIO(archive)) as theirs:
                for name in theirs.namelist():
                    ours.writestr(name, theirs.read(name))


def is_saved_agent(path: FilePath) -> bool:
    try:
        read_agent(path)
    except ValueError, OSError:
        return False
    return True


def read_agent(path: FilePath) -> tuple[Header, State]:
    def revive(value: dict[str, Any]) -> Any:
        if value.keys() == {"$array"}:
            return arrays[value["$array"]]
        if value.keys() == {"$space", "arguments"}:
            return revived_space(value)
        return value

    with Path(path).open("rb") as file:
        try:
            arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
            header = json.loads(arrays["header"].tobytes(), object_hook=revive)
            ours, version = header["format"] == FORMAT, int(header["version"])
        except Exception:  # zipfile, zlib, NumPy and json each have their own ways to fail.
            ours = False
    if not ours:
        raise ValueError(f"{path} is not a saved Bandit Arena agent, or is truncated or damaged")
    if version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this release reads up to {VERSION}: "
            "upgrade bandit-arena"
        )
    state = {key.removeprefix("state/"): arrays[key] for key in arrays if key.startswith("state/")}
    return header, state


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if space := plain_space(value):
        return space
    raise ValueError(f"cannot save {value!r}: a saved agent holds only plain values")
