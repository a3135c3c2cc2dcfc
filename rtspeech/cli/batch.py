"""What the commands that work on files share: their options, where outputs go, and how a batch survives bad input."""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from rtspeech.audio import SAMPLE_RATE
from rtspeech.cli import is_full_output, report
from rtspeech.cli.interrupts import Interrupt, until_interrupted
from rtspeech.cli.outputs import check_spares, input_identities
from rtspeech.cli.progress import progress_bar
from rtspeech.errors import RtspeechError

if TYPE_CHECKING:
    from rtspeech.audio.conditioning import Samples

output_option = click.option(
    "-o", "--output", required=True, metavar="OUT", help="A file, - for standard output, or an existing folder."
)


@dataclass
class Job:
    """One input of a batch, and where its output goes."""

    source: str
    target: str
    batch: Batch
    interrupt: Interrupt
    _is_live: bool = False

    def blocks(self) -> Iterator[Samples]:
        """The input as blocks of 16 kHz mono. Ctrl-C ends them early, so that the caller goes on to flush.

        Stopping is how a live pipe ends, so its output is kept. An output made from part of a file is not.
        """
        from rtspeech.audio.files import AudioReader

        reader = AudioReader(self.source, channel=self.batch.channel, raw_rate=self.batch.raw_rate)
        self._is_live = reader.is_pipe
        with self.interrupt.deferred(), progress_bar(reader.name, reader.seconds) as advance:
            for block in until_interrupted(reader, self.interrupt):
                yield block
                advance(len(block) / SAMPLE_RATE)

    @contextmanager
    def audio_output(self, *, raw: bool = False) -> Iterator[Callable[[Samples], None]]:
        """A function that appends 16 kHz samples to the output."""
        from rtspeech.audio.files import audio_writer

        with audio_writer(self.target, raw=raw) as write:
            yield write
            self._discard_if_partial()

    @contextmanager
    def binary_output(self) -> Iterator[BinaryIO]:
        """The output as a binary file."""
        from rtspeech.audio.files import open_output

        with open_output(self.target) as file:
            yield file
            self._discard_if_partial()

    def _discard_if_partial(self) -> None:
        if self.interrupt.requested and not self._is_live:
            raise KeyboardInterrupt


@dataclass(frozen=True)
class Batch:
    """The inputs on a command line, and how to read them if they are audio."""

    sources: tuple[str, ...]
    channel: int | None = None
    raw_rate: int | None = None

    def run(self, work: Callable[[Job], None], output: str = "-", suffix: str | None = None) -> None:
        """Call `work` for each input in turn. One that fails gets a line and a failing exit; the rest are still done.

        Commands that make a file of each input give `output`, and the `suffix` for names that are made in a folder.
        """
        in_folder = output != "-" and Path(output).is_dir()
        if suffix is not None and not in_folder and (len(self.sources) > 1 or output.endswith(("/", os.sep))):
            raise RtspeechError(f"{output}: not an existing folder, as -o must be for several inputs or with a final /")
        inputs = input_identities(self.sources)
        written: dict[str, str] = {}
        interrupt, failed = Interrupt(), False
        for source in self.sources:
            stem = "stdin" if source == "-" else Path(source).stem
            target = str(Path(output, stem + (suffix or ""))) if in_folder else output
            try:
                check_spares(target, inputs)
                if in_folder and target in written:
                    raise RtspeechError(f"{source}: its output {target} would replace that of {written[target]}")
                work(Job(source, target, self, interrupt))
                written[target] = source
            except (RtspeechError, OSError) as error:
                if isinstance(error, BrokenPipeError) or is_full_output(error):
                    raise
                if not interrupt.requested:  # Ctrl-C also ends the program that feeds a pipe, perhaps in mid-frame
                    report(error)
                failed = True
            if interrupt.requested:
                raise KeyboardInterrupt
        if failed:
            raise click.exceptions.Exit(1)


def audio_inputs(function: Callable[..., None], *, required: bool = True) -> Callable[..., None]:
    """Give a command FILE... and the options for reading audio. It receives them as one argument, `batch`."""

    @click.argument("files", nargs=-1, required=required, metavar="FILE..." if required else "[FILE...]")
    @click.option("--raw", is_flag=True, help="The input is bare 16-bit little-endian mono PCM.")
    @click.option("--sample-rate", type=int, metavar="N", help=f"The rate of --raw input.  [default: {SAMPLE_RATE}]")
    @channel_option
    @functools.wraps(function)
    def with_batch(
        files: tuple[str, ...], raw: bool, sample_rate: int | None, channel: int | None, **rest: Any
    ) -> None:
        if sample_rate is not None and not raw:
            raise click.UsageError("--sample-rate describes --raw input; other files state their own rate")
        raw_rate = SAMPLE_RATE if sample_rate is None else sample_rate
        function(batch=Batch(files, channel, raw_rate if raw else None), **rest)

    return with_batch


channel_option = click.option(
    "--channel", type=click.IntRange(min=1), metavar="N", help="Use this channel, counted from 1, not the mean of all."
)
