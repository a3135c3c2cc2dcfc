"""`rtspeech serve`."""

import functools
from typing import TYPE_CHECKING

import click

from rtspeech.cli.addresses import ADDRESS
from rtspeech.cli.extras import needs_extra
from rtspeech.cli.recognizer_options import recognizer_options
from rtspeech.services.limits import Limits

if TYPE_CHECKING:
    from rtspeech.recognition.recognizer import Recognizer


@click.command("serve", context_settings={"show_default": True})
@click.option("--wyoming", type=ADDRESS, help="Speech to text and text to speech for Home Assistant.")
@click.option("--websocket", type=ADDRESS, help="vosk-server's protocol, and a page to try it in a browser.")
@click.option("--max-connections", type=click.IntRange(min=1), default=Limits.connections)
@click.option(
    "--idle-seconds", type=click.FloatRange(0.1, 1e6), default=Limits.idle_seconds, help="Then a client is dropped."
)
@click.option("--allow-origin", multiple=True, metavar="URL", help="Let pages from this origin use the WebSocket.")
@click.option("--sample-rate", default=8_000, help="For WebSocket clients that state none; vosk-server's default.")
@click.option("--language", default="en", help="What Wyoming clients are told that the model understands.")
@click.option("--voice", metavar="NAME|PATH", help="The voice for Wyoming clients.")
@recognizer_options
def command(
    recognizer: Recognizer,
    wyoming: tuple[str, int] | None,
    websocket: tuple[str, int] | None,
    max_connections: int,
    idle_seconds: float,
    allow_origin: tuple[str, ...],
    sample_rate: int,
    language: str,
    voice: str | None,
) -> None:
    """Serve recognition and synthesis to other programs.

    A port alone means 127.0.0.1, and port 0 any free one. SIGTERM or Ctrl-C finishes the open utterances and stops.
    """
    import asyncio

    from rtspeech.audio.conditioning import check_rate
    from rtspeech.services.hosting import Host
    from rtspeech.services.serving import Service, serve

    if click.get_current_context().params["save_adaptation"]:
        raise click.UsageError("a server has no one stream whose adaptation it could save")
    check_rate(sample_rate)
    services = []
    with needs_extra("serve"):
        if wyoming:
            from rtspeech.services.wyoming_server import start_wyoming

            start = functools.partial(start_wyoming, language=language, voice=voice)
            services.append(Service(wyoming, start, "Wyoming on tcp://{0}"))
        if websocket:
            from rtspeech.services.websocket_server import start_websocket

            origins = [origin.rstrip("/").lower() for origin in allow_origin]
            start = functools.partial(start_websocket, default_rate=sample_rate, allowed_origins=origins)
            services.append(Service(websocket, start, "Vosk's protocol on ws://{0}, and a page at http://{0}/"))
    if not services:
        raise click.UsageError("give --wyoming, --websocket or both")
    asyncio.run(serve(Host(recognizer, Limits(max_connections, idle_seconds)), services))
