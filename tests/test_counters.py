"""Streams that have run for months: every counter is moved to just below 2³¹ or 2³², and crosses it during speech.

The counters are found, not listed: they are the numbers in a stream's state that grow steadily while it idles.
"""

import functools
import itertools
import math

import numpy as np
import pytest

from rtspeech import Decoder, Encoder, Enhancer, Pipeline, Recognizer, Synthesizer
from rtspeech.audio.files import read_audio
from rtspeech.compensation.noise import BLOCK_FRAMES, N_BLOCKS
from rtspeech.dsp.hnm import resynthesis_processors
from rtspeech.engine import TICK_SAMPLES, Bus, Processor, Struct, Writes, kernel, reads_audio
from rtspeech.engine.structs import F32, Kind, layout
from rtspeech.hmm.gmm_model import N_FEATURES
from rtspeech.hmm.viterbi_trace import STAMP_BITS
from rtspeech.recognition import word_events as event
from rtspeech.services.sample import SAMPLE_CLIP, SAMPLE_SENTENCES
from rtspeech.vocoder.inbox import CYCLE
from rtspeech.vocoder.rows import deadline_row, packet_row
from tests.synthesis.spoken_inventory import label_rows

SPEECH = read_audio(SAMPLE_CLIP)[: 1200 * TICK_SAMPLES]
TURN_TICKS = 900  # a multiple of every period, and shorter than the speech
TURN_FRAMES = TURN_TICKS // 2
NOISE_CYCLE = N_BLOCKS
ADAPTING_CYCLE = math.lcm(NOISE_CYCLE * BLOCK_FRAMES, N_FEATURES, 2**STAMP_BITS, TURN_FRAMES) // TURN_FRAMES
LIMITS = (2**31, 2**32)


def numbers(block, struct):
    """Every scalar and array under `struct`, as a name and a flat view of the stream's memory."""
    for field in layout(type(struct)):
        name, value = f"{type(struct).__name__}.{field.name}", getattr(struct, field.name)
        if field.kind is Kind.SCALAR:
            yield name, np.ndarray(1, field.dtype, block.memory, block.offset_of(struct) + 8 * field.word)
        elif field.kind is Kind.ARRAY:
            yield name, block.array(value).ravel()
        elif field.kind is not Kind.PYTHON:
            for member in value if field.kind is Kind.STRUCTS else [value]:
                yield from numbers(block, member)


