"""`rtspeech train lm`."""

import logging
from pathlib import Path

import click

from rtspeech.cli.corpus_options import PATH, lexicon_option
from rtspeech.cli.outputs import check_output, check_spares, input_identities


@click.command("lm")
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True, type=PATH)
@click.option("-o", "--output", required=True, type=PATH, help="NAME.arpa[.gz], or NAME.rtm.")
@click.option("--order", default=3, show_default=True, type=click.IntRange(1, 10), help="Words in the longest n-gram.")
@click.option("--max-words", default=58_000, show_default=True, type=click.IntRange(1, 1_000_000))
@click.option("--max-ngrams", default=1_580_000, show_default=True, type=click.IntRange(1), help="Prune to this size.")
@lexicon_option
@click.option(
    "--words",
    "word_lists",
    metavar="FILE USES",
    multiple=True,
    type=(PATH, click.IntRange(1, 1000)),
    help="Words that must be known, each as if the text used it so many more times.",
)
def command(
    texts: tuple[Path, ...],
    output: Path,
    order: int,
    max_words: int,
    max_ngrams: int,
    lexicon: Path | None,
    word_lists: tuple[tuple[Path, int], ...],
) -> None:
    """Train an n-gram for dictation.

    Each TEXT is a UTF-8 file with one sentence a line (also .gz or .xz), or a folder of *.txt files.
    """
    from rtspeech.recognition.arpa import save_ngram
    from rtspeech.training.ngram_text import text_files, train_ngram

    files = list(text_files(texts))
    check_spares(output, input_identities(files))
    check_output(output)
    tables = train_ngram(
        files, order=order, max_words=max_words, max_ngrams=max_ngrams, lexicon=lexicon, word_lists=word_lists
    )
    save_ngram(tables, output)
    sizes = ", ".join(f"{len(level.word):,} {n}-grams" for n, level in enumerate(tables.levels, 1))
    logging.getLogger("rtspeech").info("%s: %s", output, sizes)
