"""The overhead of a push, and the three costliest kernels against their limits: python -m bench.engine

Each push and each step keeps its least time of three runs, so other programs hardly show.
"""

import time
from collections.abc import Callable

import numpy as np

from bench import sets
from rtspeech import Encoder, Enhancer, Recognizer
from rtspeech.dsp.mel import LogMel
from rtspeech.dsp.spectrum import Spectrum
from rtspeech.engine import SAMPLE_RATE, TICK_SAMPLES, Pipeline
from rtspeech.engine.tables import ALIGNMENT, Block
from rtspeech.hmm.acoustic import bundled_models, load_acoustic_model
from rtspeech.hmm.network import tail_of, target_of
from rtspeech.services.deadlines import N_RUNS

SECONDS = 20


def least_seconds(work: Callable[[], object], n_runs: int = N_RUNS) -> float:
    times = []
    for _ in range(n_runs):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def push_overhead(audio: np.ndarray) -> None:
    """A push's time, less what the stages themselves took."""
    ticks = list(audio.reshape(-1, TICK_SAMPLES))
    for stream in (Pipeline([Spectrum(), LogMel()]), Recognizer(grammar=["lights on"]), Encoder(), Enhancer()):
        pipeline = getattr(stream, "pipeline", stream)
        spare_ns = []
        for _ in range(N_RUNS):
            stream.reset()
            pipeline.start_trace(len(ticks))
            clock = [time.perf_counter_ns()]
            for samples in ticks:
                stream.push(samples)
                clock.append(time.perf_counter_ns())
            spare_ns.append(np.diff(clock) - pipeline.timing.trace_ns.sum(axis=1))
        print(f"{type(stream).__name__}.push of one tick: {np.min(spare_ns, axis=0).mean() / 1000:.1f} µs of overhead")


def step_seconds(pipeline: Pipeline, audio: np.ndarray) -> float:
    """The mean step of the last stage."""
    traces = []
    for _ in range(N_RUNS):
        pipeline.reset()
        pipeline.start_trace(len(audio) // TICK_SAMPLES)
        pipeline.push(audio)
        traces.append(pipeline.timing.trace_ns[:, -1])
    return np.min(traces, axis=0).mean() * pipeline.processors[-1].period / 1e9


def report(name: str, step: float, n_bytes: int) -> None:
    words = np.ones(n_bytes // 4, np.int32)
    limit = least_seconds(lambda: [words.max() for _ in range(300)]) / 300
    reading = f"reading its {n_bytes / 1e6:.2f} MB takes {1e6 * limit:.0f} µs"
    print(f"{name}: {1e6 * step:.0f} µs a step; {reading}, a factor of {step / limit:.1f}")


def scorers(audio: np.ndarray) -> None:
    """Each step reads every weight once, so its limit is the speed at which so many bytes can be read."""
    for name in sorted(bundled_models()):
        pipeline = Pipeline(load_acoustic_model(name).processors("none"))
        n_bytes = Block(pipeline.processors[-1].model(), copy=True).memory.nbytes
        report(f"{name}'s scorer", step_seconds(pipeline, audio), n_bytes)


def search(audio: np.ndarray) -> None:
    """A step of dictation must read and write every token, and read the network's cache line where each stands."""
    recognizer = Recognizer(gate=False)
    tokens, n_tokens, n_bytes = recognizer.pipeline.state(recognizer.search).search.tokens, [], []
    token_bytes = sum(
        each[0].nbytes for each in (tokens.key, tokens.score, tokens.history, tokens.peak, tokens.lookahead)
    )
    for chunk in np.array_split(audio, len(audio) // TICK_SAMPLES // recognizer.search.period):
        recognizer.push(chunk)
        keys = tokens.key[: tokens.count]
        tails, targets = tail_of.function(keys), target_of.function(keys)
        offsets = 8 * targets[tails == 0], 4 * tails[tails != 0]  # in the edges and in the spellings
        n_lines = sum(len(np.unique(each // ALIGNMENT)) for each in offsets)
        n_tokens.append(len(keys))
        n_bytes.append(2 * token_bytes * len(keys) + ALIGNMENT * n_lines)
    name = f"the search, with {np.mean(n_tokens):.0f} tokens"
    report(name, step_seconds(recognizer.pipeline, audio), int(np.mean(n_bytes)))


if __name__ == "__main__":
    speech = np.concatenate([clip.audio for clip in sets.load("read", limit=10)])[: SECONDS * SAMPLE_RATE]
    for measure in (push_overhead, scorers, search):
        measure(speech)
