"""The microphone as a command sees it: a status line on a terminal, and Ctrl-C as the end of the stream."""

import logging
import math
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from rtspeech.cli.interrupts import Interrupt

if TYPE_CHECKING:
    from rtspeech.audio.conditioning import Samples
    from rtspeech.audio.devices import Microphone

METER_CELLS = 20
METER_FLOOR_DB = -60.0
REDRAW_SECONDS = 0.08
_CLEAR_LINE = "\r\x1b[K"

device_option = click.option("--device", metavar="D", help="A number or part of a name from `rtspeech devices`.")


class LiveInput:
    """Iterate for blocks of 16 kHz mono. On a terminal, standard error shows their level and a status."""

    def __init__(self, microphone: Microphone, interrupt: Interrupt) -> None:
        self.microphone = microphone
        self._interrupt = interrupt
        self._on_terminal = sys.stderr.isatty()
        self._status = ""

    def __iter__(self) -> Iterator[Samples]:
        peak, drawn_at = 0.0, 0.0
        for block in self.microphone:
            yield block
            if self._interrupt.requested:
                self.microphone.stop()
            if self._on_terminal:
                peak = max(peak, float(abs(block).max()))
                if time.monotonic() - drawn_at >= REDRAW_SECONDS:
                    columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
                    line = status_line(peak, self.microphone.dropped_seconds, self._status, columns)
                    click.echo(_CLEAR_LINE + line + "\r", nl=False, err=True)
                    peak, drawn_at = 0.0, time.monotonic()

    def status(self, text: str) -> None:
        """Show `text`, such as the words so far, beside the meter."""
        self._status = text

    def print(self, line: str) -> None:
        """Print a result on standard output, and empty the status."""
        self.clear()
        click.echo(line)

    def clear(self) -> None:
        """Take the status line off the terminal."""
        self._status = ""
        if self._on_terminal:
            click.echo(_CLEAR_LINE, nl=False, err=True)


def status_line(peak: float, dropped_seconds: float, text: str, columns: int) -> str:
    """A level meter, the audio lost to overruns if any, and as much of the end of `text` as fits."""
    level_db = max(METER_FLOOR_DB, 20 * math.log10(peak + 1e-9))
    lit = round(METER_CELLS * (1 - min(level_db, 0) / METER_FLOOR_DB))
    head = f"[{'#' * lit:{METER_CELLS}}] {level_db:3.0f} dB "
    if dropped_seconds:
        head += f"(overruns: {dropped_seconds:.1f} s lost) "
    room = max(0, columns - 1 - len(head))
    return (head + text[max(0, len(text) - room) :])[: columns - 1]


@contextmanager
def live_input(device: str | None, channel: int | None = None) -> Iterator[LiveInput]:
    """Open the microphone. Ctrl-C ends the iteration after the last captured block: flush inside this block."""
    from rtspeech.audio.devices import Microphone

    interrupt = Interrupt()
    with Microphone(device, channel=channel) as microphone, interrupt.deferred():
        logging.getLogger("rtspeech").info("listening to %s; Ctrl-C stops", microphone.device.name)
        live = LiveInput(microphone, interrupt)
        try:
            yield live
        finally:
            live.clear()
