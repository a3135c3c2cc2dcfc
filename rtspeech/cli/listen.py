"""`rtspeech listen`."""

from typing import TYPE_CHECKING

import click

from rtspeech.audio import SAMPLE_RATE
from rtspeech.cli.batch import channel_option
from rtspeech.cli.live import LiveInput, device_option, live_input
from rtspeech.cli.realtime_options import realtime_options
from rtspeech.cli.recognizer_options import json_line, note_rejection, recognizer_options

if TYPE_CHECKING:
    from rtspeech.recognition.recognizer import Recognizer
    from rtspeech.recognition.results import Result


def _show(results: list[Result], live: LiveInput, as_json: bool) -> None:
    for result in results:
        if not result.final:
            live.status(result.text)
        elif as_json:
            live.print(json_line(result.as_json()))
        elif result.status == "ok":
            live.print(result.text)
        else:
            live.clear()
            note_rejection(result)


@click.command("listen")
@device_option
@channel_option
@click.option("--json", "as_json", is_flag=True, help="One line of JSON an utterance.")
@realtime_options
@recognizer_options
def command(recognizer: Recognizer, device: str | None, channel: int | None, as_json: bool) -> None:
    """Recognise what the microphone hears, until Ctrl-C."""
    with live_input(device, channel) as live:
        for block in live:
            recognizer.keep_up(len(block) / SAMPLE_RATE)  # a block is all that was waiting
            _show(recognizer.push(block), live, as_json)
        _show(recognizer.flush(), live, as_json)