class Idler:
    """A pipeline that has been fed `idle` until it repeats itself, and can skip any number of further turns."""

    def __init__(self, pipeline, idle):
        self.pipeline = pipeline
        views = {view.ctypes.data: (name, view) for name, view in numbers(pipeline.block, pipeline.stream)}
        # A packet's bytes hold a sequence number, and the noise has a counter: both are meant to wrap.
        views = [(name, view) for name, view in views.values() if view.itemsize > 1 and not name.endswith(".n_random")]
        for _ in range(4):
            pipeline.push(idle)
        history = []
        for _ in range(6):
            before = pipeline.tick
            pipeline.push(idle)
            history.append([view.astype(float) for _, view in views])
        self.turn_ticks, self.memory, self.counters = pipeline.tick - before, pipeline.block.memory.copy(), []
        for (name, view), values in zip(views, zip(*history, strict=True), strict=True):
            growth = np.diff(values, axis=0)
            steady = (np.abs(growth[0]) > 0.5) & np.isclose(growth, growth[0], rtol=1e-4).all(axis=0)
            if steady.any():
                self.counters.append((name, view, np.where(steady, growth[-1], 0).astype(view.dtype)))

    def turns_to_the_limits(self):
        """For each rate of counting, the turns after which such a counter is within one turn of a limit."""
        self.pipeline.block.memory[:] = self.memory
        whole = [(view, growth) for _, view, growth in self.counters if view.dtype == np.int64]
        starts = {int(growth.max()): int(view[growth.argmax()]) for view, growth in whole if growth.max() > 0}
        return [(limit - 1 - start) // rate for (rate, start), limit in itertools.product(starts.items(), LIMITS)]

    def after(self, n_turns, pushed):
        self.pipeline.block.memory[:] = self.memory
        for _, view, growth in self.counters:
            view += n_turns * growth
        (output,) = self.pipeline.process(pushed).values()
        return output


def hum(n_ticks):
    """Faint, and the same in every tick. In digital silence some counters would rest."""
    return np.tile(np.random.default_rng(0).normal(0, 1e-4, TICK_SAMPLES), n_ticks)


def ring_lengths(pipeline):
    """Those of the rings of a pipeline's first stage, whose places a skip must keep."""
    state = pipeline.state(pipeline.processors[0])
    return math.lcm(len(state.mouth.voiced), len(getattr(state, "extras", [0])))


def decoding():
    encoder, pipeline = Encoder(), Decoder().pipeline
    packets = [packet_row(packet) for packet in encoder.push(SPEECH) + encoder.flush()]
    return pipeline, deadline_row(200), np.array(packets), ring_lengths(pipeline)


def saying():
    pipeline, rows = Synthesizer().pipeline, label_rows(SAMPLE_SENTENCES[0], 16)
    return pipeline, rows, np.concatenate([rows, rows]), 2 * ring_lengths(pipeline)


def recognising(cycle=1, **options):
    return Recognizer(**options).pipeline, hum(TURN_TICKS), SPEECH, cycle


# The pipeline, a turn of idling, what to push afterwards, and the turns after which its rings and cycles repeat.
CASES = {
    "dictation": functools.partial(recognising, gate=False),
    "grammar": functools.partial(recognising, grammar=SAMPLE_SENTENCES),
    "keywords": functools.partial(recognising, keywords=" ".join(SAMPLE_SENTENCES[0].split()[1:4])),
    "adaptive": functools.partial(recognising, ADAPTING_CYCLE, grammar=SAMPLE_SENTENCES, compensate="model-vts+mllr"),
    "encode": lambda: (Encoder().pipeline, hum(600), SPEECH, math.lcm(CYCLE, NOISE_CYCLE)),
    "decode": decoding,
    "enhance": lambda: (Enhancer().pipeline, hum(TURN_TICKS), SPEECH, NOISE_CYCLE),
    "resynth": lambda: (Pipeline(resynthesis_processors()), hum(TURN_TICKS), SPEECH, 1),
    "say": saying,
}


def words_since(rows, tick):
    """The rows of words and utterances, with times from `tick`."""
    rows = rows[np.isin(rows[:, event.KIND], (event.COMMITTED, event.FINAL))]
    rows[:, [event.START, event.END]] -= tick
    return rows


def check_counters(pipeline, idle, pushed, cycle):
    idler = Idler(pipeline, idle)
    assert "Stream.tick" in [name for name, _, _ in idler.counters]
    assert [name for name, view, _ in idler.counters if view.itemsize < 8] == []
    for n_turns in idler.turns_to_the_limits():
        n_few = n_turns % cycle + cycle  # enough for any running mean to have forgotten its start
        assert n_few * idler.turn_ticks < 2**26, "the reference must be young"
        expected, found = idler.after(n_few, pushed), idler.after(n_turns, pushed)
        if pipeline.plan.outputs[0].name == "words":
            expected = words_since(expected, n_few * idler.turn_ticks)
            found = words_since(found, n_turns * idler.turn_ticks)
            assert event.COMMITTED in expected[:, event.KIND]
            columns = [event.KIND, event.LABEL, event.START, event.END, event.VERDICT]
            np.testing.assert_array_equal(found[:, columns], expected[:, columns])
            np.testing.assert_allclose(
                found[:, event.CONFIDENCE], expected[:, event.CONFIDENCE], atol=event.UNIT / 1000
            )
        else:
            assert expected.any()
            np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("name", CASES)
def test_the_output_is_the_same_as_counters_pass_32_bits(name):
    check_counters(*CASES[name]())


class FadeBus(Bus):
    audio: F32
    faded: F32


class NarrowFade(Processor):
    def ports(self):
        return {"audio": reads_audio(), "faded": Writes("faded", 1)}

    @staticmethod
    @kernel
    def step(state: Struct, model: Struct, bus: FadeBus) -> None:
        bus.faded[0] = bus.audio[0] * min(np.uint32(bus.tick), 10)


def test_a_stage_that_counts_in_32_bits_is_caught():
    with pytest.raises(AssertionError, match="not equal"):
        check_counters(Pipeline([NarrowFade()]), hum(TURN_TICKS), SPEECH, 1)
