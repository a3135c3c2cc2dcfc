"""`Pipeline`: processors wired together and run natively, one stream at a time."""

import ctypes
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rtspeech.engine import rings, runner
from rtspeech.engine.assembly import assemble
from rtspeech.engine.clock import NEVER, TICK_SECONDS
from rtspeech.engine.kernels import FAULT
from rtspeech.engine.processor import Processor
from rtspeech.engine.structs import I64, I32x2, Struct
from rtspeech.engine.tables import Block
from rtspeech.engine.wiring import Signal, wire
from rtspeech.errors import KernelError, RtspeechError

Outputs = dict[str, np.ndarray]
_TICKS_PER_CALL = 200  # the native loop returns this often, so that Ctrl-C is heard


@dataclass(frozen=True)
class Timing:
    """Wall-clock cost since the pipeline was made, or `start_trace` was called.

    Stages are in the order of `Pipeline.processors`.
    """

    n_ticks: int
    overruns: int  # ticks that took longer than a tick
    worst_tick_seconds: float
    stage_seconds: tuple[float, ...]
    stage_worst_seconds: tuple[float, ...]
    trace_ns: I32x2  # (ticks, stages) for the ticks that `start_trace` keeps, oldest first


class _Edge:
    """Python's end of the ring at one input or output."""

    def __init__(self, signal: Signal, ring: rings.SampleRing | rings.Events, block: Block, *, is_input: bool) -> None:
        self.name, self.width = signal.name, signal.width
        self.address = block.address + block.offset_of(ring)
        self.counters = block.array(ring.counters).data
        self.dtype: type[np.generic] = np.int64 if signal.is_events else np.float32
        self.unit = signal.width if signal.is_events else 1  # numbers in each item that the ring counts
        self.empty = np.zeros((0, signal.width), self.dtype)
        if isinstance(ring, rings.Events):
            self.move = (rings.write_events_at if is_input else rings.read_events_at).c_function
            self.read_counter = rings.READ + ring.reader
        else:
            self.move = (rings.write_samples_at if is_input else rings.read_samples_at).c_function
            self.read_counter = rings.READ
        # Values cross in a buffer as large as the ring: asking an array for its address costs more than a copy.
        self._buffer = np.empty(ring.rows.size if isinstance(ring, rings.Events) else ring.data.size, self.dtype)
        self._buffer_address = self._buffer.ctypes.data
        self._rows = self._buffer[: len(self._buffer) // self.width * self.width].reshape(-1, self.width)

    def give(self, values: np.ndarray) -> Pending:
        """Write what fits of a flat array, and return the rest."""
        n = len(values)
        if n > len(self._buffer):
            n = len(self._buffer)
            self._buffer[:] = values[:n]
        else:
            self._buffer[:n] = values
        n = self.unit * self.move(self.address, self._buffer_address, n // self.unit)
        return [(self, values[n:])] if n < len(values) else []

    def take(self) -> np.ndarray:
        n = self.counters[rings.WRITTEN] - self.counters[self.read_counter]
        if not n:
            return self.empty
        self.move(self.address, self._buffer_address, n)
        return self._rows[: n * self.unit // self.width].copy()


Pending = list[tuple[_Edge, np.ndarray]]


class Pipeline:
    """Wires `processors`, checks them, and runs them over a stream.

    `inputs` are the signals that the caller pushes; `outputs` those returned, by default all that nothing reads.
    An output is an array of (frames, width) float32 or (events, width) int64. Frames come aligned: frame k
    describes the input's k-th period, however late it is ready. One thread at a time may use a pipeline.
    """

    def __init__(
        self,
        processors: Sequence[Processor],
        *,
        inputs: Collection[str] = ("audio",),
        outputs: Collection[str] | None = None,
    ) -> None:
        self.plan = wire(processors, inputs, outputs)
        self.processors = tuple(processors[index] for index in self.plan.order)
        self.stream = assemble(processors, self.plan)
        self.block = Block(self.stream, copy=True)
        self._live = self.block.view(self.stream)
        used = np.flatnonzero(self.block.memory.view(np.int64))
        self._start = used, self.block.memory.view(np.int64)[used]
        self._link(np.zeros(len(processors), np.int64), np.zeros(len(processors), np.int64), trace_ticks=0)
        self.models: list[Struct] = [Struct()] * len(processors)
        self._model_blocks: dict[int, Block] = {}
        for processor in self.processors:
            self.set_model(processor, processor.model())
        self._inputs = self._edges(self.plan.inputs, self.stream.inputs, self.stream.event_inputs, is_input=True)
        self._outputs = self._edges(self.plan.outputs, self.stream.outputs, self.stream.event_outputs, is_input=False)
        self._run = runner.run.c_function

    def _edges(
        self, signals: list[Signal], edges: Sequence[runner.Edge], events: Sequence[rings.Events], *, is_input: bool
    ) -> list[_Edge]:
        frame_rings, event_rings = (edge.queue for edge in edges), iter(events)
        return [
            _Edge(signal, next(event_rings) if signal.is_events else next(frame_rings), self.block, is_input=is_input)
            for signal in signals
        ]

    @property
    def latency(self) -> float:
        """Seconds from the first sample that an output describes to that output, at the most."""
        return max((signal.delay + signal.period for signal in self.plan.outputs), default=0) * TICK_SECONDS

    @property
    def tick(self) -> int:
        """Ticks since the start of the stream."""
        return self._live.tick

    @property
    def timing(self) -> Timing:
        links = self._links
        trace = np.roll(links.trace_ns[: links.n_ticks], -links.n_ticks, axis=0)
        totals, worst = (tuple((ns / 1e9).tolist()) for ns in (links.total_ns, links.worst_ns))
        return Timing(links.n_ticks, links.overruns, links.worst_tick_ns / 1e9, totals, worst, trace)

    def start_trace(self, n_ticks: int) -> None:
        """Start `timing` afresh, and keep each stage's time in each of the last `n_ticks` ticks."""
        self._link(self._links.steps.copy(), self._links.models.copy(), n_ticks)

    def push(self, values: ArrayLike | Mapping[str, ArrayLike], *, max_ticks: int = NEVER) -> Outputs:
        """Feed any amount of the one input, or of each input by name, and return what became ready.

        Audio is float at 16 kHz. `max_ticks` stops the clock early, for a source that never waits.
        """
        if isinstance(values, np.ndarray) or not isinstance(values, Mapping):  # the first test is the quicker
            edge = self._inputs[0]
            return self._advance(edge.give(self._flat(edge, values)), max_ticks)
        edges = {edge.name: edge for edge in self._inputs}
        return self._advance(
            _give([(edges[name], self._flat(edges[name], v)) for name, v in values.items()]), max_ticks
        )

    def flush(self) -> Outputs:
        """End the stream, return all that is left of it, and start a new one."""
        outputs = self.drain()
        self.reset()
        return outputs

    def drain(self) -> Outputs:
        """`flush` without the `reset`, for a look at the final state."""
        self._live.closed = True
        return self._advance([], NEVER)

    def process(self, values: ArrayLike | Mapping[str, ArrayLike]) -> Outputs:
        """A whole stream at once: `push`, then `flush`."""
        return join([self.push(values), self.flush()])

    def reset(self) -> None:
        """Forget the stream."""
        words = self.block.memory.view(np.int64)
        words[words != 0] = 0  # not a fill, which would make pages that were never used resident
        words[self._start[0]] = self._start[1]

    def state(self, processor: Processor) -> Any:
        """A processor's live state: its fields read and write the stream's own memory."""
        return self._live.stages[self._index(processor)].state

    def set_model(self, processor: Processor, model: Struct) -> None:
        """Give a processor another model, from the next tick on. Its state must suit both."""
        index = self._index(processor)
        self._links.steps[index] = processor.step_address(self.stream.stages[index].state, model)
        self.models[index], self._model_blocks[index] = model, Block(model, copy=False)
        self._links.models[index] = self._model_blocks[index].address

    def _link(self, steps: I64, models: I64, trace_ticks: int) -> None:
        links = _new_links(steps, models, trace_ticks)
        self._links_block = Block(links, copy=True)
        self._links = self._links_block.view(links)

    def _index(self, processor: Processor) -> int:
        return [id(each) for each in self.processors].index(id(processor))

    @staticmethod
    def _flat(edge: _Edge, values: ArrayLike) -> np.ndarray:
        flat = np.ascontiguousarray(values, edge.dtype).ravel()
        if len(flat) % edge.unit:
            raise RtspeechError(f"{edge.name} takes rows of {edge.width} numbers")
        return flat

    def _advance(self, pending: Pending, max_ticks: int) -> Outputs:
        """Run on what the input rings hold, and on what did not fit them."""
        parts: list[Outputs] = []
        last_tick = NEVER if max_ticks == NEVER else self.tick + max_ticks
        stopped_with = None  # how much was still pending when the clock last stopped for want of input
        while True:
            n_ticks = _TICKS_PER_CALL if last_tick == NEVER else min(_TICKS_PER_CALL, last_tick - self.tick)
            status = self._run(self.block.address, self._links_block.address, n_ticks)
            if status < 0:
                cause = "went out of bounds" if status == FAULT else f"failed with status {status}"
                raise KernelError(f"{self.processors[self._live.failed_stage].name} {cause}")
            outputs = {}
            for edge in self._outputs:  # quicker than a comprehension
                outputs[edge.name] = edge.take()
            if status != runner.OUTPUT_FULL and (status != runner.TICKS_DONE or self.tick >= last_tick):
                if not pending:
                    return join([*parts, outputs]) if parts else outputs
                n_pending = sum(len(values) for _, values in pending)
                if n_pending == stopped_with:
                    raise RtspeechError(f"{pending[0][0].name} was pushed further ahead than the pipeline can hold")
                stopped_with = n_pending
            parts.append(outputs)
            pending = _give(pending)


def _give(pending: Pending) -> Pending:
    return [rest for edge, values in pending for rest in edge.give(values)]


def join(parts: Sequence[Outputs]) -> Outputs:
    """The outputs of several calls as those of one."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _new_links(steps: I64, models: I64, trace_ticks: int) -> runner.Links:
    has_clock = hasattr(time, "clock_gettime")
    clock = ctypes.cast(ctypes.pythonapi.clock_gettime, ctypes.c_void_p).value if has_clock else 0
    total_ns, worst_ns = np.zeros((2, len(steps)), np.int64)
    timespec, trace_ns = np.zeros(2, np.int64), np.zeros((trace_ticks, len(steps)), np.int32)
    clock_id = time.CLOCK_MONOTONIC if has_clock else 0
    return runner.Links(steps, models, clock or 0, clock_id, timespec, total_ns, worst_ns, trace_ns)
