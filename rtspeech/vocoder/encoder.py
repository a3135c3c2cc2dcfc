"""`Encoder`: speech in, packets out."""

from pathlib import Path

from numpy.typing import ArrayLike

from rtspeech.audio.conditioning import Conditioner
from rtspeech.compensation.suppression import Suppressor
from rtspeech.dsp.hnm import HnmAnalyser
from rtspeech.dsp.pitch import PitchTracker
from rtspeech.engine import SAMPLE_RATE, TICK_SECONDS, Pipeline, Processor
from rtspeech.hmm.acoustic import AcousticModel, load_acoustic_model
from rtspeech.recognition.networks import LanguageCompiler
from rtspeech.recognition.phones import PhoneSearch
from rtspeech.vocoder.mode import Mode
from rtspeech.vocoder.packet import UNIT_TICKS
from rtspeech.vocoder.packet_writer import PacketWriter
from rtspeech.vocoder.rows import row_packets
from rtspeech.vocoder.tables import VocoderTables, load_tables

GRACE_TICKS = 400  # rival paths hardly ever live longer


def encoder_processors(acoustic: AcousticModel, tables: VocoderTables, mode: Mode, *, words: bool) -> list[Processor]:
    """From "audio" to the events "packets".

    Phones are needed only when a packet ends, so all but its last few are decided with much more than the lag.
    The spectrum is taken after noise suppression, or the residual would spend its bits on the noise.
    """
    guide = LanguageCompiler(tuple(acoustic.phones)).dictation().network if words else None
    return [
        *acoustic.processors(),
        PhoneSearch(
            acoustic, guide, lag=mode.lag_ticks, commit_every=mode.packet_units * UNIT_TICKS, grace=GRACE_TICKS
        ),
        PitchTracker(),
        Suppressor(source="audio", target="enhanced"),
        HnmAnalyser(n_cepstra=tables.voice.n_cepstra, source="enhanced"),
        PacketWriter(tables, mode, tuple(acoustic.phones)),
    ]


class Encoder:
    """Turns speech into packets that each decode alone, at no more than `bit_rate` (100, 200 or 350) bit/s.

    A packet holds `packet_seconds` of speech: by default 1 s at 350, 2 s at 200 and 4 s at 100. `checksum` adds two
    bytes to each, within the rate, for links that do not check their own. With `words`, the English n-gram guides
    the phones; without, the encoder needs far less memory and time, and the format is the same. `model` is the
    acoustic model's name or folder, `tables` a folder from `rtspeech train vocoder`. A `Mode` may stand in for the
    bit rate, and then sets the packets' length and checksum too.
    """

    def __init__(
        self,
        bit_rate: int | Mode = 350,
        packet_seconds: float | None = None,
        *,
        sample_rate: float = SAMPLE_RATE,
        checksum: bool = False,
        words: bool = True,
        model: str | Path | None = None,
        tables: str | Path | None = None,
    ) -> None:
        self.mode = bit_rate if isinstance(bit_rate, Mode) else Mode.of(bit_rate, packet_seconds, checksum=checksum)
        self.tables = load_tables(tables)
        self._conditioner = Conditioner(sample_rate)
        processors = encoder_processors(load_acoustic_model(model), self.tables, self.mode, words=words)
        self.pipeline = Pipeline(processors, outputs=["packets"])

    @property
    def latency(self) -> float:
        """Seconds from the end of a packet's speech to the packet."""
        return self._conditioner.latency + self.pipeline.latency - UNIT_TICKS * TICK_SECONDS

    def push(self, chunk: ArrayLike) -> list[bytes]:
        """The packets that this audio completes. It is int16, or float in ±1, of any length."""
        return row_packets(self.pipeline.push(self._conditioner.push(chunk))["packets"])

    def flush(self) -> list[bytes]:
        """The rest, of which the last may be short. The next push starts a new talk."""
        return row_packets(self.pipeline.process(self._conditioner.flush())["packets"])

    def reset(self) -> None:
        """Forget the talk so far."""
        self._conditioner.reset()
        self.pipeline.reset()
