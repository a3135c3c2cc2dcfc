"""`rtspeech train network`."""

import logging
from pathlib import Path

import click

from rtspeech.cli.corpus_options import FOLDER, corpora_argument, lexicon_option, output_folder_option
from rtspeech.cli.extras import needs_extra


@click.command("network")
@corpora_argument
@output_folder_option
@click.option("--aligner", default="tiny", show_default=True, help="The GMM-HMM that finds the phones in the corpus.")
@click.option("--epochs", default=6.0, show_default=True, type=click.FloatRange(0, 1000, min_open=True))
@click.option("--noises", type=FOLDER, help="Recordings to mix in, beside white noise and babble.")
@click.option("--rooms", type=FOLDER, help="Room impulse responses.")
@lexicon_option
def command(
    corpora: tuple[Path, ...],
    output: Path,
    aligner: str,
    epochs: float,
    noises: Path | None,
    rooms: Path | None,
    lexicon: Path | None,
) -> None:
    """Train a network that scores HMM states (needs the extra "train").

    A CORPUS is as for `train acoustic`. The folder holds a usable model from the first checkpoint on, and after a
    stop the same command goes on from the last.
    """
    from rtspeech.hmm.acoustic import load_acoustic_model
    from rtspeech.training.corpus import read_corpora

    with needs_extra("train"):
        from rtspeech.training.neural import train_network

    utterances, model = read_corpora(corpora), load_acoustic_model(aligner)
    train_network(utterances, output, model, epochs=epochs, noises=noises, rooms=rooms, lexicon=lexicon)
    logging.getLogger("rtspeech").info("The model is in %s; use it with --model", output)
