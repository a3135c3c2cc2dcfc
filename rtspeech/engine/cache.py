"""Compiled kernels on disk, and loading them through llvmlite alone."""

import contextlib
import functools
import hashlib
import importlib.util
import logging
import os
import sys
import threading
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from rtspeech.engine.fingerprint import fingerprint
from rtspeech.engine.kernels import Kernel
from rtspeech.engine.targets import Target, host
from rtspeech.files import atomic_write

log = logging.getLogger(__name__)

_DIGEST_BYTES = 32
_COMPILER_SOURCES = ("compiler.py", "lowering.py", "structs.py")
_lock = threading.RLock()
_addresses: dict[str, int] = {}


def folder() -> Path:
    """$RTSPEECH_CACHE, or the user's cache folder: never the installation, which may be read-only."""
    chosen = os.environ.get("RTSPEECH_CACHE")
    return Path(chosen or os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "rtspeech"))


@functools.cache
def _toolchain() -> str:
    numba: Any = importlib.util.find_spec("numba")
    digest = hashlib.sha256(repr((sys.version, np.__version__, llvmlite.__version__)).encode())
    for source in (Path(numba.origin).with_name("_version.py"), *map(Path(__file__).with_name, _COMPILER_SOURCES)):
        digest.update(source.read_bytes())
    return digest.hexdigest()


def compiled(kernel: Kernel[..., Any], target: Target, *, packed: bool = False) -> tuple[str, bytes]:
    """The name of a kernel's entry point and the object code that defines it, compiled if the cache lacks it."""
    key = hashlib.sha256(repr((_toolchain(), target, packed, fingerprint(kernel))).encode()).hexdigest()
    symbol = f"rts_{key[:32]}"
    path = folder() / f"{symbol}.bin"
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored[:_DIGEST_BYTES] == hashlib.sha256(stored[_DIGEST_BYTES:]).digest() and symbol.encode() in stored:
            return symbol, stored[_DIGEST_BYTES:]
    log.info("Compiling %s for this processor (first run only)", kernel.function.__qualname__.removesuffix(".step"))
    from rtspeech.engine import compiler

    code = compiler.compile_object(kernel, symbol, target, packed=packed)
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with atomic_write(path) as file:
            file.write(hashlib.sha256(code).digest() + code)
    except OSError as error:
        _warn_unwritable(path.parent, error.strerror)
    return symbol, code


@functools.cache
def _warn_unwritable(where: Path, cause: str) -> None:
    log.warning("Cannot keep compiled code in %s (%s), so every start compiles: set RTSPEECH_CACHE", where, cause)


@functools.cache
def _linker() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), host().machine())


def load(kernel: Kernel[..., Any], *, packed: bool) -> int:
    """The address of a kernel's entry point in this process."""
    with _lock:
        symbol, code = compiled(kernel, host(), packed=packed)
        if symbol not in _addresses:
            _linker().add_object_file(llvm.ObjectFileRef.from_data(code))
            _linker().finalize_object()
            _addresses[symbol] = _linker().get_function_address(symbol)
        return _addresses[symbol]
