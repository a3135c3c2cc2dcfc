"""Where the errors that `vts` leaves come from: `tiny` on the read set at 10 dB, with parts of the truth put in."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bench import sets
from bench.compensation import header, row
from bench.recognition import heard, text_of
from rtspeech.compensation.clean_speech import load_clean_speech
from rtspeech.compensation.environment import Tracking
from rtspeech.compensation.noise import FLOOR, LEVEL, SNR
from rtspeech.compensation.schemes import front_end
from rtspeech.compensation.smoothing import ESTIMATE
from rtspeech.compensation.vts import Vts
from rtspeech.dsp.mel import N_MELS
from rtspeech.dsp.spectrum import FRAME_TICKS, Spectrum
from rtspeech.engine import Bus, Pipeline, Port, Processor, Struct, Writes, copy, kernel, reads_audio
from rtspeech.engine.structs import F32, F32x2
from rtspeech.hmm.acoustic import AcousticModel, load_acoustic_model
from rtspeech.hmm.gmm import GmmScorer
from rtspeech.hmm.gmm_model import feature_processors
from rtspeech.recognition.recognizer import Recognizer


class Frames(Struct):
    log_mel: F32x2


class ReplayBus(Bus):
    audio: F32
    log_mel: F32


@dataclass(frozen=True)
class Replay(Processor):
    period = FRAME_TICKS

    def ports(self) -> dict[str, Port]:
        return {"audio": reads_audio(FRAME_TICKS), "log_mel": Writes("replayed", N_MELS)}

    def model(self) -> Frames:
        return Frames(np.zeros((1, N_MELS), np.float32))

    @staticmethod
    @kernel
    def step(state: Struct, model: Frames, bus: ReplayBus) -> None:
        copy(model.log_mel[min(bus.tick // FRAME_TICKS, len(model.log_mel) - 1)], bus.log_mel)


REPLAY = Replay()


class Replaying(AcousticModel):
    """The gate hears the audio, and the Gaussians score the frames that they are given."""

    def processors(self, compensate=None, gate=None, *, feedback=False):
        scorer = GmmScorer(self.scorer.mixtures, gate)
        return [Spectrum(), REPLAY, *feature_processors(self.scorer.prior, "replayed"), scorer]


def variants(tiny: AcousticModel, clean: np.ndarray, noisy: np.ndarray) -> dict[str, np.ndarray]:
    stages = front_end("vts", tiny.folder)
    pipeline = Pipeline(stages, outputs=["log_mel", "noise", "clean_log_mel"])
    clean = clean * np.float32(noisy @ clean / (clean @ clean))  # the mixture may have been turned down
    speech, noise = (pipeline.process(audio)["log_mel"] for audio in (clean, noisy - clean))
    found = pipeline.process(noisy)
    found["noise"][:, LEVEL:FLOOR] = found["noise"][:, FLOOR:SNR] = noise.mean(axis=0)
    pinned = Vts(load_clean_speech(tiny.folder), target=ESTIMATE, tracking=Tracking(least_height=0, greatest_excess=0))
    told = Pipeline([pinned, stages[-1]], inputs=["log_mel", "noise"])
    estimate = found.pop("clean_log_mel")
    return {
        "nothing": estimate,
        "the noise's mean spectrum": told.process(found)["clean_log_mel"],
        "the speech, where it is above the noise": np.where(speech > noise, speech, estimate),
        "the speech, where it is under the noise": np.where(speech > noise, estimate, speech),
    }


def errors(recognizer: Recognizer, clips: Sequence[sets.Clip], log_mels: Sequence[np.ndarray]) -> float:
    texts = []
    for clip, log_mel in zip(clips, log_mels, strict=True):
        recognizer.reset()
        recognizer.pipeline.set_model(REPLAY, Frames(log_mel))
        texts.append(text_of(heard(recognizer, clip.audio)))
    return sets.word_error_rate([clip.text for clip in clips], texts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, help="clips")
    limit, tiny = parser.parse_args().limit, load_acoustic_model("tiny")
    clean, noisy = (sets.load("read", snr_db, limit=limit) for snr_db in (None, 10))
    found = [variants(tiny, a.audio, b.audio) for a, b in zip(clean, noisy, strict=True)]
    recognizer = Recognizer(model=Replaying(**vars(tiny)), threshold=0)
    header("`vts` is told", "word errors")
    for name in found[0]:
        row(name, f"{errors(recognizer, noisy, [each[name] for each in found]):.1f} %")


if __name__ == "__main__":
    main()
