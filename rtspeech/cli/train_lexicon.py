"""`rtspeech train lexicon`."""

from pathlib import Path

import click

from rtspeech.cli.corpus_options import PATH, output_folder_option


@click.command("lexicon")
@click.argument("dictionary", type=PATH)
@output_folder_option
@click.option("--lm", type=PATH, help="Also store guesses for the unlisted words of this n-gram.")
def command(dictionary: Path, output: Path, lm: Path | None) -> None:
    """Rebuild the English lexicon and its letter-to-sound model from CMUdict."""
    from rtspeech.training.lexicon import build_lexicon

    build_lexicon(dictionary, output, lm)
