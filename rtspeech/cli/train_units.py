"""`rtspeech train units`."""

from pathlib import Path

import click

from rtspeech.cli.corpus_options import corpus_options
from rtspeech.cli.train_voice import N_CEPSTRA
from rtspeech.cli.worker_options import worker_options
from rtspeech.errors import RtspeechError
from rtspeech.training.workers import Mapper


@click.command("units")
@corpus_options
@click.option("--speaker", metavar="NAME", help="Whose recordings to use, if the corpus has several speakers.")
@worker_options
def command(
    corpora: tuple[Path, ...], output: Path, model: str, lexicon: Path | None, speaker: str | None, mapper: Mapper
) -> None:
    """Build an inventory of one speaker's recordings, and an HMM voice, for every `say --method`."""
    from rtspeech.training.corpus import read_corpora
    from rtspeech.training.units import save_inventory, train_units
    from rtspeech.training.voice_recordings import prepare_recordings

    utterances = read_corpora(corpora)
    chosen = [each for each in utterances if speaker in (None, each.speaker)]
    if len({each.speaker for each in chosen}) != 1:
        names = sorted({each.speaker for each in utterances})
        raise RtspeechError(f"an inventory is of one speaker; name one of the {len(names)} with --speaker: {names[0]}…")
    output.mkdir(parents=True, exist_ok=True)
    save_inventory(output, train_units(prepare_recordings(chosen, N_CEPSTRA, model, lexicon, mapper), mapper))
