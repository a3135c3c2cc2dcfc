"""`rtspeech train enhancer`"""

from pathlib import Path

import click

from rtspeech.cli.corpus_options import FOLDER
from rtspeech.cli.extras import needs_extra
from rtspeech.cli.outputs import check_output


@click.command("enhancer")
@click.argument("speech", metavar="FILE...", nargs=-1, required=True, type=click.Path(dir_okay=False, path_type=Path))
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), help="An .rtm file.")
@click.option("--noises", type=FOLDER, help="Recordings to mix in.")
@click.option("--steps", default=5200, show_default=True, type=click.IntRange(1))
def command(speech: tuple[Path, ...], output: Path, noises: Path | None, steps: int) -> None:
    """Train the network of `enhance` on clean speech, with no text (needs the extra "train")."""
    from rtspeech.audio.files import read_audio
    from rtspeech.engine import store

    with needs_extra("train"):
        from rtspeech.training.enhancer import train_enhancer

    check_output(output, store.MAGIC)
    train_enhancer([read_audio(path) for path in speech], noises, output, steps)
