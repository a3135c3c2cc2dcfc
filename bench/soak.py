"""A day of audio through each pipeline as one stream: python -m bench.soak [--hours 24] [PIPELINE...]

An hour has 8 minutes of speech (clean, at 10 dB, and clipped), 10 of noise (some clipped), and 42 of a quiet room or
digital silence. The last hour is the same audio as the first; those between are shuffled, and each minute has its own
gain. Audio that a pipeline gives out is judged by a fresh recogniser. It fails if memory or the errors have grown.
"""

import argparse
import functools
import itertools
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bench import sets
from bench.server import resident_megabytes
from rtspeech import Encoder, Enhancer, Pipeline, Recognizer, Synthesizer
from rtspeech.audio import SAMPLE_RATE
from rtspeech.audio.conditioning import Samples
from rtspeech.dsp.hnm import resynthesis_processors
from rtspeech.recognition.results import Word
from rtspeech.services.loopback import Loopback

MINUTE = 60 * SAMPLE_RATE
HOUR = 60 * MINUTE
CHUNK = SAMPLE_RATE // 2
PAUSE = 2 * SAMPLE_RATE
GAINS_DB = (-20, 6)
CLIPPING_GAIN = 20
WAKE = "hey barista"
DRINKS = ("americano", "cappuccino", "espresso", "latte", "mocha")
ALLOWED_MEGABYTES = 2
ALLOWED_POINTS = 3


@dataclass(frozen=True)
class Minute:
    audio: Samples
    spans: tuple[tuple[int, int, sets.Clip], ...] = ()  # the samples that each clip takes


def background(kind: str, rms: float) -> Samples:
    noise = sets.noise(kind, MINUTE, kind) if kind == "white" else np.resize(sets.noise_recording(kind), MINUTE)
    return noise * np.float32(rms / noise.std())


