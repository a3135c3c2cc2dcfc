"""Writing files so that they appear whole or not at all."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_DRAFT_SUFFIX = ".part"


@contextmanager
def atomic_write(path: str | Path) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of `path` only if the block ends without an error.

    A device or a named pipe cannot be replaced, so it is written directly.
    """
    try:
        with open(path, "wb") if os.path.exists(path) and not os.path.isfile(path) else _replacing(path) as file:
            yield file
    except OSError as error:
        if error.filename is None or str(error.filename).endswith(_DRAFT_SUFFIX):
            error.filename = str(path)
        raise


@contextmanager
def _replacing(path: str | Path) -> Iterator[BinaryIO]:
    target = Path(os.path.realpath(path))
    draft = target.parent / f".{os.urandom(8).hex()}{_DRAFT_SUFFIX}"
    if target.exists() and not os.access(target, os.W_OK):  # renaming would pass over its write protection
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    try:
        with open(draft, "x+b") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()
