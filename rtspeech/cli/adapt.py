"""`rtspeech adapt`"""

import logging
from pathlib import Path

import click

from rtspeech.cli.corpus_options import corpora_argument, lexicon_option
from rtspeech.cli.outputs import check_output


@click.command("adapt")
@corpora_argument
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The profile.")
@click.option("--model", metavar="NAME|PATH", default="tiny", show_default=True, help="A GMM-HMM.")
@lexicon_option
def command(corpora: tuple[Path, ...], output: Path, model: str, lexicon: Path | None) -> None:
    """Learn one speaker's voice from recordings and their text.

    A CORPUS is an index.tsv with the columns audio and text, or any folder that `train acoustic` reads. Half a minute
    of speech is enough.
    """
    from rtspeech.engine import store
    from rtspeech.hmm.acoustic import load_acoustic_model
    from rtspeech.training.adaptation import adapt
    from rtspeech.training.corpus import read_corpora

    check_output(output, store.MAGIC)
    seconds = adapt(read_corpora(corpora), load_acoustic_model(model), output, lexicon)
    logging.getLogger("rtspeech").info(
        "Learnt from %.0f s; use it with --model %s --compensate model-vts+mllr=%s", seconds, model, output
    )
