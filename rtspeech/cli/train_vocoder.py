"""`rtspeech train vocoder`."""

from pathlib import Path

import click

from rtspeech.cli.corpus_options import PATH, corpus_options

STUDIO_RECORDINGS = 300


@click.command("vocoder")
@corpus_options
@click.option("--per-speaker", type=click.IntRange(1), metavar="N", help="Use N recordings of each speaker at most.")
@click.option(
    "--studio",
    multiple=True,
    metavar="CORPUS",
    type=PATH,
    help=f"Clear speech to give the voice its diction: {STUDIO_RECORDINGS} recordings of each speaker at most.",
)
def command(
    corpora: tuple[Path, ...],
    output: Path,
    model: str,
    lexicon: Path | None,
    per_speaker: int | None,
    studio: tuple[Path, ...],
) -> None:
    """Train the tables of `encode` and `decode` from the recordings of many speakers."""
    from rtspeech.engine import store
    from rtspeech.training.corpus import read_corpora
    from rtspeech.training.vocoder import N_CEPSTRA, spread_over_speakers, train_vocoder
    from rtspeech.training.voice_recordings import prepare_recordings
    from rtspeech.vocoder.tables import FILE_NAME

    utterances = read_corpora(corpora)
    output.mkdir(parents=True, exist_ok=True)
    chosen = utterances if per_speaker is None else spread_over_speakers(utterances, per_speaker)
    chosen += spread_over_speakers(read_corpora(studio), STUDIO_RECORDINGS)
    store.save(output / FILE_NAME, train_vocoder(prepare_recordings(chosen, N_CEPSTRA, model, lexicon)))
