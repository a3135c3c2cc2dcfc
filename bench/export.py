"""Exported libraries beside the Python classes: `python -m bench.export [--limit N] [--target T] [--no-arm]`.

Needs gcc, make and valgrind, and for aarch64 its cross compiler and qemu-user. Each clip is a new process.
"""

import argparse
import io
import re
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from bench import sets
from rtspeech.audio.conditioning import to_int16
from rtspeech.compensation.enhancer import Enhancer
from rtspeech.engine import SAMPLE_RATE, Pipeline
from rtspeech.recognition.recognizer import Recognizer
from rtspeech.services.application import Application
from rtspeech.services.export.folder import export
from rtspeech.vocoder import container
from rtspeech.vocoder.decoder import Decoder
from rtspeech.vocoder.encoder import Encoder

ARM_CLIPS = 5  # qemu is some fifty times slower
COUNTED_SECONDS = 2  # so is valgrind, which counts the instructions
N_STARTS = 30


def build(pipeline: Pipeline, folder: Path, name: str, target: str | None) -> Path:
    export(Application(pipeline), folder, name, target)
    subprocess.run(["make", "-s"], cwd=folder, check=True)
    return folder


def run(command: Sequence, data: bytes) -> subprocess.CompletedProcess:
    return subprocess.run(command, input=data, capture_output=True, check=True)


def timed(function: Callable, inputs: Sequence[bytes], who: int) -> tuple[list[bytes], float]:
    before = sum(resource.getrusage(who)[:2])
    return [function(data) for data in inputs], sum(resource.getrusage(who)[:2]) - before


def snr_db(expected: bytes, found: bytes) -> float:
    if len(expected) != len(found):
        return -np.inf
    signal, other = (np.frombuffer(data, "<i2").astype(float) for data in (expected, found))
    return 10 * np.log10(np.sum(signal**2) / max(np.sum((signal - other) ** 2), 1))


def audio_match(expected: Sequence[bytes], found: Sequence[bytes]) -> str:
    return f"audio within {min(map(snr_db, expected, found, strict=True)):.0f} dB on the worst of {len(found)} clips"


def words_match(expected: Sequence[bytes], found: Sequence[bytes]) -> str:
    pairs = [(a.split(), b.split()) for a, b in zip(expected, found, strict=True)]
    n_words = sum(len(a) for a, _ in pairs)
    return f"{1 - sum(sets.edit_distance(*pair) for pair in pairs) / n_words:.1%} of {n_words} words the same"


def streams_match(expected: Sequence[bytes], found: Sequence[bytes]) -> str:
    sizes = sum(map(len, found)) / sum(map(len, expected))
    n_same = sum(map(bytes.__eq__, expected, found, strict=True))
    return f"{n_same} of {len(found)} streams identical; {sizes:.1%} of the bytes"


def instructions(folder: Path, data: bytes) -> int:
    command = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null", folder / "example"]
    return int(re.search(rb"I +refs: +([\d,]+)", run(command, data).stderr)[1].replace(b",", b""))


def empty_run(folder: Path, nothing: bytes) -> tuple[float, float]:
    """The least wall and CPU seconds from exec to exit, with no input: more than it takes to be ready."""
    times = []
    for _ in range(N_STARTS):
        start = time.perf_counter()
        _, cpu = timed(lambda data: run([folder / "example"], data), [nothing], resource.RUSAGE_CHILDREN)
        times.append((time.perf_counter() - start, cpu))
    return tuple(np.min(times, axis=0))


def footprint(folder: Path, name: str, nothing: bytes, counted: bytes, longest: bytes) -> str:
    probe = Path(__file__).with_name("export_probe.c")
    subprocess.run(["gcc", "-O2", "-I.", probe, f"librts_{name}.a", "-lm", "-o", "probe"], cwd=folder, check=True)
    resident, stack = map(int, run([folder / "probe"], longest).stderr.split())
    code = int(
        subprocess.check_output(["size", "-t", f"rts_{name}.o", *folder.glob("kernels/*.o")], cwd=folder).split()[-6]
    )
    state = int(re.search(r"MEMORY_BYTES (\d+)", (folder / f"rts_{name}.h").read_text())[1])
    sizes = {"code": code, "model": (folder / f"{name}.model").stat().st_size, "state": state}
    sizes |= {"stack": stack, "resident": resident}
    rate = (instructions(folder, counted) - instructions(folder, nothing)) / COUNTED_SECONDS
    listed = ", ".join(f"{part} {n_bytes / 1000:,.0f} kB" for part, n_bytes in sizes.items())
    return f"{listed}; {rate / 1e6:.0f} M instructions a second"


