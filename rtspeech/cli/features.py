"""`rtspeech features`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from rtspeech.cli.batch import Batch, Job, audio_inputs, output_option

if TYPE_CHECKING:
    from rtspeech.engine import Processor
    from rtspeech.engine.structs import F32x2

# The signal behind each kind, and HTK's name for it.
KINDS = {
    "mfcc": ("mfcc", "MFCC_0"),
    "log-mel": ("log_mel", "FBANK"),
    "whnm": ("mfcc", "MFCC_0"),
    "f0": ("f0", "USER"),
}
HTK_SUFFIXES = (".htk", ".mfc", ".fbk")


def _processors(kind: str) -> list[Processor]:
    from rtspeech.dsp.cepstrum import Cepstrum
    from rtspeech.dsp.mel import LogMel
    from rtspeech.dsp.pitch import PitchTracker
    from rtspeech.dsp.spectrum import Spectrum

    if kind == "f0":
        return [PitchTracker()]
    if kind == "whnm":
        from rtspeech.compensation.noise import NoiseEstimate
        from rtspeech.compensation.whnm import Whnm

        return [Spectrum(), LogMel(), NoiseEstimate(), PitchTracker(), Whnm(), Cepstrum(source="clean_log_mel")]
    return [Spectrum(), LogMel()] if kind == "log-mel" else [Spectrum(), LogMel(), Cepstrum()]


@click.command("features")
@audio_inputs
@output_option
@click.option("--kind", type=click.Choice(list(KINDS)), default="mfcc", show_default=True)
@click.option(
    "--format", "layout", type=click.Choice(["npy", "htk"]), help="By default npy, or htk if -o ends in .htk."
)
def command(batch: Batch, output: str, kind: str, layout: str | None) -> None:
    """Extract features, as NumPy or HTK files.

    Every 10 ms, log-mel has 24 numbers, mfcc 13, and whnm the 13 of the weighted harmonic-plus-noise model. f0 is Hz
    every 5 ms, and 0 where there is no voice.
    """
    from rtspeech.audio.feature_files import HtkKind, write_htk, write_npy
    from rtspeech.engine import TICK_SECONDS, Pipeline

    signal, htk_kind = KINDS[kind]
    layout = layout or ("htk" if output.lower().endswith(HTK_SUFFIXES) else "npy")
    pipeline = Pipeline(_processors(kind), outputs=[signal])

    def frames(job: Job) -> Iterator[F32x2]:
        pipeline.reset()
        for block in job.blocks():
            yield pipeline.push(block)[signal]
        yield pipeline.flush()[signal]

    def work(job: Job) -> None:
        with job.binary_output() as file:
            if layout == "npy":
                write_npy(file, frames(job))
            else:
                write_htk(file, frames(job), pipeline.plan.outputs[0].period * TICK_SECONDS, HtkKind[htk_kind])

    batch.run(work, output, f".{layout}")
