"""`rtspeech transcribe`."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import click

from rtspeech.cli.batch import Batch, Job, audio_inputs
from rtspeech.cli.recognizer_options import json_line, note_rejection, recognizer_options
from rtspeech.cli.worker_options import worker_options
from rtspeech.training.workers import Mapper

if TYPE_CHECKING:
    from rtspeech.recognition.recognizer import Recognizer
    from rtspeech.recognition.results import Result


def _from_workers(batch: Batch, mapper: Mapper) -> Callable[[Job], list[Result]]:
    """Send the whole batch to the workers, and return a function that waits for one input's results."""
    from rtspeech.services.transcription import transcribe_file

    context = click.get_current_context()
    if "-" in batch.sources or context.params["save_adaptation"] is not None:
        raise click.UsageError("standard input and --save-adaptation need one worker: leave out --jobs and --cluster")
    recipe = context.obj.for_any_folder()
    task = functools.partial(
        transcribe_file, recipe=recipe, batch_id=os.urandom(8), channel=batch.channel, raw_rate=batch.raw_rate
    )
    outcomes = zip(batch.sources, mapper(task, map(os.path.abspath, batch.sources)), strict=True)

    def results(job: Job) -> list[Result]:
        outcome = next(outcome for source, outcome in outcomes if source == job.source)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    return results


def _accepted(results: Iterable[Result], source: str) -> Iterator[Result]:
    for result in results:
        if result.status == "ok":
            yield result
        else:
            note_rejection(result, source)


def render(results: Iterable[Result], form: str, source: str, prefix: str = "") -> Iterator[str]:
    """The output for one input, in pieces that can be written at once."""
    from rtspeech.recognition.subtitles import subtitles

    if form == "json":
        listed = list(results)
        text = " ".join(result.text for result in listed if result.status == "ok")
        yield json_line({"file": source, "text": text, "utterances": [result.as_json() for result in listed]}) + "\n"
    elif form == "txt":
        yield from (f"{prefix}{result.text}\n" for result in _accepted(results, source))
    else:
        yield from subtitles(_accepted(results, source), vtt=form == "vtt")


@click.command("transcribe")
@audio_inputs
@click.option("--json", "as_json", is_flag=True, help="One line of JSON a file, with times, confidence and slots.")
@click.option("--srt", is_flag=True, help="SubRip subtitles.")
@click.option("--vtt", is_flag=True, help="WebVTT subtitles.")
@click.option("-o", "--output", default="-", metavar="OUT", help="A file or an existing folder, not standard output.")
@click.option("--passes", default=1, type=click.IntRange(1, 10), metavar="N", help="Hear each file N times, adapting.")
@recognizer_options
@worker_options
def command(
    batch: Batch, recognizer: Recognizer, mapper: Mapper, as_json: bool, srt: bool, vtt: bool, output: str, passes: int
) -> None:
    """Recognise the speech in files: one utterance a line."""
    from rtspeech.services.transcription import utterances

    chosen = [form for form, is_chosen in (("json", as_json), ("srt", srt), ("vtt", vtt)) if is_chosen]
    if len(chosen) > 1:
        raise click.UsageError("choose one of --json, --srt and --vtt")
    is_stream = (source == "-" or (os.path.exists(source) and not os.path.isfile(source)) for source in batch.sources)
    if passes > 1 and (mapper is not map or any(is_stream)):
        raise click.UsageError("--passes needs files, not pipes, and one worker")
    form = chosen[0] if chosen else "txt"
    shares_stdout = output == "-" and form in ("txt", "json")
    from_workers = None if mapper is map else _from_workers(batch, mapper)

    def work(job: Job) -> None:
        prefix = f"{job.source}: " if shares_stdout and len(batch.sources) > 1 else ""
        results = from_workers(job) if from_workers else utterances(recognizer, job.blocks, passes)
        pieces = render(results, form, job.source, prefix)
        if output == "-":
            for piece in pieces:
                click.echo(piece.encode(errors="surrogateescape"), nl=False)
        else:
            with job.binary_output() as file:
                file.writelines(piece.encode(errors="surrogateescape") for piece in pieces)

    batch.run(work, output, None if shares_stdout else f".{form}")
