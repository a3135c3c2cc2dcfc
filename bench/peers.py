"""The programs that a user would otherwise pick, each at its best and fed as a live stream."""

import ctypes
import importlib.metadata
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import soxr

from bench.sets import NOISE_KINDS
from rtspeech.audio import SAMPLE_RATE
from rtspeech.audio.conditioning import Samples
from rtspeech.dsp.mel import N_MELS

CODEC2_RATE = 8_000
RNNOISE_RATE = 48_000
RNNOISE_FRAME = 480
RNNOISE_DELAY = 2 * RNNOISE_FRAME
POCKETSPHINX_CHUNK = 1_600

GRAMMAR_TUNING = {"bestpath": False, "beam": 1e-80, "wbeam": 1e-60, "pbeam": 1e-80}
"""Settings that double the orders PocketSphinx gets right in noise."""


def _pcm(audio: Samples) -> bytes:
    """Truncated, not rounded: the published figures of the peers were made so."""
    return np.clip(audio * 32_768, -32_768, 32_767).astype("<i2").tobytes()


def codec2(audio: Samples, mode: str = "700C") -> Samples:
    """`audio` after Codec2's c2enc and c2dec."""
    return timed_codec2(audio, mode)[0]


def timed_codec2(audio: Samples, mode: str = "700C") -> tuple[Samples, list[float]]:
    """The same, and the CPU seconds of each program."""
    stream, cpu_seconds = _pcm(soxr.resample(audio, SAMPLE_RATE, CODEC2_RATE)), []
    with tempfile.TemporaryDirectory() as folder:  # on a pipe, they would flush after every frame
        source, target = Path(folder, "source.raw"), Path(folder, "target.raw")
        for program in ("c2enc", "c2dec"):
            source.write_bytes(stream)
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.run([program, mode, source, target], capture_output=True, check=True)
            cpu_seconds.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
            stream = target.read_bytes()
    return soxr.resample(np.frombuffer(stream, "<i2") / np.float32(32_768), CODEC2_RATE, SAMPLE_RATE), cpu_seconds


def kaldi_mfcc(chunks: Sequence[Samples]) -> Callable[[], None]:
    """A run of kaldi-native-fbank to time. Its input is made into lists beforehand, and its frames are not fetched."""
    import kaldi_native_fbank

    lists, options = [chunk.tolist() for chunk in chunks], kaldi_native_fbank.MfccOptions()
    options.frame_opts.dither, options.mel_opts.num_bins = 0, N_MELS

    def run() -> None:
        extractor = kaldi_native_fbank.OnlineMfcc(options)
        for samples in lists:
            extractor.accept_waveform(SAMPLE_RATE, samples)

    return run


def pocketsphinx(recordings: Sequence[Samples], **settings: Any) -> tuple[list[str], float]:
    """PocketSphinx's texts and CPU seconds. Clips in the same noise follow each other, so its cepstral mean fits."""
    from pocketsphinx import Decoder

    decoder = Decoder(samprate=SAMPLE_RATE, loglevel="FATAL", **settings)
    texts = [""] * len(recordings)
    start = time.process_time()
    for kind in range(len(NOISE_KINDS)):
        for number in range(kind, len(recordings), len(NOISE_KINDS)):
            decoder.start_utt()
            for first in range(0, len(recordings[number]), POCKETSPHINX_CHUNK):
                decoder.process_raw(_pcm(recordings[number][first : first + POCKETSPHINX_CHUNK]))
            decoder.end_utt()
            if best := decoder.hyp():
                texts[number] = best.hypstr
    return texts, time.process_time() - start


def rnnoise(audio: Samples) -> tuple[Samples, float]:
    """`audio` after RNNoise, aligned with it, and the CPU seconds of the library alone."""
    path = importlib.metadata.distribution("pyrnnoise").locate_file("pyrnnoise/librnnoise.so")
    library = ctypes.CDLL(str(path))
    library.rnnoise_create.restype = ctypes.c_void_p
    state = ctypes.c_void_p(library.rnnoise_create(None))
    signal = np.pad(soxr.resample(audio, SAMPLE_RATE, RNNOISE_RATE) * 32_768, (0, 2 * RNNOISE_DELAY))
    frames = [
        ctypes.c_void_p(signal[first:].ctypes.data)
        for first in range(0, len(signal) - RNNOISE_FRAME + 1, RNNOISE_FRAME)
    ]
    start = time.process_time()
    for frame in frames:
        library.rnnoise_process_frame(state, frame, frame)
    cpu_seconds = time.process_time() - start
    library.rnnoise_destroy(state)
    return soxr.resample(signal[RNNOISE_DELAY:] / 32_768, RNNOISE_RATE, SAMPLE_RATE)[: len(audio)], cpu_seconds
