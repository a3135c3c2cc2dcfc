"""`rtspeech say`: text to speech."""

import io
import sys
from collections.abc import Iterator

import click

from rtspeech.cli.live import device_option
from rtspeech.cli.outputs import check_spares, input_identities
from rtspeech.cli.recognizer_options import lexicon_option
from rtspeech.errors import RtspeechError

PIECE_CHARACTERS = 4096


@click.command("say")
@click.argument("text", nargs=-1)
@click.option("-o", "--output", metavar="OUT", help="A file, or - for standard output.  [default: the speaker]")
@click.option("--voice", metavar="NAME|PATH", help="A folder from `rtspeech train voice`.  [default: slt]")
@click.option(
    "--method",
    type=click.Choice(["hmm", "units", "hybrid"]),
    default="hmm",
    show_default=True,
    help="The last two need a --voice from `rtspeech train units`.",
)
@click.option("--speed", type=float, default=1.0, metavar="FACTOR", help="0.25 to 4.")
@click.option("--pitch", type=float, default=1.0, metavar="FACTOR", help="0.25 to 4.")
@lexicon_option
@click.option("--raw", is_flag=True, help="Write bare 16-bit PCM, not WAV.")
@device_option
def command(
    text: tuple[str, ...],
    output: str | None,
    voice: str | None,
    method: str,
    speed: float,
    pitch: float,
    lexicon: str | None,
    raw: bool,
    device: str | None,
) -> None:
    """Speak TEXT, or standard input if it is - or left out."""
    from rtspeech.audio.files import audio_writer
    from rtspeech.synthesis.synthesizer import Synthesizer

    synthesizer = Synthesizer(voice, method=method, speed=speed, pitch=pitch, lexicon=lexicon)
    blocks = synthesizer.stream(_standard_input() if text in ((), ("-",)) else " ".join(text))
    if output is None:
        from rtspeech.audio.devices import Speaker

        with Speaker(device) as speaker:
            for block in blocks:
                speaker.write(block)
    else:
        check_spares(output, input_identities(["-"] * (not text)))
        with audio_writer(output, raw=raw) as write:
            for block in blocks:
                write(block)


def _standard_input() -> Iterator[str]:
    reader = io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8-sig")
    try:
        while piece := reader.readline(PIECE_CHARACTERS):
            yield piece
    except UnicodeDecodeError:
        raise RtspeechError("standard input is not UTF-8 text") from None
    finally:
        reader.detach()
