"""Whether compensated or harmonic features help a network that is trained in noise.

    python -m bench.network_features TRAINING_CORPUS HELD_OUT_CORPUS NOISE_FOLDER [--epochs 2]

A fifth-size network is trained on each front end, from the same seeds. The schemes work on 24 bands, which are
stretched to the network's 40.
"""

import argparse
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import zoom

from bench import sets
from bench.recognition_calibration import Noises
from rtspeech.audio.conditioning import Samples
from rtspeech.audio.files import read_audio
from rtspeech.compensation.schemes import front_end
from rtspeech.dsp import mel
from rtspeech.dsp.residual_network import N_MELS
from rtspeech.engine import Pipeline
from rtspeech.hmm.acoustic import AcousticModel, load_acoustic_model
from rtspeech.recognition.networks import LanguageCompiler
from rtspeech.recognition.phones import LABEL, PhoneSearch
from rtspeech.training.corpus import read_corpus
from rtspeech.training.neural import train_network

SCHEMES = ("none", "vts", "whnm")
SHAPE = (128, 256, 4)
LAG_TICKS = 400


def stretched(scheme: str) -> Callable[[Samples], np.ndarray]:
    pipeline = Pipeline(front_end(scheme, load_acoustic_model("tiny").folder), outputs=["clean_log_mel"])
    stretch = zoom(np.eye(mel.N_MELS, dtype=np.float32), (1, N_MELS / mel.N_MELS), order=1)
    return lambda samples: pipeline.process(samples)["clean_log_mel"] @ stretch


def transcribe(model: AcousticModel, log_mels: Sequence[np.ndarray]) -> list[str]:
    language = LanguageCompiler(tuple(model.phones)).dictation()
    search = PhoneSearch(replace(model, search=load_acoustic_model().search), language.network, LAG_TICKS, labels=True)
    pipeline = Pipeline([*model.processors()[-2:], search], inputs=["log_mel"], outputs=["phones"])
    labels = (pipeline.process(frames)["phones"][:, LABEL] for frames in log_mels)
    return [" ".join(language.words[label] for label in each if label >= 0) for each in labels]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("training", type=read_corpus)
    parser.add_argument("held_out", type=read_corpus)
    parser.add_argument("noise", type=Path)
    parser.add_argument("--epochs", type=float, default=2)
    options = parser.parse_args()
    clean, texts = [read_audio(each.audio) for each in options.held_out], [each.text for each in options.held_out]
    noises = Noises(options.noise, clean)
    noisy = [noises.mixed(audio, 5) for audio in clean]
    for scheme in SCHEMES:
        log_mel_of, aligner = stretched(scheme), load_acoustic_model("tiny")
        with tempfile.TemporaryDirectory() as folder:
            settings = {"epochs": options.epochs, "noises": options.noise, "shape": SHAPE, "log_mel_of": log_mel_of}
            train_network(options.training, Path(folder), aligner, **settings)
            model = load_acoustic_model(folder)
            rates = [sets.word_error_rate(texts, transcribe(model, [*map(log_mel_of, x)])) for x in (clean, noisy)]
        print(f"{scheme}: word errors {rates[0]:.1f} % clean, {rates[1]:.1f} % at 5 dB", flush=True)


if __name__ == "__main__":
    main()
