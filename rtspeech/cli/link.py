"""`rtspeech link`: a live two-way voice link."""

import logging
import sys
import time
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from rtspeech.audio import SAMPLE_RATE
from rtspeech.cli.addresses import ADDRESS, LOOPBACK
from rtspeech.cli.batch import channel_option
from rtspeech.cli.coding_options import coding_options
from rtspeech.cli.extras import needs_extra
from rtspeech.cli.live import LiveInput, device_option, live_input
from rtspeech.cli.realtime_options import realtime_options

if TYPE_CHECKING:
    from rtspeech.audio.devices import Speaker
    from rtspeech.services.link.station import Station
    from rtspeech.services.link.transports import Transport

DEFAULT_PORT = 5360
LEAD_SECONDS = 0.1  # kept in the speaker's queue, to ride out the encoder's work at a packet's end
PLAY_SAMPLES = SAMPLE_RATE // 50
MAX_JITTER_SECONDS = 10
LOG_INTERVAL_SECONDS = 5.0  # between status lines, where there is no terminal to redraw one

_log = logging.getLogger("rtspeech")


@click.command("link")
@click.option("--udp", type=ADDRESS, help="The other end.")
@click.option("--listen", type=ADDRESS, help=f"This end, with --udp.  [default: port {DEFAULT_PORT} on loopback]")
@click.option("--kiss", metavar="HOST:PORT|DEVICE", help="A KISS TNC, for AX.25 UI frames.")
@click.option("--callsign", metavar="C", help="Yours, with --kiss.")
@click.option("--serial", metavar="DEVICE", help="A cable or a transparent radio modem.")
@click.option("--baud", type=click.IntRange(300, 4_000_000), default=9600, show_default=True, help="Of a DEVICE.")
@click.option(
    "--talk",
    type=click.Choice(["voice", "key", "always"]),
    help="Send while you speak, between two presses of Enter, or all the time.  [default: voice; key with --kiss]",
)
@click.option("--full-duplex/--half-duplex", default=None, help="[default: full; half with --kiss]")
@click.option("--jitter", type=float, metavar="S", help="How late a packet may be.  [default: 0.2; 1 with --kiss]")
@coding_options
@device_option
@channel_option
@click.option("--output-device", metavar="D", help="The speaker.  [default: the system's]")
@realtime_options
def command(
    udp: tuple[str, int] | None,
    listen: tuple[str, int] | None,
    kiss: str | None,
    callsign: str | None,
    serial: str | None,
    baud: int,
    talk: str | None,
    full_duplex: bool | None,
    jitter: float | None,
    device: str | None,
    channel: int | None,
    output_device: str | None,
    **coding: Any,
) -> None:
    """Talk over UDP, a serial port or packet radio, at 100 to 350 bit/s. Nothing is encrypted."""
    talk = talk or ("key" if kiss else "voice")
    full_duplex = not kiss if full_duplex is None else full_duplex
    jitter = (1.0 if kiss else 0.2) if jitter is None else jitter
    for is_right, rule in (
        (sum(map(bool, (udp, kiss, serial))) == 1, "give one of --udp, --kiss and --serial"),
        (udp or not listen, "--listen goes with --udp"),
        (bool(kiss) == bool(callsign), "--kiss needs --callsign, which nothing else sends"),
        (full_duplex or talk != "always", "--talk always needs --full-duplex, or nothing would ever be played"),
        (0 <= jitter <= MAX_JITTER_SECONDS, f"--jitter is 0 to {MAX_JITTER_SECONDS} s"),
    ):
        if not is_right:
            raise click.UsageError(rule)

    from rtspeech.audio.devices import Speaker
    from rtspeech.services.link import keying
    from rtspeech.services.link.jitter_buffer import JitterBuffer
    from rtspeech.services.link.station import Station
    from rtspeech.vocoder.decoder import Decoder
    from rtspeech.vocoder.encoder import Encoder

    with closing(_transport(udp, listen, kiss or serial or "", callsign, baud)) as transport:
        encoder = Encoder(**coding)
        buffer = JitterBuffer(Decoder(tables=coding["tables"]), jitter + LEAD_SECONDS)  # it is read that much early
        key = keying.BY_NAME[talk]()
        station = Station(transport, encoder, buffer, key, half_duplex=not full_duplex)
        _log.warning("this link is not encrypted or authenticated: anyone on the path can listen, or speak")
        _log.info("%s, %s duplex", transport.description, "full" if full_duplex else "half")
        added = 8 * transport.overhead_bytes / encoder.mode.packet_seconds
        _log.info("the framing adds %d bytes to a packet, or %.0f bit/s", transport.overhead_bytes, added)
        if talk == "key":
            _log.info("press Enter to talk, and again to stop")
        with Speaker(output_device) as speaker, live_input(device, channel) as live:
            _converse(station, live, speaker)


def _transport(
    udp: tuple[str, int] | None, listen: tuple[str, int] | None, line_name: str, callsign: str | None, baud: int
) -> Transport:
    from rtspeech.services.link import ax25, lines, transports

    if udp:
        return transports.Udp(udp, listen or ("::1" if ":" in udp[0] else LOOPBACK, DEFAULT_PORT))
    callsign = callsign and ax25.checked_callsign(callsign)
    if callsign and "/" not in line_name and line_name.rpartition(":")[2].isdecimal():
        return transports.Kiss(lines.TcpLine(*ADDRESS.convert(line_name, None, None)), callsign)
    with needs_extra("serial"):
        line = lines.SerialLine(line_name, baud)
    return transports.Kiss(line, callsign) if callsign else transports.CheckedFrames(line)


def _converse(station: Station, live: LiveInput, speaker: Speaker) -> None:
    """The microphone sets the pace, and the speaker is topped up after each of its blocks."""
    device_seconds = live.microphone.latency + speaker.latency
    logged, logged_at = "", -LOG_INTERVAL_SECONDS
    try:
        for block in live:
            station.transmit(block)
            station.listen()
            while speaker.queued_seconds < LEAD_SECONDS and len(speech := station.play(PLAY_SAMPLES)):
                speaker.write(speech)
            live.status(status := station.status(device_seconds))
            if not sys.stderr.isatty() and status != logged and time.monotonic() - logged_at > LOG_INTERVAL_SECONDS:
                _log.info("%s", status)
                logged, logged_at = status, time.monotonic()
        station.end_talk()
    finally:
        live.clear()
        for line in station.summary(device_seconds):
            click.echo(line)
