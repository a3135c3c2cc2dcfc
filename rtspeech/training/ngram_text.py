"""An n-gram from text files: reading them, and choosing a vocabulary."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from rtspeech.errors import RtspeechError
from rtspeech.recognition.lexicon import read_pronunciations
from rtspeech.recognition.ngram_tables import END, MARKERS, START, Indices, NGramTables
from rtspeech.recognition.pronouncer import Pronouncer
from rtspeech.recognition.spelling import split_words
from rtspeech.recognition.text_files import numbered_lines
from rtspeech.training.ngram import UNKNOWN, estimate_ngram

PASSAGE_TOKENS = 50_000  # about a short book
LISTED_BONUS = 4  # a rare word that a lexicon lists is likelier to be a real one than a slip or a made-up name


def train_ngram(
    paths: Iterable[str | Path],
    *,
    order: int,
    max_words: int,
    max_ngrams: int,
    lexicon: str | Path | None = None,
    word_lists: Iterable[tuple[str | Path, int]] = (),
) -> NGramTables:
    """Train on files with one sentence a line. The words of `lexicon`, or else of the bundled one, are favoured.

    Each of `word_lists` is a file of words that must be in the vocabulary, and a number of uses to credit each with.
    """
    is_listed = Pronouncer().is_listed if lexicon is None else read_pronunciations(lexicon).__contains__
    extra = {word: uses for path, uses in word_lists for line in read_sentences([path]) for word in line}
    tokens, words = number_words(read_sentences(paths))
    chosen = list(dict.fromkeys([*extra, *_rank_words(tokens, words, is_listed)]))[: max(max_words, len(extra))]
    vocabulary = (*MARKERS, *sorted(chosen))
    credited = np.repeat(np.arange(len(vocabulary), dtype=np.int32), [extra.get(word, 0) for word in vocabulary])
    alone = np.column_stack([np.full_like(credited, UNKNOWN), credited]).ravel()  # so that they add unigrams only
    tokens = np.concatenate([renumber(tokens, words, vocabulary), alone])
    return estimate_ngram(tokens, vocabulary, order=order, max_ngrams=max_ngrams)


def text_files(paths: Iterable[str | Path]) -> Iterator[Path]:
    """The given files, and the *.txt files (packed or not) in the given folders, hidden ones apart."""
    for path in map(Path, paths):
        if path.is_dir():
            endings = (".txt", ".txt.gz", ".txt.xz")
            yield from sorted(file for file in path.rglob("[!.]*") if file.name.lower().endswith(endings))
        else:
            yield path


def read_sentences(paths: Iterable[str | Path]) -> Iterator[list[str]]:
    """The words of each line, without case, punctuation or sentence markers."""
    for path in text_files(paths):
        for _, line in numbered_lines(path):
            if words := split_words(line.replace("<s>", " ").replace("</s>", " ")):
                yield words


def number_words(sentences: Iterable[Iterable[str]]) -> tuple[Indices, tuple[str, ...]]:
    """The sentences end to end as word numbers, each between START and END, and the words that they stand for."""
    numbers: defaultdict[str, int] = defaultdict(lambda: len(numbers), {MARKERS[END]: END, MARKERS[START]: START})
    tokens = array("i")
    for sentence in sentences:
        tokens.append(START)
        tokens.extend(map(numbers.__getitem__, sentence))
        tokens.append(END)
    if len(numbers) == len(MARKERS):
        raise RtspeechError("the text has no words; give UTF-8 files with one sentence a line")
    return np.frombuffer(tokens, np.int32), tuple(numbers)


def _rank_words(tokens: Indices, words: tuple[str, ...], is_listed: Callable[[str], bool]) -> list[str]:
    """The words, most useful first: by how many passages use them, and then by how often.

    Counts alone would rank the heroine of one novel above a word that every author needs now and then.
    """
    spread = np.zeros(len(words), np.int64)
    for first in range(0, len(tokens), PASSAGE_TOKENS):
        spread[np.unique(tokens[first : first + PASSAGE_TOKENS])] += 1
    spread[[is_listed(word) for word in words]] *= LISTED_BONUS
    ranking = np.lexsort((-np.bincount(tokens), -spread))
    return [words[word] for word in ranking.tolist() if word >= len(MARKERS)]


def renumber(tokens: Indices, words: tuple[str, ...], vocabulary: tuple[str, ...]) -> Indices:
    """The same text in the numbers of another vocabulary, with UNKNOWN for the words that it lacks."""
    numbers = {word: number for number, word in enumerate(vocabulary)}
    return np.array([numbers.get(word, UNKNOWN) for word in words], np.int32)[tokens]
