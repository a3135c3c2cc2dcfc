"""`rtspeech demo`."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rtspeech.cli.batch import Batch, Job
from rtspeech.cli.recognizer_options import model_option
from rtspeech.errors import RtspeechError
from rtspeech.services.sample import SAMPLE_CLIP, SAMPLE_SENTENCES, SAMPLE_SNR_DB

if TYPE_CHECKING:
    from rtspeech.audio.conditioning import Samples
    from rtspeech.recognition.recognizer import Recognizer
    from rtspeech.recognition.results import Result
    from rtspeech.services.loopback import Loopback

TIMED_SECONDS = 10  # the slowest tick is sought in repeated runs over the opening


def _show(label: str, text: object) -> None:
    click.echo(f"{label:14}{text}")


def _show_words(results: list[Result]) -> None:
    for result in results:
        if result.final:
            _show("Heard", result.text if result.status == "ok" else f"(no match: {result.reason})")


def _show_timing(recognizer: Recognizer, link: Loopback, opening: Samples) -> None:
    from rtspeech.services.deadlines import CROWDED_BELOW, DEADLINE_MS, measure
    from rtspeech.services.workloads import decoding, fed

    encoder, decoder = link.encoder, link.decoder
    _show(
        "Latency",
        f"recogniser {1000 * recognizer.latency:.0f} ms; link {1000 * (encoder.latency + decoder.latency):.0f} ms,"
        f" and {encoder.mode.packet_seconds:g} s to fill a packet",
    )
    times = {
        "recogniser": measure(fed(recognizer, opening)),
        "encoder": measure(fed(encoder, opening)),
        "decoder": measure(decoding(decoder, encoder.push(opening) + encoder.flush())),
    }
    slowest = ", ".join(f"{name} {each.worst_ms:.2f} ms" for name, each in times.items())
    crowded = ", on a crowded machine" * any(each.core_obtained < CROWDED_BELOW for each in times.values())
    _show("Slowest tick", f"{slowest}{crowded}; the deadline is {DEADLINE_MS:g} ms")
    _show("CPU", f"{sum(each.core_share for each in times.values()):.3f} of one core")


def _run_chain(job: Job, bit_rate: int, model: str | None) -> None:
    import numpy as np

    from rtspeech.audio import SAMPLE_RATE
    from rtspeech.recognition.recognizer import Recognizer
    from rtspeech.services.loopback import Loopback
    from rtspeech.vocoder.encoder import Encoder

    link, recognizer = Loopback(Encoder(bit_rate, model=model)), Recognizer(model=model)
    if job.source == str(SAMPLE_CLIP):
        _show("Input", f"a synthetic voice in generated noise, at {SAMPLE_SNR_DB} dB: {SAMPLE_CLIP}")
        _show("Said", " ".join(SAMPLE_SENTENCES))
    opening, seconds = [], 0.0
    with job.audio_output() as write:
        for block in job.blocks():
            if seconds < TIMED_SECONDS:
                opening.append(block)
            seconds += len(block) / SAMPLE_RATE
            _show_words(recognizer.push(block))
            write(link.push(block))
        _show_words(recognizer.flush())
        write(link.flush())
    if seconds:
        _show("Bit rate", f"{8 * link.size_bytes / seconds:.0f} bit/s: {link.size_bytes} bytes for {seconds:.1f} s")
        _show_timing(recognizer, link, np.concatenate(opening))
    _show("Decoded audio", job.target)


@click.command("demo")
@click.argument("file", required=False)
@click.option("-o", "--output", metavar="OUT", help="Where the decoded speech goes; by default, a temporary folder.")
@click.option("--bit-rate", type=int, default=350, show_default=True, metavar="100|200|350")
@model_option
def command(file: str | None, output: str | None, bit_rate: int, model: str | None) -> None:
    """Take noisy speech through the whole chain.

    FILE, or else a bundled synthetic clip, is recognised, sent over the voice link and spoken again.
    """
    if output == "-":
        raise RtspeechError("the demo prints its report on standard output, so -o must be a file or a folder")
    folder = None if output else Path(tempfile.mkdtemp(prefix="rtspeech-demo-"))
    try:
        target = str(folder / "decoded.wav" if folder else output)
        Batch((file or str(SAMPLE_CLIP),)).run(lambda job: _run_chain(job, bit_rate, model), target, ".wav")
    finally:
        if folder and not any(folder.iterdir()):
            folder.rmdir()
