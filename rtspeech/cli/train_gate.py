"""`rtspeech train gate`."""

from pathlib import Path

import click

from rtspeech.cli.corpus_options import FOLDER
from rtspeech.cli.extras import needs_extra
from rtspeech.cli.outputs import check_output


@click.command("gate")
@click.argument("speech", type=FOLDER)
@click.argument("noise", type=FOLDER)
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), help="NAME.rtm.")
@click.option("--batches", default=1500, show_default=True, type=click.IntRange(100))
def command(speech: Path, noise: Path, output: Path, batches: int) -> None:
    """Train the speech gate, on a folder of clean SPEECH and one of NOISE and music."""
    from tqdm import tqdm

    from rtspeech.engine import store
    from rtspeech.training.corpus import recordings_in

    with needs_extra("train"):
        from rtspeech.training.gate import mel_energies, train_gate

    check_output(output, store.MAGIC)

    talk, din = (mel_energies(tqdm(recordings_in(folder), folder.name, disable=None)) for folder in (speech, noise))
    with tqdm(desc="training", total=batches, disable=None) as bar:
        store.save(output, train_gate(talk, din, batches, bar.update))
