"""`rtspeech train acoustic`."""

import logging
from pathlib import Path
from typing import Any

import click

from rtspeech.cli.corpus_options import FOLDER, corpora_argument, lexicon_option, output_folder_option
from rtspeech.cli.worker_options import worker_options
from rtspeech.training.workers import Mapper


@click.command("acoustic")
@corpora_argument
@output_folder_option
@lexicon_option
@click.option("--max-states", default=1900, show_default=True, type=click.IntRange(1, 30_000), help="Tied states.")
@click.option("--multi-style", is_flag=True, help="Mix noise and rooms into the speech.")
@click.option("--noise-adaptive", is_flag=True, help="Learn clean speech from noisy recordings, through VTS.")
@click.option("--conditions", is_flag=True, help="Also train for 20, 10 and 0 dB, for --compensate interpolate.")
@click.option("--noises", type=FOLDER, help="Recordings to mix in, besides white noise and babble.")
@click.option("--rooms", type=FOLDER, help="Impulse responses for --multi-style.")
@worker_options
def command(
    corpora: tuple[Path, ...], output: Path, lexicon: Path | None, max_states: int, mapper: Mapper, **noise: Any
) -> None:
    """Train a GMM-HMM from recordings and their text.

    A CORPUS is an index.tsv, or a LibriSpeech, LJSpeech, Common Voice, ARCTIC or Kaldi folder. After a stop, the
    same command goes on where it was.
    """
    from rtspeech.training.acoustic import train_acoustic
    from rtspeech.training.adaptation_noise import NoiseTraining
    from rtspeech.training.corpus import read_corpora

    style = NoiseTraining(**noise)
    train_acoustic(read_corpora(corpora), output, lexicon=lexicon, max_columns=max_states, mapper=mapper, noise=style)
    logging.getLogger("rtspeech").info("The model is in %s; use it with --model", output)
