"""The engine's overhead, and the costliest kernels against their limits: python -m bench.engine"""

import time
from collections.abc import Callable

import numpy as np

from bench import sets
from rtspeech import Recognizer
from rtspeech.dsp.mel import LogMel
from rtspeech.dsp.spectrum import Spectrum
from rtspeech.engine import SAMPLE_RATE, TICK_SAMPLES, Pipeline
from rtspeech.engine.tables import Block
from rtspeech.hmm.acoustic import bundled_models, load_acoustic_model


def least_seconds(work: Callable[[], object], n_runs: int = 3) -> float:
    times = []
    for _ in range(n_runs):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def push_overhead(audio: np.ndarray) -> None:
    """A push's time, less what the stages themselves took."""
    ticks = list(audio[: len(audio) // TICK_SAMPLES * TICK_SAMPLES].reshape(-1, TICK_SAMPLES))
    features, recognizer = Pipeline([Spectrum(), LogMel()]), Recognizer(grammar=["lights on", "lights off"])
    for stream, pipeline in ((features, features), (recognizer, recognizer.pipeline)):
        spare = []
        for _ in range(3):
            pipeline.start_trace(0)
            start = time.perf_counter()
            for samples in ticks:
                stream.push(samples)
            spare.append(time.perf_counter() - start - sum(pipeline.timing.stage_seconds))
        print(f"{type(stream).__name__}.push of one tick: {1e6 * min(spare) / len(ticks):.1f} µs of overhead")


def scorers(audio: np.ndarray) -> None:
    """Each step reads every weight once, so its limit is the speed at which so many bytes can be read."""
    for name in sorted(bundled_models()):
        pipeline = Pipeline(load_acoustic_model(name).processors("none"))
        pipeline.push(audio[: 20 * SAMPLE_RATE])
        scorer, timing = pipeline.processors[-1], pipeline.timing
        step = timing.stage_seconds[-1] / timing.n_ticks * scorer.period
        words = Block(scorer.model(), copy=True).memory.view(np.int32)
        limit = least_seconds(lambda words=words: [words.max() for _ in range(300)]) / 300
        print(f"{name}: {1e6 * step:.0f} µs a step; reading its {words.nbytes / 1e6:.1f} MB takes {1e6 * limit:.0f} µs")


if __name__ == "__main__":
    speech = np.concatenate([clip.audio for clip in sets.load("read", limit=10)])
    for measure in (push_overhead, scorers):
        measure(speech)
