"""Keeps what takes long to compile, such as an n-gram's network, in the cache folder."""

import contextlib
import hashlib
import weakref
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from rtspeech.engine import Struct, store
from rtspeech.engine.cache import folder
from rtspeech.errors import ModelError, RtspeechError
from rtspeech.recognition.lexicon import ENGLISH

CACHE_BYTES = 256 << 20  # for compiled languages; the bundled n-gram makes one of 29 MB
_COMPILER_SOURCES = (
    *(f"hmm/{name}" for name in ("network", "network_builder")),
    *(f"recognition/{name}" for name in ("arpa", "automata", "language", "networks", "ngram", "ngram_tables")),
    *(f"recognition/{name}" for name in ("lexicon", "lexicon_compiled", "letter_to_sound")),
    *(f"recognition/{name}" for name in ("numerals", "pronouncer", "spelling")),
)
_in_use: weakref.WeakValueDictionary[Path, Any] = weakref.WeakValueDictionary()


def cached[S: Struct](
    kind: type[S], build: Callable[[], S], options: object, files: Sequence[str | PathLike[str] | None]
) -> S:
    """What `build` makes, under a name that changes with `options`, `files`, the bundled models and the code."""
    stamps = [path if path is None else _stamp(Path(path)) for path in (*files, *sorted(ENGLISH.glob("*.rtm")))]
    digest = hashlib.sha256(repr((options, stamps)).encode())
    for module in _COMPILER_SOURCES:
        digest.update((Path(__file__).parents[1] / f"{module}.py").read_bytes())
    path = folder() / f"{kind.__name__.lower()}_{digest.hexdigest()[:32]}.rtm"
    if (struct := _in_use.get(path)) is None:
        struct = _in_use[path] = _load_or_build(kind, path, build)
    return struct


def _stamp(path: Path) -> tuple[Path, int, int]:
    try:
        status = path.stat()
    except OSError as error:
        raise RtspeechError(f"{path}: {error.strerror}") from None
    return path.resolve(), status.st_size, status.st_mtime_ns


def _load_or_build[S: Struct](kind: type[S], path: Path, build: Callable[[], S]) -> S:
    with contextlib.suppress(ModelError):
        return store.load(path, kind)
    struct = build()
    with contextlib.suppress(OSError, ModelError):  # the engine has already said so if the cache cannot be written
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        store.save(path, struct)
        _evict(path)
        return store.load(path, kind)
    return struct


def _evict(newest: Path) -> None:
    room = CACHE_BYTES
    for path in sorted(newest.parent.glob("language_*.rtm"), key=lambda each: -each.stat().st_mtime_ns):
        room -= path.stat().st_size
        if room < 0 and path != newest:
            path.unlink()
