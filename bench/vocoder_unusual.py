"""What the vocoder makes of another language, whispering and laughter, beside Codec2 700C.

python -m bench.vocoder_unusual LAUGHTER.wav

The language is Spanish from eSpeak NG, and the whisper is read speech resynthesised with no voicing: both stand in
for recordings that the evaluation sets lack.
"""

import argparse
import functools
import io
import subprocess
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np
import soundfile
import soxr

from bench import judges, peers, sets
from bench.vocoder import spoken
from rtspeech import Decoder, Encoder
from rtspeech.audio import SAMPLE_RATE
from rtspeech.audio.conditioning import Samples
from rtspeech.audio.files import read_audio
from rtspeech.dsp.hnm import analyse, synthesise

N_WHISPERED = 20
BLOCK = SAMPLE_RATE // 20
SPANISH = (
    "El río está subiendo cerca del puente viejo.",
    "Necesitamos agua y comida para toda la semana.",
    "Mañana por la tarde llegamos al pueblo.",
    "La carretera del norte está cerrada por la nieve.",
    "Mi hermano espera en la casa de la montaña.",
    "Por favor llama al médico cuando puedas.",
    "El barco sale del puerto antes de la noche.",
    "No tenemos luz desde el domingo pasado.",
    "Los niños están bien y ya van a la escuela.",
    "Hay mucho viento y el camino es muy largo.",
)


def in_spanish(text: str) -> Samples:
    wav = subprocess.run(["espeak-ng", "-v", "es", "-s", "145", "--stdout", text], capture_output=True, check=True)
    return soxr.resample(*soundfile.read(io.BytesIO(wav.stdout), dtype="float32"), SAMPLE_RATE)


def whispered(audio: Samples) -> Samples:
    frames = analyse(audio)
    return synthesise(frames._replace(f0=0 * frames.f0, voicing=0 * frames.voicing))


def voiced_share(recordings: Sequence[Samples]) -> float:
    return 100 * float(np.mean(analyse(np.concatenate(recordings), 2).f0 > 0))


def _plain(texts: Sequence[str]) -> list[str]:
    return [unicodedata.normalize("NFD", text).encode("ascii", "ignore").decode() for text in texts]


def _loudness(audio: Samples, n_samples: int) -> Samples:
    return np.sqrt(np.square(np.resize(audio, (n_samples // BLOCK, BLOCK))).mean(axis=1))


def through_vocoder(encoder: Encoder, audio: Samples) -> Samples:
    return spoken(Decoder(), encoder.push(audio) + encoder.flush())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("laughter", type=read_audio)
    laughter, clips = parser.parse_args().laughter, sets.load("read", limit=N_WHISPERED)
    spanish, whispers = [in_spanish(text) for text in SPANISH], [whispered(clip.audio) for clip in clips]
    codecs: dict[str, Callable[[Samples], Samples]] = {
        "input": lambda audio: audio,
        "mode 350": functools.partial(through_vocoder, Encoder()),
        "mode 350, no words": functools.partial(through_vocoder, Encoder(words=False)),
        "Codec2 700C": peers.codec2,
    }
    for name, codec in codecs.items():
        foreign = judges.whisper([*map(codec, spanish)], language="es")
        quiet, laugh = [*map(codec, whispers)], _loudness(codec(laughter), len(laughter))
        print(
            f"{name}: Spanish, Whisper's errors {sets.word_error_rate(_plain(SPANISH), _plain(foreign)):.0f} %; "
            f"whispering, wav2vec2's {sets.word_error_rate([c.text for c in clips], judges.wav2vec2(quiet)):.0f} %, "
            f"{voiced_share(quiet):.0f} % voiced; laughter, {100 * np.mean(laugh > 0.01):.0f} % over -40 dB, "
            f"loudness correlates {np.corrcoef(laugh, _loudness(laughter, len(laughter)))[0, 1]:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