def spoken_minutes(clips: Sequence[sets.Clip], opening: Samples) -> Iterator[Minute]:
    audio, spans, start = np.zeros(MINUTE, np.float32), [], PAUSE
    for clip in itertools.cycle(clips):
        speech = np.concatenate([opening, clip.audio])
        if start + len(speech) + PAUSE > MINUTE:
            yield Minute(audio, tuple(spans))
            audio, spans, start = np.zeros(MINUTE, np.float32), [], PAUSE
        audio[start : start + len(speech)] = speech
        spans.append((start - PAUSE // 2, start + len(speech) + PAUSE // 2, clip))
        start += len(speech) + PAUSE


@functools.lru_cache(maxsize=1)
def first_hour(set_name: str, wake: str = "") -> list[Minute]:
    opening = np.concatenate(list(Synthesizer().stream(wake)))
    talk = list(itertools.islice(spoken_minutes(sets.load(set_name), opening), 8))
    room = background("white", 2e-4)
    minutes = [Minute(minute.audio + room, minute.spans) for minute in talk[:4]]
    for minute, kind in zip(talk[4:7], ("vehicle", "babble", "music"), strict=True):
        minutes.append(Minute(sets.mix(minute.audio, background(kind, 1), 10), minute.spans))
    minutes.append(Minute(np.clip(CLIPPING_GAIN * (talk[7].audio + room), -1, 1), talk[7].spans))
    minutes += [Minute(np.clip(background(kind, rms), -1, 1)) for kind in sets.NOISE_KINDS for rms in (0.01, 0.7)]
    minutes += [Minute(room)] * 32 + [Minute(np.zeros(MINUTE, np.float32))] * 10
    return [minutes[n] for n in np.random.default_rng(0).permutation(len(minutes))]


def chunks(minutes: Sequence[Minute], seed: int | None) -> Iterator[Samples]:
    """The hour as it is or, with a seed, shuffled and at other gains."""
    rng = np.random.default_rng(seed)
    for n in range(len(minutes)) if seed is None else rng.permutation(len(minutes)):
        gain = np.float32(1 if seed is None else 10 ** (rng.uniform(*GAINS_DB) / 20))
        for chunk in minutes[n].audio.reshape(-1, CHUNK):
            yield np.clip(gain * chunk, -1, 1)


def heard(recognizer: Recognizer, audio: Samples) -> list[Word]:
    return [word for result in recognizer.push(audio) if result.final for word in result.words]


def word_errors(clips: Sequence[sets.Clip], texts: Sequence[str]) -> float:
    return sets.word_error_rate([clip.text for clip in clips], texts)


def wrong_orders(clips: Sequence[sets.Clip], texts: Sequence[str]) -> float:
    return 100 - sets.orders_right(clips, texts)


def wrong_drinks(clips: Sequence[sets.Clip], texts: Sequence[str]) -> float:
    wanted = [set(clip.slots["coffeeDrink"].split()) & set(DRINKS) for clip in clips]
    return 100 * float(np.mean([set(text.split()) != drinks for drinks, text in zip(wanted, texts, strict=True)]))


@dataclass
class Listening:
    """Audio goes into a recogniser or, if there is a `change`, through that."""

    minutes: Sequence[Minute]
    errors: Callable[[Sequence[sets.Clip], Sequence[str]], float]
    recognizer: Recognizer
    change: Callable[[Samples], Samples] | None = None
    n_out: int = 0

    def hour(self, number: int, is_scored: bool) -> float | None:
        words, origin = [], 0
        if self.change:
            self.recognizer.reset()
            origin = self.n_out
        for chunk in chunks(self.minutes, None if is_scored else number):
            if self.change:
                chunk = self.change(chunk)
                self.n_out += len(chunk)
                assert np.isfinite(chunk).all(), "the output is not finite"
            if is_scored or not self.change:
                words += heard(self.recognizer, chunk)
        assert not self.change or abs((number + 1) * HOUR - self.n_out) < PAUSE, "the output has drifted"
        if not is_scored:
            return None
        middles = np.array([(word.start + word.end) / 2 for word in words]) * SAMPLE_RATE + origin - number * HOUR
        clips, texts = [], []
        for n, minute in enumerate(self.minutes):
            for start, end, clip in minute.spans:
                first, stop = np.searchsorted(middles, [n * MINUTE + start, n * MINUTE + end])
                clips.append(clip)
                texts.append(" ".join(word.word for word in words[first:stop]))
        return self.errors(clips, texts)


class Speaking:
    """The read set's sentences, over and over. The first round of an hour is scored."""

    def __init__(self) -> None:
        self.texts = [clip.text for clip in sets.load("read")]
        self.synthesizer, self.recognizer = Synthesizer(), Recognizer()

    def hour(self, number: int, is_scored: bool) -> float | None:
        n_out, words = 0, []
        self.recognizer.reset()
        for n, text in enumerate(itertools.cycle(self.texts)):
            speech = self.synthesizer.push(text.capitalize() + ".\n\n")
            assert np.isfinite(speech).all(), "the output is not finite"
            if is_scored and n < len(self.texts):
                words += heard(self.recognizer, speech)
            if (n_out := n_out + len(speech)) >= HOUR:
                break
        said = " ".join(self.texts)
        return sets.word_error_rate([said], [" ".join(word.word for word in words)]) if is_scored else None


def changing(change: Callable[[Samples], Samples]) -> Listening:
    return Listening(first_hour("read"), word_errors, Recognizer(), change)


def ordering(wake: str | None = None, **options: str) -> Listening:
    recognizer = Recognizer(grammar=sets.data_folder() / "commands" / "coffee.gram", wake=wake, **options)
    return Listening(first_hour("commands", wake or ""), wrong_orders, recognizer)


def resynthesis() -> Listening:
    pipeline = Pipeline(resynthesis_processors())
    return changing(lambda audio: pipeline.push(audio)["speech"].ravel())


PIPELINES: dict[str, Callable[[], Listening | Speaking]] = {
    "dictation": lambda: Listening(first_hour("read"), word_errors, Recognizer()),
    "grammar": ordering,
    "wake": lambda: ordering(WAKE),
    "keywords": lambda: Listening(first_hour("commands"), wrong_drinks, Recognizer(keywords=DRINKS)),
    "adaptive": lambda: ordering(model="tiny", compensate="model-vts+mllr"),
    "vocoder": lambda: changing(Loopback(Encoder()).push),
    "enhance": lambda: changing(Enhancer().push),
    "resynth": resynthesis,
    "say": Speaking,
}


def soak(name: str, n_hours: int, most_minutes: float) -> bool:
    stream, errors, megabytes, start = PIPELINES[name](), [], [], time.process_time()
    stop = time.monotonic() + 60 * most_minutes
    while (number := len(errors)) < n_hours:
        n_hours = number + 1 if time.monotonic() > stop else n_hours
        errors.append(stream.hour(number, number in (0, n_hours - 1)))
        megabytes.append(resident_megabytes(os.getpid())[0])
        print(f"{name}, hour {number + 1}: {megabytes[-1]:.1f} MB", file=sys.stderr, flush=True)
    growth, share = max(megabytes) - megabytes[0], (time.process_time() - start) / (3600 * n_hours)
    print(f"| {name} | {n_hours} | {errors[0]:.1f} | {errors[-1]:.1f} | {growth:.1f} | {share:.4f} |", flush=True)
    return growth <= ALLOWED_MEGABYTES and errors[-1] <= errors[0] + ALLOWED_POINTS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pipelines", nargs="*", metavar="PIPELINE", help=", ".join(PIPELINES))
    parser.add_argument("--hours", type=int, default=24)
    parser.add_argument("--wall-minutes", type=float, default=np.inf, help="after so long, the next hour is the last")
    options = parser.parse_args()
    print("| | Hours | Errors in the first, % | In the last | Memory gained, MB | Of a core |\n" + "|---" * 6 + "|")
    failed = [name for name in options.pipelines or PIPELINES if not soak(name, options.hours, options.wall_minutes)]
    sys.exit(f"memory or errors have grown: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
