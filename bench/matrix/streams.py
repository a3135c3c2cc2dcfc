"""Shares of a core through `push`, in an exported library, and in the peer, on the same minute of audio."""

import functools
import resource
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench import export, hnm, peers, synthesis
from bench.engine import least_seconds
from bench.matrix.common import CHUNKS, KEYWORDS, SECONDS, coffee_grammar, heading, minute, pieces, row, sentences
from rtspeech import Decoder, Encoder, Enhancer, Pipeline, Recognizer, Synthesizer
from rtspeech.audio import SAMPLE_RATE
from rtspeech.audio.conditioning import Samples, to_int16
from rtspeech.dsp.cepstrum import Cepstrum
from rtspeech.dsp.hnm import resynthesis_processors
from rtspeech.dsp.mel import LogMel
from rtspeech.dsp.pitch import PitchTracker
from rtspeech.dsp.spectrum import Spectrum
from rtspeech.vocoder import container

POCKETSPHINX_SECONDS = 15


@dataclass(frozen=True)
class Feature:
    make: Callable[[], Any]
    peer: str | None = None
    peer_seconds: Callable[[Samples], float] | None = None
    set_name: str = "read"


def pocketsphinx(audio: Samples, **settings: Any) -> float:
    """Timed on the start of the audio, and scaled to all of it: in babble it is slower than real time."""
    start = audio[: POCKETSPHINX_SECONDS * SAMPLE_RATE]
    return peers.pocketsphinx([start], **settings)[1] * len(audio) / len(start)


def spotting(audio: Samples) -> float:
    """One of our three keywords."""
    return pocketsphinx(audio, keyphrase=KEYWORDS.split(",")[0])


FEATURES = {
    "dictation": Feature(Recognizer, "PocketSphinx", pocketsphinx),
    "tiny": Feature(lambda: Recognizer(model="tiny")),
    "grammar": Feature(
        lambda: Recognizer(grammar=coffee_grammar()),
        "PocketSphinx",
        lambda audio: pocketsphinx(audio, jsgf=coffee_grammar(), bestpath=False),
        "commands",
    ),
    "keywords": Feature(lambda: Recognizer(keywords=KEYWORDS), "PocketSphinx", spotting, "commands"),
    "encode": Feature(Encoder, "Codec2 700C", lambda audio: peers.timed_codec2(audio)[1][0]),
    "decode": Feature(Decoder, "Codec2 700C", lambda audio: peers.timed_codec2(audio)[1][1]),
    "enhance": Feature(Enhancer, "RNNoise", lambda audio: peers.rnnoise(audio)[1]),
    "resynth": Feature(
        lambda: Pipeline(resynthesis_processors()), "WORLD", lambda audio: least_seconds(lambda: hnm.world(audio), 1)
    ),
    "pitch": Feature(lambda: Pipeline([PitchTracker()]), "RAPT", lambda audio: least_seconds(lambda: hnm.rapt(audio))),
    "mfcc": Feature(
        lambda: Pipeline([Spectrum(), LogMel(), Cepstrum()]),
        "kaldi-native-fbank",
        lambda audio: least_seconds(peers.kaldi_mfcc(pieces(audio, CHUNKS[-1]))),
    ),
}


def push_seconds(stream: Any, chunks: list) -> float:
    def run() -> None:
        for chunk in chunks:
            stream.push(chunk)
        stream.flush()

    return least_seconds(run, 2)


def c_seconds(folder: Path, data: bytes) -> float:
    """The example's whole process, its start and its pipes included."""
    run = functools.partial(export.run, [folder / "example"])
    return min(export.timed(run, [data], resource.RUSAGE_CHILDREN)[1] for _ in range(2))


def measure(folder: Path) -> None:
    heading("Of a core", "Audio", "`push`, 80", "`push`, 10 s", "C", "Peer", "Its share", "Times ours")
    for name, feature in FEATURES.items():
        stream = feature.make()
        library = export.build(getattr(stream, "pipeline", stream), folder / name, name, None)
        for condition in ("clean", "babble"):
            audio = minute(feature.set_name, condition == "babble")
            if isinstance(stream, Decoder):
                encoder = Encoder()
                packets = encoder.push(audio) + encoder.flush()
                short, long, data = None, push_seconds(stream, packets), container.pack(packets, encoder.tables)
            else:
                short, long = (push_seconds(stream, pieces(audio, size)) for size in CHUNKS)
                data = to_int16(audio).tobytes()
            peer = feature.peer_seconds and feature.peer_seconds(audio)
            shares = [cpu and cpu / SECONDS for cpu in (short, long, c_seconds(library, data), peer)]
            row(name, condition, *shares[:3], feature.peer, shares[3], peer and f"{peer / long:.1f}")
    texts, synthesizer = sentences(), Synthesizer()
    synthesis.say(synthesizer, ["Warming up."])
    runs = synthesis.say(synthesizer, texts), synthesis.flite(texts)
    ours, peer = (cpu * SAMPLE_RATE / sum(map(len, speech)) for speech, cpu in runs)
    row("say", None, None, ours, None, "Flite", peer, f"{peer / ours:.1f}")