class Python:
    """The classes as filters of bytes, like the examples."""

    def __init__(self) -> None:
        self.encoder, self.decoder, self.enhancer = Encoder(words=False), Decoder(), Enhancer()
        self.recognizer = Recognizer(grammar=sets.data_folder() / "commands" / "coffee.gram")

    def encode(self, pcm: bytes) -> bytes:
        return container.pack(self.encoder.push(np.frombuffer(pcm, "<i2")) + self.encoder.flush(), self.encoder.tables)

    def decode(self, file: bytes) -> bytes:
        packets = container.read_packets(io.BytesIO(file), self.decoder.tables, "stream")
        return to_int16(np.concatenate([*map(self.decoder.push, packets), self.decoder.flush()])).tobytes()

    def enhance(self, pcm: bytes) -> bytes:
        return to_int16(
            np.concatenate([self.enhancer.push(np.frombuffer(pcm, "<i2")), self.enhancer.flush()])
        ).tobytes()

    def recognise(self, pcm: bytes) -> bytes:
        results = self.recognizer.push(np.frombuffer(pcm, "<i2")) + self.recognizer.flush()
        return " ".join(result.text for result in results if result.final).encode()


def across_cpus(python: Python, root: Path, speech: Sequence[bytes]) -> None:
    """A wrong symbol derails the rest of its packet, so audio this close shows that all were parsed alike."""
    encoder, decoder = (
        ["qemu-aarch64", build(getattr(python, name).pipeline, root / f"arm-{name}", name, "aarch64") / "example"]
        for name in ("encoder", "decoder")
    )
    for made_on, command in (("aarch64", encoder), ("x86-64", [root / "encoder" / "example"])):
        files = [run(command, pcm).stdout for pcm in speech]
        on_x86, on_arm = ([run(c, file).stdout for file in files] for c in ([root / "decoder" / "example"], decoder))
        print(f"made on {made_on}, decoded on both: {audio_match(on_x86, on_arm)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, help="use only the first clips")
    parser.add_argument("--target", choices=["x86_64", "x86_64-avx2"])
    parser.add_argument("--no-arm", action="store_true")
    options, python = parser.parse_args(), Python()
    read, noisy, orders = (
        [to_int16(clip.audio).tobytes() for clip in sets.load(name, snr_db, limit=options.limit)]
        for name, snr_db in (("read", None), ("read", 5), ("commands", 12))
    )
    cases = {
        "encoder": (python.encode, read, streams_match),
        "decoder": (python.decode, read, audio_match),
        "recognizer": (python.recognise, orders, words_match),
        "enhancer": (python.enhance, noisy, audio_match),
    }
    with tempfile.TemporaryDirectory() as root:
        outputs = {}
        for name, (function, speech, match) in cases.items():
            folder = build(getattr(python, name).pipeline, Path(root, name), name, options.target)
            inputs, extremes = (
                speech,
                [b"", speech[0][32_000:][: 2 * SAMPLE_RATE * COUNTED_SECONDS], b"".join(speech[:5])],
            )
            if name == "decoder":
                inputs, extremes = outputs["encoder"], list(map(python.encode, extremes))
            outputs[name], python_cpu = timed(function, inputs, resource.RUSAGE_SELF)
            example = [folder / "example"]
            found, cpu = timed(lambda data, c=example: run(c, data).stdout, inputs, resource.RUSAGE_CHILDREN)
            start_wall, start_cpu = empty_run(folder, extremes[0])
            cpu -= len(inputs) * start_cpu  # Python's start is not counted either
            seconds = sum(map(len, speech)) / 2 / SAMPLE_RATE
            print(f"{name}: {match(outputs[name], found)}; CPU {cpu / seconds:.4f}, Python {python_cpu / seconds:.4f}")
            print(f"    an empty run: {1000 * start_wall:.1f} ms, {1000 * start_cpu:.1f} ms of CPU")
            print(f"    {footprint(folder, name, *extremes)}", flush=True)
        if not options.no_arm:
            across_cpus(python, Path(root), read[:ARM_CLIPS])


if __name__ == "__main__":
    main()
