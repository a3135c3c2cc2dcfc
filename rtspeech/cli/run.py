"""`rtspeech run`."""

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import click

from rtspeech.cli.batch import Batch, Job, audio_inputs
from rtspeech.cli.live import device_option, live_input
from rtspeech.cli.realtime_options import realtime_options

if TYPE_CHECKING:
    from rtspeech.services.application import Application


def _read(application: Application, job: Job) -> Iterator[Any]:
    from rtspeech.services.application import Content
    from rtspeech.vocoder.container import read_packets
    from rtspeech.vocoder.rows import packet_row

    if application.takes is Content.AUDIO:
        yield from job.blocks()
    else:
        with click.open_file(job.source, "rb") as file:
            packets = read_packets(cast(BinaryIO, file), application.tables, job.source)
            yield from map(packet_row, filter(None, packets))


def _run_file(application: Application, job: Job) -> None:
    from rtspeech.audio.feature_files import write_npy
    from rtspeech.services.application import Content
    from rtspeech.services.running import as_bytes, run_stream

    blocks = run_stream(application, _read(application, job))
    if application.gives is Content.AUDIO:
        with job.audio_output() as write:
            for block in blocks:
                write(block.ravel())
        return
    with job.binary_output() as file:
        if application.gives is Content.FRAMES:
            write_npy(file, blocks)
        else:
            for data in as_bytes(application, blocks):
                file.write(data)
                file.flush()


def _run_live(application: Application, device: str | None, channel: int | None) -> None:
    from rtspeech.audio.devices import Speaker
    from rtspeech.services.application import Content
    from rtspeech.services.running import as_bytes, run_stream

    if application.takes is not Content.AUDIO:
        raise click.UsageError("--live needs a pipeline that reads audio")
    with live_input(device, channel) as live:
        blocks = run_stream(application, live)
        if application.gives is Content.AUDIO:
            with Speaker(device) as speaker:
                for block in blocks:
                    speaker.write(block.ravel())
        else:
            for data in as_bytes(application, blocks):
                live.clear()
                click.echo(data, nl=False)


def _time_on_sample(application: Application) -> None:
    from rtspeech.audio.files import read_audio
    from rtspeech.services.application import Content
    from rtspeech.services.sample import SAMPLE_CLIP
    from rtspeech.vocoder.encoder import Encoder

    values: Any = read_audio(SAMPLE_CLIP)
    if application.takes is Content.PACKETS:
        values = Encoder(words=False).pipeline.process(values)["packets"]
    application.pipeline.process(values)


def _graph(application: Application) -> str:
    from rtspeech.engine import TICK_SECONDS

    timing, lines = application.pipeline.timing, [f"{'stage':20}{'latency':>9}{'mean':>9}{'worst':>9}  signals"]
    costs = zip(application.graph(), timing.stage_seconds, timing.stage_worst_seconds, strict=True)
    rows = [*costs, (("all", application.input.name, application.output.name, application.pipeline.latency),
                     sum(timing.stage_seconds), timing.worst_tick_seconds)]  # fmt: skip
    for (name, read, written, latency), total, worst in rows:
        shares = f"{total / max(timing.n_ticks, 1) / TICK_SECONDS:9.2%}{worst / TICK_SECONDS:9.1%}"
        lines.append(f"{name:20}{1000 * latency:6.0f} ms{shares}  {read} -> {written}")
    return "\n".join([*lines, "Latency counts from the input. Mean and worst are shares of the 5 ms deadline."])


@click.command("run")
@click.argument("pipeline_file", metavar="PIPELINE.toml")
@functools.partial(audio_inputs, required=False)
@click.option("-o", "--output", metavar="OUT", help="A file, - for standard output, or an existing folder.")
@click.option("--graph", is_flag=True, help="Print each stage's latency and cost; without input, on a bundled clip.")
@click.option("--live", is_flag=True, help="Read the microphone, and play the output or print it.")
@device_option
@realtime_options
def command(pipeline_file: str, batch: Batch, output: str | None, graph: bool, live: bool, device: str | None) -> None:
    """Run a pipeline that a file describes.

    A pipeline file that names a plugin runs that plugin's code: trust it as you would a program.
    """
    from rtspeech.services.application import Content
    from rtspeech.services.pipeline_file import load_pipeline

    files = batch.sources
    if (live and files) or not (live or files or graph) or (output and not files):
        raise click.UsageError("give either FILE... (with -o) or --live, or else --graph alone")
    application = load_pipeline(pipeline_file)
    if live:
        _run_live(application, device, batch.channel)
    elif not files:
        _time_on_sample(application)
    elif output is None and application.gives not in (Content.WORDS, Content.EVENTS):
        raise click.UsageError(f"this pipeline makes {application.gives.value} files: say where with -o")
    else:
        batch.run(lambda job: _run_file(application, job), output or "-", application.gives.value if output else None)
    if graph:
        click.echo(_graph(application), err=bool(files or live))
