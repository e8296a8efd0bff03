"""Writes a file whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .aliases import FilePath

LEFT_BY_A_KILLED_WRITER = f".*.{'[0-9a-f]' * 8}.partial"


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yields a temporary path that replaces `path` only once it is whole and on disk."""
    target = Path(path).resolve()  # A link stays a link.
    temporary = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        temporary.unlink(missing_ok=True)
