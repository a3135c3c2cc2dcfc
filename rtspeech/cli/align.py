"""`rtspeech align`."""

from pathlib import Path

import click

from rtspeech.cli.batch import Batch, Job, audio_inputs
from rtspeech.cli.outputs import check_spares, identity
from rtspeech.cli.recognizer_options import compensate_option, json_line, lexicon_option, model_option


@click.command("align")
@audio_inputs
@click.option("--text", help="What is said.  [default: the .txt or .lab file beside each recording]")
@click.option("--text-file", metavar="FILE", help="A file that holds what is said.")
@click.option("--json", "as_json", is_flag=True, help="JSON, not a Praat TextGrid; so is an output named *.json.")
@click.option("-o", "--output", default="-", metavar="OUT", help="A file or an existing folder, not standard output.")
@model_option
@compensate_option
@lexicon_option
def command(
    batch: Batch,
    text: str | None,
    text_file: str | None,
    as_json: bool,
    output: str,
    model: str | None,
    compensate: str | None,
    lexicon: str | None,
) -> None:
    """Find when each word and phone of a known text was said."""
    from rtspeech.errors import RtspeechError
    from rtspeech.hmm.acoustic import load_acoustic_model
    from rtspeech.recognition.alignment import AlignmentError, align
    from rtspeech.recognition.pronouncer import UnpronounceableError
    from rtspeech.recognition.text_files import numbered_lines

    if text is not None and text_file is not None:
        raise click.UsageError("choose one of --text and --text-file")
    as_json = as_json or output.lower().endswith(".json")
    acoustic = load_acoustic_model(model or "tiny")  # its 10 ms frames place boundaries best

    def transcript(job: Job) -> str:
        beside = (Path(job.source).with_suffix(suffix) for suffix in (".txt", ".lab") if Path(job.source).name)
        path = text_file or next((each for each in beside if each.exists()), None)
        if path is None:
            raise RtspeechError(f"{job.source}: no .txt or .lab file beside it; give --text or --text-file")
        check_spares(job.target, {identity(path)} - {None})
        return " ".join(line for _, line in numbered_lines(path))

    def work(job: Job) -> None:
        try:
            said = transcript(job) if text is None else text
            found = align(job.blocks(), said, acoustic, compensate=compensate, lexicon=lexicon)
        except (AlignmentError, UnpronounceableError) as error:
            raise RtspeechError(f"{job.source}: {error}") from None
        content = json_line({"file": job.source, **found.as_json()}) + "\n" if as_json else found.as_textgrid()
        with job.binary_output() as file:
            file.write(content.encode(errors="surrogateescape"))

    batch.run(work, output, None if as_json and output == "-" else ".json" if as_json else ".TextGrid")
