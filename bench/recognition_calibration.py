"""Fit an acoustic model's confidence on speakers that it was not trained on, and write it to its search.json.

    python -m bench.recognition_calibration CORPUS NOISE_FOLDER [--words CORPUS] [--model M] [--write]

Grammars are fitted on runs of words cut from the corpus's sentences, and on the single words of `--words`: each is
heard by a random grammar that holds it, by one that does not, and by one that holds just one of its words. Dictation
is fitted on the sentences and some of those clips, clean and in noise. Both also hear noise alone.
No evaluation set is read.
"""

import argparse
import difflib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import rankdata

from bench import sets
from rtspeech.audio import SAMPLE_RATE
from rtspeech.audio.conditioning import Samples
from rtspeech.audio.files import read_audio
from rtspeech.hmm.acoustic import SEARCH_FILE
from rtspeech.recognition import word_events as event
from rtspeech.recognition.alignment import AlignmentError, align
from rtspeech.recognition.confidence import N_PHRASE_TERMS, N_WORD_TERMS
from rtspeech.recognition.grammar import compile_jsgf
from rtspeech.recognition.recognizer import Recognizer
from rtspeech.training.augment import at_speed
from rtspeech.training.corpus import read_corpus, recordings_in

RUN_LENGTHS = ((2, 8), (3, 12), (5, 10))  # in words; each sentence gives two runs
N_CHOICES = 10  # at each place of a random grammar
N_TALKERS = 8
NOISE_SECONDS = 8
RIDGE = 0.5
# A stray utterance of n words counts STRAY_WEIGHT / n times. People often say a lone word near a command, and few real
# grammars leave a long sentence as free as the random ones do.
STRAY_WEIGHT = 2.5
SPEEDS = (0.55, 0.65, 1.45, 1.7)  # of noise, beyond those of training


def words_right(said: Sequence[str], found: Sequence[str]) -> list[bool]:
    blocks = difflib.SequenceMatcher(None, said, found, autojunk=False).get_matching_blocks()
    right = {block.b + i for block in blocks for i in range(block.size)}
    return [i in right for i in range(len(found))]


def reliability(confidence: np.ndarray, right: np.ndarray) -> str:
    """The area under the ROC curve, and how far confidence lies from accuracy, over ten bins."""
    n_right, n_wrong = right.sum(), (~right).sum()
    area = (rankdata(confidence)[right].sum() - n_right * (n_right + 1) / 2) / max(n_right * n_wrong, 1)
    gap = np.abs(np.bincount(np.minimum(confidence * 10, 9).astype(int), confidence - right)).sum() / len(right)
    return f"area under ROC {area:.2f}, calibration error {100 * gap:.1f} points ({n_right} right, {n_wrong} wrong)"


@dataclass
class Evidence:
    terms: list[np.ndarray] = field(default_factory=list)
    right: list[bool] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)

    def add(self, rows: Sequence[np.ndarray], right: Sequence[bool], weight: float = 1.0) -> None:
        self.terms += [
            row[event.TERMS :][: N_PHRASE_TERMS if row[event.KIND] == event.FINAL else N_WORD_TERMS] / event.UNIT
            for row in rows
        ]
        self.right += right
        self.weights += [weight] * len(right)

    def fit(self, name: str) -> list[float]:
        """Logistic regression, in which better evidence may never lower the confidence."""
        x, y, counts = np.array(self.terms), np.array(self.right), np.array(self.weights)

        def loss(w: np.ndarray) -> tuple[float, np.ndarray]:
            cost = counts @ np.logaddexp(0, np.where(y, -1, 1) * (x @ w)) + RIDGE * w[1:] @ w[1:] / 2
            return cost, x.T @ (counts * (expit(x @ w) - y)) + RIDGE * np.append(0, w[1:])

        free = (0, 5) if x.shape[1] == N_WORD_TERMS else (0, 4)  # the constant, and the log of the length
        bounds = [(None if term in free else 0, None) for term in range(x.shape[1])]
        coefficients = minimize(loss, np.zeros(x.shape[1]), jac=True, bounds=bounds).x
        print(f"{name}: {reliability(expit(x @ coefficients), y)}")
        return coefficients.round(4).tolist()


def utterances(recognizer: Recognizer, audio: Samples) -> Iterator[tuple[np.ndarray, list[np.ndarray], list[str]]]:
    """For each utterance that reached the judge: its event, its words' events, and its words."""
    recognizer.reset()
    rows: list[np.ndarray] = []
    for row in recognizer.pipeline.process(audio)["words"]:
        if row[event.KIND] == event.COMMITTED:
            rows.append(row)
        elif row[event.KIND] in (event.FINAL, event.FORGET):
            if row[event.KIND] == event.FINAL and row[event.VERDICT] == event.ACCEPTED:
                words = recognizer.languages[row[event.LANGUAGE]].words
                yield row, rows, [words[each[event.LABEL]] for each in rows]
            rows = []


