"""A pipeline with one input and one output, and what the two carry: what `run` runs and `export` exports."""

import enum
from dataclasses import dataclass

from rtspeech.engine import TICK_SAMPLES, TICK_SECONDS, Pipeline, Processor, Reads, ReadsEvents
from rtspeech.engine.wiring import Signal
from rtspeech.errors import WiringError
from rtspeech.recognition import word_events
from rtspeech.recognition.word_search import WordSearch
from rtspeech.vocoder.packet_reader import PacketReader
from rtspeech.vocoder.packet_writer import PacketWriter
from rtspeech.vocoder.rows import ROW_WORDS
from rtspeech.vocoder.tables import VocoderTables

_PACKET_STAGES: tuple[type[Processor], ...] = (PacketReader, PacketWriter)


class Content(enum.Enum):
    """What a signal carries. The value is the suffix of a file that holds it."""

    AUDIO = ".wav"
    PACKETS = ".rts"
    WORDS = ".txt"
    FRAMES = ".npy"
    EVENTS = ".tsv"


@dataclass(frozen=True)
class Application:
    pipeline: Pipeline

    def __post_init__(self) -> None:
        if self.takes not in (Content.AUDIO, Content.PACKETS):
            raise WiringError(f"the input {self.input.name!r} must be read as audio, or as a decoder's packets")

    @property
    def input(self) -> Signal:
        return self.pipeline.plan.inputs[0]

    @property
    def output(self) -> Signal:
        return self.pipeline.plan.outputs[0]

    @property
    def takes(self) -> Content:
        return self._content(self.input)

    @property
    def gives(self) -> Content:
        return self._content(self.output)

    @property
    def search(self) -> WordSearch:
        """For an application that gives words."""
        return self._on(self.output, WordSearch)[0]

    @property
    def tables(self) -> VocoderTables:
        """For an application that takes or gives packets."""
        if self.takes is Content.PACKETS:
            return self._on(self.input, PacketReader)[0].tables
        return self._on(self.output, PacketWriter)[0].tables

    def graph(self) -> list[tuple[str, str, str, float]]:
        """Each processor's name, what it reads and writes, and the seconds from the input to what it writes."""
        plan, rows = self.pipeline.plan, []
        for index, processor in zip(plan.order, self.pipeline.processors, strict=True):
            ports = processor.ports().values()
            read = [port.signal for port in ports if isinstance(port, Reads | ReadsEvents)]
            written = [port.signal for port in ports if not isinstance(port, Reads | ReadsEvents)]
            latency = (plan.delays[index] + processor.lookahead + processor.period) * TICK_SECONDS
            rows.append((processor.name, ", ".join(read), ", ".join(written), latency))
        return rows

    def _on[P: Processor](self, signal: Signal, kind: type[P]) -> list[P]:
        """The processors of a kind that touch a signal."""
        of_kind = (processor for processor in self.pipeline.processors if isinstance(processor, kind))
        return [each for each in of_kind if any(port.signal == signal.name for port in each.ports().values())]

    def _content(self, signal: Signal) -> Content:
        if not signal.is_events:
            return Content.AUDIO if (signal.width, signal.period) == (TICK_SAMPLES, 1) else Content.FRAMES
        if signal.width == ROW_WORDS and any(self._on(signal, kind) for kind in _PACKET_STAGES):
            return Content.PACKETS
        return Content.WORDS if signal.width == word_events.WIDTH and self._on(signal, WordSearch) else Content.EVENTS
