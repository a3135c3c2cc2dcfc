"""Figures for the language side: `python -m bench.language [--cmudict FILE]`."""

import argparse
import math
import random
import tempfile
import time
import zlib
from pathlib import Path

import numpy as np

from bench import sets
from bench.engine import least_seconds
from rtspeech.recognition.arpa import load_ngram, save_ngram
from rtspeech.recognition.grammar import load_grammar
from rtspeech.recognition.letter_to_sound import guess
from rtspeech.recognition.lexicon import ENGLISH, read_pronunciations, without_stress
from rtspeech.recognition.ngram import text_log_p
from rtspeech.recognition.ngram_tables import START
from rtspeech.recognition.pronouncer import Pronouncer
from rtspeech.synthesis.text import TextReader
from rtspeech.synthesis.text_labels import labels
from rtspeech.training.letter_to_sound import train_letter_to_sound
from rtspeech.training.ngram import UNKNOWN, estimate_ngram
from rtspeech.training.ngram_text import number_words, renumber

HELD_OUT_ONE_IN = 20


def report_ngram(sentences: list[str]) -> None:
    lm = load_ngram()
    tokens = renumber(*number_words(sentence.lower().split() for sentence in sentences), lm.words)
    n_predicted = np.count_nonzero((tokens != UNKNOWN) & (tokens != START))
    unknown = np.count_nonzero(tokens == UNKNOWN) / (len(tokens) - 2 * len(sentences))
    perplexity = math.exp(-text_log_p(lm, tokens) / n_predicted)
    print(f"n-gram: {len(lm.words) - 2:,} words, perplexity {perplexity:.0f}, {unknown:.1%} of words unknown")
    scattered = np.random.default_rng(0).choice(tokens[tokens > START], 1_000_000)
    look_up = least_seconds(lambda: text_log_p(lm, scattered)) / len(scattered)
    print(f"  load {least_seconds(load_ngram) * 1e3:.0f} ms; look-up {look_up * 1e9:.0f} ns, on words in random order")
    pronouncer = Pronouncer()
    whole = least_seconds(lambda: [pronouncer.phone_ids(word) for word in lm.words[2:]], 1)
    print(f"lexicon: {whole / len(lm.words) * 1e6:.0f} µs a word")
    print(f"English files: {sum(file.stat().st_size for file in ENGLISH.iterdir()) / 1e6:.1f} MB")


def report_arpa() -> None:
    tokens = np.random.default_rng(0).zipf(1.3, 1_000_000) % 50_000 + 2
    tables = estimate_ngram(*number_words(map(str, row) for row in tokens.reshape(-1, 20).tolist()), order=3)
    n_ngrams = sum(len(level.word) for level in tables.levels)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "lm.arpa.gz"
        save_ngram(tables, path)
        print(f"ARPA: {least_seconds(lambda: load_ngram(path), 1) / n_ngrams * 1e6:.1f} s a million n-grams, gzipped")


def report_grammars() -> None:
    coffee = sets.data_folder() / "commands" / "coffee.gram"
    print(f"coffee grammar: {least_seconds(lambda: load_grammar(coffee)) * 1e3:.1f} ms")
    words, rng = load_ngram().words[2:], random.Random(0)
    for n_phrases in (10, 10_000, 100_000):
        phrases = [" ".join(rng.choices(words, k=rng.randint(2, 6))) for _ in range(n_phrases)]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "phrases.gram"
            path.write_text(f"#JSGF V1.0; grammar phrases; public <p> = ({' | '.join(phrases)}) {{slot}};", "utf-8")
            as_list, as_jsgf = (least_seconds(lambda s=source: load_grammar(s), 1) for source in (phrases, path))
        print(f"{n_phrases:,} phrases: {as_list * 1e3:.1f} ms as a list, {as_jsgf * 1e3:.1f} ms as JSGF")


def report_text(sentences: list[str]) -> None:
    reader, text = TextReader(), ". ".join(sentences).lower()
    whole = least_seconds(lambda: [labels(phrase, [False] * len(phrase)) for phrase in reader.read(text)])
    print(f"text to labels: {whole / len(text.split()) * 1e6:.0f} µs a word")


def report_letter_to_sound(cmudict: Path) -> None:
    """Train without one word in twenty, and guess those."""
    lexicon = read_pronunciations(cmudict)
    words = [word for word in lexicon if word.isalpha() and zlib.crc32(word.encode()) % HELD_OUT_ONE_IN == 0]
    truths = [lexicon.pop(word) for word in words]
    model = train_letter_to_sound(lexicon)
    guess(model, "a")
    start = time.process_time()
    pairs = list(zip((guess(model, word) for word in words), truths, strict=True))
    each = (time.process_time() - start) / len(words)
    plain = [(without_stress(found), [without_stress(phones) for phones in truth]) for found, truth in pairs]
    slips = sum(min(sets.edit_distance(phones, found) for phones in truth) for found, truth in plain)
    print(
        f"letter-to-sound on {len(words):,} held-out words: {np.mean([f not in t for f, t in plain]):.1%} wrong, "
        f"{np.mean([f not in t for f, t in pairs]):.1%} counting stress, "
        f"{slips / sum(len(truth[0]) for truth in truths):.1%} of phones; {each * 1e3:.2f} ms a word"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cmudict", type=Path, help="cmudict.dict, to measure letter-to-sound as well")
    arguments = parser.parse_args()
    sentences = [clip.text for clip in sets.load("read")]
    report_ngram(sentences)
    report_arpa()
    report_grammars()
    report_text(sentences)
    if arguments.cmudict:
        report_letter_to_sound(arguments.cmudict)


if __name__ == "__main__":
    main()