class Noises:
    """Recorded noise, white noise and babble, in about the shares that the evaluation has.

    The model may have been trained on the recordings, so they are disguised by speed, and half are played backwards.
    """

    def __init__(self, folder: Path, speech: Sequence[Samples]) -> None:
        self.rng = np.random.default_rng(0)
        paths = recordings_in(folder)
        music = [path for path in paths if "music" in path.name]
        self.pools = [[*map(read_audio, pool)] for pool in (music, sorted(set(paths) - set(music))[::2]) if pool]
        self.speech = np.concatenate(speech)

    def stretch(self, source: Samples, n: int) -> Samples:
        return source.take(self.rng.integers(len(source)) + np.arange(n), mode="wrap")

    def recorded(self, n: int) -> Samples:
        pool, speed = self.pools[self.rng.integers(len(self.pools))], self.rng.choice(SPEEDS)
        noise = at_speed(self.stretch(pool[self.rng.integers(len(pool))], 2 * n), speed)[:n][
            :: self.rng.choice([1, -1])
        ]
        return noise + self.rng.normal(0, 1e-4, n).astype(np.float32)

    def mixed(self, audio: Samples, snr_db: float, *, loudest: bool = False) -> Samples:
        n, kind = len(audio), self.rng.integers(5)
        if kind == 0:
            noise = self.rng.standard_normal(n)
        else:
            noise = sum(self.stretch(self.speech, n) for _ in range(N_TALKERS)) if kind == 1 else self.recorded(n)
        return sets.mix(audio, noise, snr_db, loudest=loudest)


def dictation(
    recognizer: Recognizer, clips: Sequence[tuple[Samples, str]], noises: Noises
) -> tuple[Evidence, Evidence]:
    words, phrases = Evidence(), Evidence()
    for number, (audio, text) in enumerate(clips):
        heard = list(utterances(recognizer, noises.mixed(audio, noises.rng.uniform(3, 20)) if number % 2 else audio))
        right = iter(words_right(text.split(), [word for _, _, found in heard for word in found]))
        for final, rows, _ in heard:
            marks = [next(right) for _ in rows]
            words.add(rows, marks)
            phrases.add([final], [True])
        for final, _, _ in utterances(recognizer, noises.recorded(NOISE_SECONDS * SAMPLE_RATE)):
            phrases.add([final], [False])
    return words, phrases


def runs_of_words(recognizer: Recognizer, clips: Sequence[tuple[Samples, str]]) -> Iterator[tuple[Samples, str]]:
    for number, (audio, text) in enumerate(clips):
        try:
            words = align([audio], text, recognizer.model).words
        except AlignmentError:
            continue
        for run in (words[:length] for length in RUN_LENGTHS[number % len(RUN_LENGTHS)]):
            yield audio[: round(run[-1].end * SAMPLE_RATE)], " ".join(word.word for word in run)


def grammars(recognizer: Recognizer, clips: Sequence[tuple[Samples, str]], noises: Noises) -> tuple[Evidence, Evidence]:
    words, phrases, rng = Evidence(), Evidence(), noises.rng
    vocabulary = {word for _, text in clips for word in text.split()}
    single_words = {text for _, text in clips if " " not in text}
    for clean, text in clips:
        said = text.split()
        audio = noises.mixed(np.pad(clean, SAMPLE_RATE // 2), rng.uniform(3, 24), loudest=True)
        others = sorted((single_words if len(said) == 1 and len(single_words) > N_CHOICES else vocabulary) - set(said))
        trials = [(True, [[word] for word in said]), (False, [[]] * len(said))]
        if len(said) > 2:
            trials.append((False, [[max(said, key=len)]]))
        for is_listed, places in trials:
            sentence = " ".join(f"({' | '.join([*rng.choice(others, N_CHOICES), *place])})" for place in places)
            recognizer.set_grammar(compile_jsgf(f"#JSGF V1.0; grammar random; public <s> = {sentence};"))
            for final, rows, found in utterances(recognizer, audio):
                words.add(rows, words_right(said, found))
                if found == said or not is_listed:
                    phrases.add([final], [is_listed], 1 if is_listed else STRAY_WEIGHT / len(said))
        for final, _, _ in utterances(recognizer, noises.recorded(NOISE_SECONDS * SAMPLE_RATE)):
            phrases.add([final], [False])
    return words, phrases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("noise", type=Path)
    parser.add_argument("--words", help="a corpus of single words")
    parser.add_argument("--model")
    parser.add_argument("--write", action="store_true", help="update the model's search.json")
    options = parser.parse_args()
    clips, singles = (
        [(read_audio(each.audio), " ".join(each.words)) for each in read_corpus(corpus)] if corpus else []
        for corpus in (options.corpus, options.words)
    )
    noises = Noises(options.noise, [audio for audio, _ in clips])
    recognizer = Recognizer(model=options.model, threshold=0.0)
    short = [*runs_of_words(recognizer, clips), *singles]
    evidence = dictation(recognizer, [*clips, *short[::5]], noises) + grammars(recognizer, short, noises)
    names = ("dictation_word", "dictation_phrase", "grammar_word", "grammar_phrase")
    settings = recognizer.model.search | {name: each.fit(name) for name, each in zip(names, evidence, strict=True)}
    text = "{\n" + ",\n".join(f'  "{name}": {json.dumps(value)}' for name, value in settings.items()) + "\n}\n"
    print(text)
    if options.write:
        (recognizer.model.folder / SEARCH_FILE).write_text(text)


if __name__ == "__main__":
    main()
