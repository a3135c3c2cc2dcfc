"""The vocoder's bit rate, the judges' errors, F0 correlation, speaker likeness and CPU, beside Codec2 700C.

python -m bench.vocoder [--bit-rate 350 200 100] [--codec2] [--snr 10] [--loss 0.1] [--set spelled] [--limit N]
"""

import argparse
import time
from collections.abc import Iterable, Sequence

import numpy as np

from bench import judges, peers, sets, speakers
from rtspeech.audio import SAMPLE_RATE
from rtspeech.audio.conditioning import Samples
from rtspeech.dsp.hnm import analyse
from rtspeech.engine import TICK_SAMPLES
from rtspeech.vocoder.container import pack
from rtspeech.vocoder.decoder import Decoder
from rtspeech.vocoder.encoder import Encoder
from rtspeech.vocoder.mode import BIT_RATES


def spoken(decoder: Decoder, packets: Iterable[bytes]) -> Samples:
    return np.concatenate([*map(decoder.push, packets), decoder.flush()])


class Scores:
    """Compares decoded recordings with the clips that they came from."""

    def __init__(self, clips: Sequence[sets.Clip], options: argparse.Namespace) -> None:
        self.clips, self.options = clips, options
        self.voices = speakers.embed([clip.audio for clip in clips]) if options.speakers else None

    def __call__(self, recordings: Sequence[Samples]) -> str:
        score = sets.spelling_error_rate if self.options.set == "spelled" else sets.word_error_rate
        texts = [clip.text for clip in self.clips]
        rates = {name: score(texts, judges.JUDGES[name](recordings)) for name in self.options.judges}
        if len(rates) > 1:
            rates["mean"] = float(np.mean(list(rates.values())))
        cells = [f"{name} {rate:.1f} %" for name, rate in rates.items()]
        if self.options.f0:
            cells.append(f"F0 correlation {f0_correlation(self.clips, recordings):.3f}")
        if self.voices is not None:
            found = speakers.identify([clip.speaker for clip in self.clips], self.voices, speakers.embed(recordings))
            cells.append("speaker picked {:.0f} %, similarity {:.2f}".format(*found))
        return ", ".join(cells)


def f0_correlation(clips: Sequence[sets.Clip], recordings: Sequence[Samples]) -> float:
    """Of ln F0 where both are voiced, within each clip so that differences between speakers do not help; the mean."""
    correlations = []
    for clip, recording in zip(clips, recordings, strict=True):
        n = min(len(clip.audio), len(recording))
        f0_hz = np.stack([analyse(audio[:n], 2).f0 for audio in (clip.audio, recording)])
        correlations.append(np.corrcoef(np.log(f0_hz[:, f0_hz.all(axis=0)]))[0, 1])
    return float(np.nanmean(correlations))


def with_loss(talks: Sequence[list[bytes]], share: float, decoder: Decoder) -> tuple[list[Samples], str]:
    """The talks less exactly that share of all packets, and what that does to their length."""
    ends = np.cumsum([len(talk) for talk in talks])
    arrivals = np.split(np.random.default_rng(0).permutation(ends[-1]) >= round(share * ends[-1]), ends[:-1])
    recordings, n_kept = [], 0
    for talk, arrives in zip(talks, arrivals, strict=True):
        recordings.append(spoken(decoder, (packet for packet, came in zip(talk, arrives, strict=True) if came)))
        heard = np.flatnonzero(arrives)
        n_kept += len(recordings[-1]) == len(spoken(decoder, talk[heard[0] : heard[-1] + 1] if len(heard) else []))
    return recordings, f"{n_kept} talks keep their length from the first packet heard to the last"


def measure(scores: Scores, bit_rate: int) -> str:
    clips, options = scores.clips, scores.options
    encoder, decoder = Encoder(bit_rate, words=not options.no_words, model=options.model), Decoder()
    seconds, start = sets.seconds(clips), time.process_time()
    talks = [encoder.push(clip.audio) + encoder.flush() for clip in clips]
    encoded = time.process_time()
    recordings = [spoken(decoder, talk) for talk in talks]
    cells = [
        f"{8 * sum(len(pack(talk, encoder.tables)) for talk in talks) / seconds:.0f} bit/s",
        f"CPU {(encoded - start) / seconds:.4f} + {(time.process_time() - encoded) / seconds:.4f}",
        f"delay {1000 * delay_seconds(encoder, decoder, clips[0].audio):.0f} ms",
    ]
    if options.loss:
        recordings, length = with_loss(talks, options.loss, decoder)
        cells.append(length)
    return ", ".join([*cells, scores(recordings)])


def delay_seconds(encoder: Encoder, decoder: Decoder, audio: Samples) -> float:
    """The most by which the speech that has come out trails the speech that has gone in, less a packet's time."""
    audio, n_out, worst = np.resize(audio, round((2 * encoder.mode.packet_seconds + 1) * SAMPLE_RATE)), 0, 0
    for n_in in range(TICK_SAMPLES, len(audio), TICK_SAMPLES):
        packets = encoder.push(audio[n_in - TICK_SAMPLES : n_in])
        worst = max(worst, n_in - n_out)
        n_out += sum(len(decoder.push(packet)) for packet in packets)
    encoder.reset()
    decoder.reset()
    return worst / SAMPLE_RATE - encoder.mode.packet_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bit-rate", type=int, nargs="*", choices=BIT_RATES, default=[350])
    parser.add_argument("--codec2", action="store_true", help="also run Codec2 700C")
    parser.add_argument("--judges", nargs="*", choices=list(judges.JUDGES), default=list(judges.JUDGES))
    parser.add_argument("--set", choices=["read", "spelled"], default="read")
    parser.add_argument("--snr", type=float, help="mix in noise at this many dB")
    parser.add_argument("--loss", type=float, default=0.0, help="the share of packets to lose")
    parser.add_argument("--f0", action="store_true", help="also correlate F0 with the input's")
    parser.add_argument("--speakers", action="store_true", help="also ask a model who is talking")
    parser.add_argument("--no-words", action="store_true", help="encode without the n-gram")
    parser.add_argument("--model", help="the acoustic model")
    parser.add_argument("--limit", type=int, help="the first so many clips")
    options = parser.parse_args()
    scores = Scores(sets.load(options.set, options.snr, limit=options.limit), options)
    print(f"{len(scores.clips)} clips, {sets.seconds(scores.clips):.0f} s")
    for bit_rate in options.bit_rate:
        print(f"mode {bit_rate}: {measure(scores, bit_rate)}", flush=True)
    if options.codec2:
        print(f"Codec2 700C: {scores([peers.codec2(clip.audio) for clip in scores.clips])}")


if __name__ == "__main__":
    main()
