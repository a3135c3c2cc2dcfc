"""Writing an export into a folder, and building its libraries."""

import hashlib
import logging
import platform
import re
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from rtspeech.engine.c_plugin import CPlugin
from rtspeech.engine.targets import host
from rtspeech.errors import RtspeechError
from rtspeech.files import atomic_write
from rtspeech.services.application import Application
from rtspeech.services.export.sources import TARGETS, export_files

log = logging.getLogger(__name__)

MANIFEST = ".exported"  # the digests of what was written, so that a later export replaces nothing else


def default_target() -> str:
    """The fastest that this machine runs."""
    if not host().triple.startswith("x86_64"):
        return "aarch64"
    return "x86_64-avx2" if "+avx2" in host().features.split(",") else "x86_64"


def export(application: Application, folder: str | Path, name: str, target: str | None = None) -> None:
    """Write the library `rts_<name>` and build it. Nothing appears unless all is well, and no edited file is lost."""
    folder, target = Path(folder), target or default_target()
    if target not in TARGETS:
        raise RtspeechError(f"no target is called {target!r} (there are: {', '.join(TARGETS)})")
    if not re.fullmatch(r"[a-z0-9_]{1,64}", name):
        raise RtspeechError(f"a library's name is up to 64 small letters, digits and underscores, not {name!r}")
    for processor in application.pipeline.processors:
        if isinstance(processor, CPlugin):
            raise RtspeechError(f"{processor.library}: a C plugin cannot be exported; call its code from your program")
    if folder.exists() and not folder.is_dir():
        raise RtspeechError(f"{folder}: not a folder")
    files = export_files(application, name, target)
    _check_replaceable(folder, files)
    files[MANIFEST] = "\n".join(map(_digest, files.values())).encode()
    with tempfile.TemporaryDirectory() as draft:
        _write(Path(draft), files)
        libraries = _build(Path(draft), name, target)
    _write(folder, files | libraries)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _check_replaceable(folder: Path, files: dict[str, bytes]) -> None:
    ours = (folder / MANIFEST).read_text(errors="replace").split() if (folder / MANIFEST).exists() else []
    for path, data in files.items():
        if (folder / path).exists() and _digest((folder / path).read_bytes()) not in (*ours, _digest(data)):
            raise RtspeechError(f"{folder / path}: not as an export left it; move it away or choose another folder")


def _write(folder: Path, files: dict[str, bytes]) -> None:
    """No file takes its place until all are written, so a disk that fills leaves no mixture of old and new."""
    with ExitStack() as drafts:
        for path, data in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            file = drafts.enter_context(atomic_write(folder / path))
            file.write(data)
            file.flush()


def _build(folder: Path, name: str, target: str) -> dict[str, bytes]:
    machine, libraries = target.partition("-")[0], [f"librts_{name}.a", f"librts_{name}.so"]
    compiler = "gcc" if platform.machine() == machine else f"{machine}-linux-gnu-gcc"
    if platform.system() != "Linux" or not (shutil.which("make") and shutil.which(compiler)):
        log.warning("the libraries are not built: run `make` in the folder on Linux, with %s installed", compiler)
        return {}
    made = subprocess.run(["make", f"CC={compiler}", *libraries], cwd=folder, capture_output=True, text=True)
    if made.returncode:
        raise RtspeechError(f"building the libraries failed: {' '.join(made.stderr.splitlines()[:3])}")
    return {library: (folder / library).read_bytes() for library in libraries}
