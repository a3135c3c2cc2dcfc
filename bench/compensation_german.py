"""The schemes in front of a German recogniser, which shows whether `enhance` carries over from English.

It needs the Berlin Database of Emotional Speech (Burkhardt and others, 2005): ten actors say ten sentences. Six of them
train a model on the words' letters. The other four test it, with any word allowed after any other.
"""

import argparse
import itertools
import re
import tempfile
from pathlib import Path

import numpy as np

from bench import sets
from bench.compensation import header, row
from bench.recognition import transcribe
from rtspeech import Recognizer
from rtspeech.audio.files import read_audio
from rtspeech.recognition.arpa import save_ngram
from rtspeech.training.acoustic import train_acoustic
from rtspeech.training.corpus import Utterance
from rtspeech.training.ngram_text import train_ngram

SENTENCES = {
    "a01": "der lappen liegt auf dem eisschrank",
    "a02": "das will sie am mittwoch abgeben",
    "a04": "heute abend koennte ich es ihm sagen",
    "a05": "das schwarze stueck papier befindet sich da oben neben dem holzstueck",
    "a07": "in sieben stunden wird es soweit sein",
    "b01": "was sind denn das fuer tueten die da unter dem tisch stehen",
    "b02": "sie haben es gerade hochgetragen und jetzt gehen sie wieder runter",
    "b03": "an den wochenenden bin ich jetzt immer nach hause gefahren und habe agnes besucht",
    "b09": "ich will das eben wegbringen und dann mit karl was trinken gehen",
    "b10": "die wird auf dem platz sein wo wir sie immer hinlegen",
}
LETTER_GROUPS = re.compile(r"sch|ch|ck|e[iu]|[aou]e|au|ie|([a-z])\1?h?")
TEST_SPEAKERS = ("03", "08", "15", "16")
N_STATES, LEAD_SAMPLES = 300, 8000  # the clips are cut tight, so half a second goes before each


def train(corpus: list[Utterance], folder: Path) -> dict[str, Path]:
    words = sorted({word for text in SENTENCES.values() for word in text.split()})
    lexicon, text, lm = folder / "de.dict", folder / "de.txt", folder / "de.rtm"
    phones = ([found[1] or found[0] for found in LETTER_GROUPS.finditer(word)] for word in words)
    lexicon.write_text("".join(f"{word} {' '.join(each)}\n" for word, each in zip(words, phones, strict=True)))
    text.write_text("\n".join(each.text for each in corpus))
    save_ngram(train_ngram([text], order=1, max_words=1000, max_ngrams=1000, lexicon=lexicon, word_lists=()), lm)
    train_acoustic(corpus, folder / "model", lexicon=lexicon, max_columns=N_STATES)
    return {"model": folder / "model", "lexicon": lexicon, "lm": lm}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path, help="the corpus's wav folder")
    parser.add_argument("--schemes", nargs="+", default=["none", "subtraction", "cdcn", "vts", "model-vts", "enhance"])
    options = parser.parse_args()
    corpus = [Utterance(path, path.stem[:2], SENTENCES[path.stem[2:5]]) for path in options.recordings.glob("*.wav")]
    test = sorted(each for each in corpus if each.speaker in TEST_SPEAKERS)
    clean = [np.pad(read_audio(each.audio), (LEAD_SAMPLES, 0)) for each in test]
    kinds = zip(clean, itertools.cycle(sets.NOISE_KINDS), test, strict=False)
    noisy = [sets.mix(audio, sets.noise(kind, len(audio), each.audio.name), 10) for audio, kind, each in kinds]
    with tempfile.TemporaryDirectory() as folder:
        system = train(sorted(set(corpus) - set(test)), Path(folder))
        header("scheme", f"errors in {sum(len(each.words) for each in test)} words, clean", "10 dB")
        for scheme in options.schemes:
            recognizer = Recognizer(**system, compensate=scheme, threshold=0)
            heard = (transcribe(recognizer, audios)[0] for audios in (clean, noisy))
            row(f"`{scheme}`", *(f"{sets.word_error_rate([each.text for each in test], h):.1f} %" for h in heard))


if __name__ == "__main__":
    main()
