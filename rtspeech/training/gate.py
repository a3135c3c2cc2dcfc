"""Training the speech gate on speech and noise that are mixed afresh for every batch.

No transcripts are needed: a frame of a clean recording is speech if it is near that recording's loudest. Mixing adds
mel energies, which leaves out the cross terms and so costs no transform.
"""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import torch

from rtspeech.audio.files import read_audio
from rtspeech.compensation.network import Layer
from rtspeech.dsp.mel import LogMel, mel_bank
from rtspeech.dsp.spectrum import Spectrum
from rtspeech.engine import Pipeline
from rtspeech.engine.structs import F32, F32x2, F32x3
from rtspeech.errors import RtspeechError
from rtspeech.recognition.gate import INPUT_SCALE, MEAN_RATE, N_MELS, N_STACKED, GateNetwork

N_HIDDEN = 48
BATCH, N_STEPS = 48, 200  # six seconds an example
N_FRAMES = N_STEPS * N_STACKED
SPEECH_DEPTH = 10**-2.5  # a frame within 25 dB of the loudest is speech
LATE_STEPS = 2  # the labels are delayed by the gate's pre-roll
UNJUDGED_STEPS = 8  # after speech, while the gate is held open anyway
SNR_DB = (3.0, 35.0)  # of the speech's loudest frame over the noise's


def mel_energies(paths: Iterable[Path]) -> list[F32x2]:
    pipeline = Pipeline([Spectrum(), LogMel(n_mels=N_MELS)])
    return [np.exp(pipeline.process(read_audio(path))["log_mel"]) for path in paths]


class Mixer:
    def __init__(self, speech: list[F32x2], noise: list[F32x2]) -> None:
        self.rng = np.random.default_rng(0)
        self.floor = mel_bank(N_MELS).floor
        self.speech = [mel for mel in speech if len(mel) >= N_STACKED]
        self.noise = [mel for mel in noise if len(mel) >= N_STACKED]
        if not self.speech or not self.noise:
            raise RtspeechError("training the gate needs recordings of both speech and noise")

    def _loudness(self, mel: F32x2) -> F32:
        return (mel / self.floor).sum(axis=1)

    def _coloured(self, mel: F32x2, depth: float) -> F32x2:
        shape = np.cos(np.outer(np.linspace(0, np.pi, N_MELS), np.arange(1, 5))) @ self.rng.normal(0, depth, 4)
        mel = mel * np.exp(shape).astype(np.float32)
        return mel / np.float32(self._loudness(mel).max())

    def _noise(self) -> F32x2:
        """A stretch of noise, at another speed and pitch."""
        rng = self.rng
        mel = self.noise[rng.integers(len(self.noise))]
        frames = (rng.integers(len(mel)) + np.arange(N_FRAMES) * rng.uniform(0.6, 1.6)).astype(int) % len(mel)
        bands = np.clip(np.arange(N_MELS) + rng.integers(-3, 4), 0, N_MELS - 1)
        return self._coloured(mel[frames][:, bands], 0.7)

    def _talk(self) -> tuple[F32x2, F32]:
        """Pieces of one recording with gaps between them, and which frames are speech."""
        rng = self.rng
        mel = self.speech[rng.integers(len(self.speech))]
        loudness = self._loudness(mel)
        is_speech = loudness > SPEECH_DEPTH * loudness.max()
        onsets = np.flatnonzero(np.diff(is_speech, prepend=False) & is_speech)
        track, labels = np.zeros((N_FRAMES, N_MELS), np.float32), np.zeros(N_FRAMES, np.float32)
        at = int(rng.integers(N_FRAMES * 2 // 3))
        while at < N_FRAMES:
            first = int(rng.choice(onsets))
            n = min(int(rng.integers(25, 250)), N_FRAMES - at, len(mel) - first)
            track[at : at + n], labels[at : at + n] = mel[first : first + n], is_speech[first : first + n]
            at += n + int(rng.integers(60, 300))
        return self._coloured(track, 0.4), labels

    def example(self) -> tuple[F32x2, F32]:
        rng = self.rng
        mix = self._noise()
        if rng.random() < 0.4:
            mix += self._noise() * np.float32(10 ** rng.uniform(-1.5, 0))
        if rng.random() < 0.1:
            mix[: rng.integers(N_FRAMES)] *= np.float32(10 ** rng.uniform(-6, -1))
        labels = np.zeros(N_FRAMES, np.float32)
        if rng.random() < 0.75:
            track, labels = self._talk()
            snr_db = rng.uniform(*SNR_DB) if rng.random() < 0.9 else 80
            mix = track + mix * np.float32(10 ** (-snr_db / 10))
        if rng.random() < 0.1:
            mix[:, rng.integers(N_MELS * 2 // 3, N_MELS) :] = 0  # a narrower band, as at 8 kHz
        return np.log(mix * np.float32(10 ** rng.uniform(4.5, 10.5)) + self.floor), labels

    def batch(self) -> tuple[F32x3, F32x2, F32x2]:
        """The network's inputs, as the gate's kernel would compute them; the labels; and their weights."""
        log_mel, labels = map(np.stack, zip(*(self.example() for _ in range(BATCH)), strict=True))
        frames = log_mel.reshape(BATCH, N_STEPS, N_STACKED, N_MELS)
        means = frames.mean(axis=2, keepdims=True)
        for step in range(1, N_STEPS):
            means[:, step] = means[:, step - 1] + max(MEAN_RATE, 1 / (step + 1)) * (means[:, step] - means[:, step - 1])
        now = labels.reshape(BATCH, N_STEPS, N_STACKED).max(axis=2)
        recent = [np.pad(now, ((0, 0), (delay, 0)))[:, :N_STEPS] for delay in range(LATE_STEPS + UNJUDGED_STEPS)]
        weights = np.maximum(recent[LATE_STEPS], 1 - np.max(recent, axis=0))
        return (INPUT_SCALE * (frames - means)).reshape(BATCH, N_STEPS, -1), recent[LATE_STEPS], weights


def train_gate(
    speech: list[F32x2], noise: list[F32x2], n_batches: int, advance: Callable[[int], object]
) -> GateNetwork:
    """Fit the network to the mel energies of clean `speech` and of `noise`. Calls `advance(1)` after each batch."""
    torch.manual_seed(0)
    mixer = Mixer(speech, noise)
    embed, output = torch.nn.Linear(N_STACKED * N_MELS, N_HIDDEN), torch.nn.Linear(N_HIDDEN, 1)
    gru = torch.nn.GRU(N_HIDDEN, N_HIDDEN, batch_first=True)
    parameters = [*embed.parameters(), *gru.parameters(), *output.parameters()]
    optimiser = torch.optim.AdamW(parameters)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=n_batches, pct_start=0.1)
    for _ in range(n_batches):
        frames, labels, weights = map(torch.from_numpy, mixer.batch())
        log_odds = output(gru(embed(frames).relu())[0])[..., 0]
        optimiser.zero_grad()
        torch.autograd.backward(torch.nn.functional.binary_cross_entropy_with_logits(log_odds, labels, weights))
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
        schedule.step()
        advance(1)
    a, a_bias, w, u, w_bias, u_bias, v, v_bias = (parameter.detach().numpy() for parameter in parameters)
    return GateNetwork(Layer(a, a_bias), Layer(w, w_bias), Layer(u, u_bias), Layer(v, v_bias))
