"""The arguments and options that the trainers share."""

from collections.abc import Callable
from pathlib import Path

import click

PATH = click.Path(path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

corpora_argument = click.argument("corpora", metavar="CORPUS...", nargs=-1, required=True, type=PATH)
lexicon_option = click.option(
    "--lexicon", type=PATH, metavar="FILE", help="Your own pronunciations, in CMUdict's form."
)
output_folder_option = click.option(
    "-o", "--output", required=True, type=click.Path(file_okay=False, path_type=Path), help="The model's folder."
)


def corpus_options(function: Callable[..., None]) -> Callable[..., None]:
    """For a trainer that aligns its corpora first."""
    aligner_option = click.option(
        "--model", default="tiny", show_default=True, metavar="NAME|PATH", help="The GMM-HMM to align with."
    )
    return corpora_argument(output_folder_option(aligner_option(lexicon_option(function))))
