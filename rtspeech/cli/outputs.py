"""Refusing, before any work, an output that would cost the user a file or could not be written."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from rtspeech.errors import RtspeechError

Identity = tuple[int, int]


def identity(path: str | Path) -> Identity | None:
    """What two names of one regular file have in common, standard input included."""
    try:
        status = os.fstat(0) if path == "-" else os.stat(path)
    except OSError, ValueError:
        return None
    return (status.st_dev, status.st_ino) if path == "-" or os.path.isfile(path) else None


def input_identities(more: Iterable[str | Path] = ()) -> set[Identity | None]:
    """Those of the files that the command's arguments and options name, -o apart, and of `more`."""
    named = [value for name, value in click.get_current_context().params.items() if name != "output"]
    return set(map(identity, _paths((*named, *more)))) - {None}


def _paths(values: Iterable[object]) -> Iterator[str | Path]:
    for value in values:
        if isinstance(value, tuple):
            yield from _paths(value)
        elif isinstance(value, str | Path):
            yield value


def check_spares(output: str | Path, inputs: set[Identity | None]) -> None:
    if output != "-" and identity(output) in inputs:
        raise RtspeechError(f"{output}: the output would replace an input; choose another with -o")


def check_output(output: str | Path, magic: bytes = b"") -> None:
    """`output` must name a file in an existing folder. If it is there, it must be empty or start with `magic`."""
    path = Path(output)
    if path.is_dir() or not path.resolve().parent.is_dir():
        raise RtspeechError(f"{output}: not the name of a file in an existing folder")
    if path.is_file():
        with open(path, "rb") as old:
            if old.read(len(magic)) not in (b"", magic):
                raise RtspeechError(f"{output}: it exists and is another kind of file; choose another name")
