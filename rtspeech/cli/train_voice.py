"""`rtspeech train voice`."""

from pathlib import Path

import click

from rtspeech.cli.corpus_options import corpus_options
from rtspeech.cli.worker_options import worker_options
from rtspeech.training.workers import Mapper

N_CEPSTRA = 32


@click.command("voice")
@corpus_options
@click.option(
    "--contexts",
    type=click.Choice(["text", "phones"]),
    default="text",
    show_default=True,
    help="The labels of text, as `say` needs, or phones and F0 symbols alone.",
)
@click.option("--keep-out", type=click.IntRange(2), metavar="N", help="Leave every N-th recording out, for testing.")
@click.option("--mdl-factor", type=click.FloatRange(0.01, 100), default=0.3, help="Larger gives smaller trees.")
@worker_options
def command(
    corpora: tuple[Path, ...],
    output: Path,
    model: str,
    lexicon: Path | None,
    contexts: str,
    keep_out: int | None,
    mdl_factor: float,
    mapper: Mapper,
) -> None:
    """Train an HMM voice from recordings and their text. Several speakers give an average voice."""
    from rtspeech.engine import store
    from rtspeech.synthesis.voice import VOICE_FILE
    from rtspeech.training.corpus import read_corpora
    from rtspeech.training.voice import VoiceSettings, train_voice
    from rtspeech.training.voice_contexts import from_phones, from_text
    from rtspeech.training.voice_recordings import prepare_recordings

    utterances = [each for n, each in enumerate(read_corpora(corpora), 1) if keep_out is None or n % keep_out]
    output.mkdir(parents=True, exist_ok=True)
    corpus = prepare_recordings(utterances, N_CEPSTRA, model, lexicon, mapper)
    labelled = from_text(corpus) if contexts == "text" else from_phones(corpus)
    store.save(output / VOICE_FILE, train_voice(labelled, VoiceSettings(mdl_factor), mapper))
