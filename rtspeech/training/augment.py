"""Clean speech as it might have been recorded elsewhere: in a room, in noise, through a poor channel."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import scipy.signal
import soxr

from rtspeech.audio.files import read_audio
from rtspeech.engine import SAMPLE_RATE
from rtspeech.engine.structs import F32
from rtspeech.training.corpus import recordings_in
from rtspeech.training.singing import sung

MADE_SECONDS = 240  # of babble and of white noise
BABBLE_TALKERS = (4, 6, 8, 12)
SNR_DB = (-5.0, 20.0)
GAIN_DB = (-24.0, 6.0)
NOISE_SPEEDS = (0.8, 1, 1, 1.25)
ROOM_SECONDS = 0.5
# How often each thing is done.
NOISY, SECOND_NOISE, ROOM, TILTED, NARROW_BAND, CLIPPED = 0.76, 0.15, 0.25, 0.5, 0.1, 0.06
KIND_SHARES = {"white": 0.12, "babble": 0.28, "music": 0.24, "other": 0.36, "song": 0.12}  # in proportion
SINGER_DB = (-6.0, 5.0)  # over the music


def _recordings(folder: Path | None) -> dict[str, F32]:
    if folder is None:
        return {}
    return {str(path.relative_to(folder)): read_audio(path) for path in recordings_in(folder)}


def _rms(samples: F32) -> float:
    return float(np.sqrt(samples @ samples / max(len(samples), 1))) + 1e-9


def _tilted(samples: F32, most: float, rng: np.random.Generator) -> F32:
    """A random slope of the spectrum, from one pole and one zero."""
    zero, pole = rng.uniform(-most / 2, most, 2)
    return scipy.signal.lfilter(np.array([1, -zero], np.float32), np.array([1, -pole], np.float32), samples)


def at_speed(samples: F32, speed: float) -> F32:
    """Faster and higher, or slower and deeper."""
    return samples if speed == 1 else soxr.resample(samples, round(SAMPLE_RATE * speed), SAMPLE_RATE, "LQ")


class Augmenter:
    """`noises` and `rooms` are folders of recordings and impulse responses; a noise with "music" in its name is music.

    Babble is mixed from `speech`, and its first `n_songs` recordings are sung to the music.
    """

    def __init__(self, speech: Sequence[F32], noises: Path | None, rooms: Path | None, n_songs: int = 0) -> None:
        rng, n = np.random.default_rng(0), MADE_SECONDS * SAMPLE_RATE
        talk = np.concatenate([samples / np.float32(_rms(samples)) for samples in speech])
        responses = _recordings(rooms).values()  # each from its direct sound on, so that the speech keeps its timing
        self._rooms = [h[np.abs(h).argmax() :][: round(ROOM_SECONDS * SAMPLE_RATE)] for h in responses]
        recorded = _recordings(noises)
        kinds: dict[str, list[F32]] = {
            "white": [rng.standard_normal(n, np.float32)],
            "babble": [np.sum([self._cut(talk, n, rng) for _ in range(count)], axis=0) for count in BABBLE_TALKERS],
            "music": [samples for name, samples in recorded.items() if "music" in name],
            "other": [samples for name, samples in recorded.items() if "music" not in name],
        }
        kinds["song"] = [self._song(samples, kinds["music"], rng) for samples in speech[:n_songs] if kinds["music"]]
        self._noises = [samples for pool in kinds.values() for samples in pool]
        shares = np.array([KIND_SHARES[kind] / len(pool) for kind, pool in kinds.items() for _ in pool])
        self._shares = shares / shares.sum()

    def _in_room(self, samples: F32, rng: np.random.Generator) -> F32:
        return scipy.signal.oaconvolve(samples, self._rooms[rng.integers(len(self._rooms))])[: len(samples)]

    def _song(self, speech: F32, music: Sequence[F32], rng: np.random.Generator) -> F32:
        voice = self._in_room(sung(speech, rng), rng) if self._rooms else sung(speech, rng)
        backing = self._cut(music[int(rng.integers(len(music)))], len(voice), rng)
        return backing + voice * np.float32(_rms(backing) / _rms(voice) * 10 ** (rng.uniform(*SINGER_DB) / 20))

    @staticmethod
    def _cut(samples: F32, n: int, rng: np.random.Generator) -> F32:
        start = int(rng.integers(len(samples)))
        return np.concatenate([samples[start : start + n], np.resize(samples[:n], max(start + n - len(samples), 0))])

    def noise(self, n: int, rng: np.random.Generator) -> F32:
        """`n` samples of some noise, with a power of 1."""
        source, speed = self._noises[rng.choice(len(self._noises), p=self._shares)], rng.choice(NOISE_SPEEDS)
        noise = at_speed(self._cut(source, int(n * speed) + 8, rng), speed)[:n]
        if rng.random() < TILTED:
            noise = _tilted(noise, 0.98, rng)
        return noise / np.float32(_rms(noise))

    def __call__(self, samples: F32, rng: np.random.Generator, *, padding: tuple[int, int] = (0, 0)) -> F32:
        """`padding` is a number of samples to add before and after, which hold the noise alone."""
        level, n = _rms(samples), len(samples) + sum(padding)
        samples = np.pad(samples, padding)
        if self._rooms and rng.random() < ROOM:
            samples = self._in_room(samples, rng)
            samples *= np.float32(level * np.sqrt(1 - sum(padding) / n) / _rms(samples))
        if rng.random() < NOISY:
            for _ in range(1 + (rng.random() < SECOND_NOISE)):
                samples += self.noise(n, rng) * np.float32(level * 10 ** (-rng.uniform(*SNR_DB) / 20))
        if rng.random() < TILTED:
            samples = _tilted(samples, 0.7, rng)
        if rng.random() < NARROW_BAND:
            samples = np.resize(at_speed(at_speed(samples, 2), 0.5), n)
        limit = np.abs(samples).max(initial=0) * (rng.uniform(0.1, 0.5) if rng.random() < CLIPPED else 1)
        return np.clip(samples, -limit, limit) * np.float32(10 ** (rng.uniform(*GAIN_DB) / 20))
