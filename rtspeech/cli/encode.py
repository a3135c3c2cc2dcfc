"""`rtspeech encode`: speech to .rts files."""

import functools
import logging
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from rtspeech.audio import SAMPLE_RATE
from rtspeech.cli.batch import Batch, Job, audio_inputs, output_option
from rtspeech.cli.coding_options import coding_options
from rtspeech.errors import RtspeechError

if TYPE_CHECKING:
    from rtspeech.audio.conditioning import Samples

MAX_NOTE_SECONDS = 600  # --max-bytes must see a note's length first, and so holds it in memory


@click.command("encode")
@audio_inputs
@output_option
@coding_options
@click.option("--max-bytes", type=int, metavar="N", help="A voice note: the best quality that fits one packet of N.")
@click.option("--text", is_flag=True, help="Add the recognised words: within --max-bytes, but beyond --bit-rate.")
@click.option("--lora", metavar="SF,KHZ[,CR[,PREAMBLE]]", help="Show the LoRa airtime, for example at 11,250.")
def command(
    batch: Batch,
    output: str,
    bit_rate: int,
    packet_seconds: float | None,
    max_bytes: int | None,
    text: bool,
    lora: str | None,
    checksum: bool,
    words: bool,
    model: str | None,
    tables: str | None,
) -> None:
    """Code speech at 100 to 350 bit/s, as .rts files."""
    from rtspeech.vocoder import container
    from rtspeech.vocoder.airtime import LoRa, Tally
    from rtspeech.vocoder.captioner import Captioner
    from rtspeech.vocoder.encoder import Encoder
    from rtspeech.vocoder.mode import Mode

    if max_bytes is not None and packet_seconds is not None:
        raise click.UsageError("--max-bytes chooses the packets' length, so it cannot go with --packet-seconds")
    usual = Mode.of(bit_rate, packet_seconds, checksum=checksum)
    encoder_for = functools.lru_cache(1)(lambda mode: Encoder(mode, words=words, model=model, tables=tables))
    radio = None if lora is None else LoRa.parse(lora)
    captioner = Captioner(model, checksum=checksum) if text else None

    def work(job: Job) -> None:
        blocks: Iterable[Samples] = job.blocks()
        mode, captions = usual, []
        if max_bytes is not None:
            blocks = _whole_note(job)
            seconds = sum(map(len, blocks)) / SAMPLE_RATE
            mode = Mode.for_note(seconds, max_bytes, bit_rate, checksum=checksum)
            if captioner:
                captions = captioner.whole(blocks, mode.max_packet_bytes)
                with suppress(RtspeechError):  # the text may leave no room
                    room = max_bytes - len(container.framed(captions))
                    shared = Mode.for_note(seconds, room, bit_rate, checksum=checksum)
                    mode = shared if shared.packet_seconds >= seconds else mode
        encoder = encoder_for(mode)
        coders: list[Encoder | Captioner] = [encoder, captioner] if captioner and max_bytes is None else [encoder]
        for coder in coders:
            coder.reset()
        tally = Tally(radio)
        with job.binary_output() as file:
            pending = container.header(encoder.tables)  # held back, so that bad input writes nothing to a pipe
            for block in blocks:
                if packets := [packet for coder in coders for packet in coder.push(block)]:
                    file.write(pending + container.framed(packets))
                    file.flush()
                    pending = b""
                    tally.add(packets)
            packets = [packet for coder in coders for packet in coder.flush()] + captions
            file.write(pending + container.framed(packets))
            tally.add(packets)
        if max_bytes is not None and (tally.n_speech_packets > 1 or tally.file_bytes > max_bytes):
            message = "%s: too long for one packet; split into %d of at most %d bytes each"
            logging.getLogger("rtspeech").warning(message, job.source, tally.n_packets, max_bytes)
        if text or radio:
            logging.getLogger("rtspeech").info("%s: %s", job.source, tally.describe(max_bytes))

    batch.run(work, output, ".rts")


def _whole_note(job: Job) -> list[Samples]:
    blocks, n_samples = [], 0
    for block in job.blocks():
        blocks.append(block.copy())
        n_samples += len(block)
        if n_samples > MAX_NOTE_SECONDS * SAMPLE_RATE:
            raise RtspeechError(f"{job.source}: --max-bytes takes notes of up to {MAX_NOTE_SECONDS} s")
    return blocks
