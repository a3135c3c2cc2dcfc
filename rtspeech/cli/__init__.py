"""The `rtspeech` program.

A module of this package that defines `command` is the command of that name, and `train_x.py` is `train x`. Only the
module that is asked for is imported, but `--help` imports them all, so they import the engine inside their functions.
"""

import errno
import importlib
import logging
import os
import pkgutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from rtspeech import __version__
from rtspeech.cli.interrupts import handling
from rtspeech.errors import RtspeechError

# What a shell reports for a program that the signal of the same cause has ended.
EXIT_INTERRUPTED = 130
EXIT_CLOSED_PIPE = 141


def is_full_output(error: Exception) -> bool:
    """`atomic_write` names every file, so a full one with no name is standard output."""
    return (
        isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) and not error.filename
    )


def report(error: RtspeechError | OSError | MemoryError) -> None:
    """Print the one line that names the cause of `error`."""
    message = "there is not enough memory for this job" if isinstance(error, MemoryError) else str(error)
    if isinstance(error, OSError) and error.strerror:
        name = "standard output" if is_full_output(error) else error.filename
        message = f"{name}: {error.strerror}" if name else error.strerror
    click.echo(f"rtspeech: {message}", err=True)


class ModuleGroup(click.Group):
    """The commands in this package's modules whose names start with `prefix`."""

    prefix = ""

    def _names(self) -> list[str]:
        modules = (module.name for module in pkgutil.iter_modules(__path__))
        names = (module.removeprefix(self.prefix) for module in modules if module.startswith(self.prefix))
        return sorted(name for name in names if "_" not in name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name in self._names() if self.get_command(ctx, name)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._names():
            return None
        return getattr(importlib.import_module(f"{__name__}.{self.prefix}{cmd_name}"), "command", None)


@contextmanager
def _foreseen_failures() -> Iterator[None]:
    """End each with a line and an exit status instead of a traceback."""
    try:
        try:
            yield
        finally:
            _flush_output()
    except BrokenPipeError:
        raise click.exceptions.Exit(EXIT_CLOSED_PIPE) from None
    except (RtspeechError, OSError, MemoryError) as error:
        report(error)
        raise click.exceptions.Exit(1) from None
    except KeyboardInterrupt:
        raise click.exceptions.Exit(EXIT_INTERRUPTED) from None


def _flush_output() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more at exit
        raise


class _Program(ModuleGroup):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115  (a daemon may start with it closed)
        with _foreseen_failures():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _foreseen_failures(), handling(signal.default_int_handler, signal.SIGTERM):
            return super().invoke(ctx)


class _StandardErrorHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        kind = "warning: " if record.levelno == logging.WARNING else ""
        click.echo(f"rtspeech: {kind}{self.format(record)}", err=True)


_HANDLER = _StandardErrorHandler()


@click.group(cls=_Program, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(__version__, prog_name="rtspeech")
@click.option("-q", "--quiet", is_flag=True, help="Print only results, warnings and errors.")
def main(quiet: bool) -> None:
    """Streaming speech recognition in noise, speech synthesis, and a voice link of a few hundred bit/s."""
    logger = logging.getLogger("rtspeech")
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    logger.addHandler(_HANDLER)
