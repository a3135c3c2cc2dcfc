"""`rtspeech export`."""

import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rtspeech.cli.decode import tables_option
from rtspeech.cli.outputs import check_output
from rtspeech.cli.recognizer_options import model_option, recognizer_options

if TYPE_CHECKING:
    from rtspeech.engine import Pipeline
    from rtspeech.recognition.recognizer import Recognizer


class _Exports(click.Group):
    """`export NAME.toml` is short for `export pipeline NAME.toml`."""

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        return super().resolve_command(ctx, ["pipeline", *args] if args[0].lower().endswith(".toml") else args)


@click.group("export", cls=_Exports)
def command() -> None:
    """Make a C library of a pipeline, which needs no Python."""


def _library_options(function: Callable[..., None]) -> Callable[..., None]:
    targets = click.Choice(["x86_64", "x86_64-avx2", "aarch64"])
    function = click.option("--name", help="The library is rts_NAME; by default, what is exported.")(function)
    function = click.option("--target", type=targets, help="By default the fastest that this machine runs.")(function)
    return click.option("-o", "--output", required=True, metavar="FOLDER")(function)


def _export(pipeline: Pipeline, default_name: str, output: str, target: str | None, name: str | None) -> None:
    from rtspeech.services.application import Application
    from rtspeech.services.export.folder import export

    export(Application(pipeline), output, name or default_name, target)
    logging.getLogger("rtspeech").info("%s: see rts_%s.h; `make` there builds ./example", output, name or default_name)


@command.command()
@_library_options
@recognizer_options
def recognizer(recognizer: Recognizer, **library: Any) -> None:
    """Audio to words: by a grammar, keywords or dictation."""
    _export(recognizer.pipeline, "recognizer", **library)


@command.command()
@_library_options
@click.option("--bit-rate", default=350, show_default=True, help="100, 200 or 350.")
@click.option("--packet-seconds", type=float, metavar="S", help="Speech in a packet.")
@click.option("--checksum", is_flag=True, help="Guard each packet, for links that do not.")
@click.option("--words", is_flag=True, help="Guide the phones by the word n-gram, at many times the memory.")
@model_option
@tables_option
def encoder(output: str, target: str | None, name: str | None, **options: Any) -> None:
    """Audio to packets."""
    from rtspeech.vocoder.encoder import Encoder

    _export(Encoder(**options).pipeline, "encoder", output, target, name)


@command.command()
@_library_options
@tables_option
def decoder(tables: str | None, **library: Any) -> None:
    """Packets to audio."""
    from rtspeech.vocoder.decoder import Decoder

    _export(Decoder(tables=tables).pipeline, "decoder", **library)


@command.command()
@_library_options
def enhancer(**library: Any) -> None:
    """Audio to audio with less noise."""
    from rtspeech.compensation.enhancer import Enhancer

    _export(Enhancer().pipeline, "enhancer", **library)


@command.command()
@click.argument("file", metavar="PIPELINE.toml")
@_library_options
def pipeline(file: str, **library: Any) -> None:
    """Whatever a pipeline file describes."""
    from rtspeech.services.pipeline_file import load_pipeline

    _export(load_pipeline(file).pipeline, re.sub(r"[^a-z0-9]", "_", Path(file).stem.lower())[:64], **library)


@command.command()
@click.option("-o", "--output", required=True, metavar="FILE")
@recognizer_options
def grammar(recognizer: Recognizer, output: str) -> None:
    """A --grammar or --keywords as a file that an exported recogniser can switch to."""
    from rtspeech.files import atomic_write
    from rtspeech.services.export.image import MAGIC, grammar_image

    if recognizer.search.language.is_dictation:
        raise click.UsageError("give --grammar or --keywords")
    check_output(output, MAGIC.to_bytes(8, "little"))
    with atomic_write(output) as file:
        file.write(grammar_image(recognizer.search).tobytes())
