"""The `.rts` file: a four-byte header, then the packets of a live link, each after a byte that gives its size."""

import logging
from collections.abc import Iterable, Iterator
from typing import IO, TYPE_CHECKING

from rtspeech.errors import RtspeechError
from rtspeech.vocoder.packet import VERSION

if TYPE_CHECKING:
    from rtspeech.vocoder.tables import VocoderTables

MAGIC = b"rt"
HEADER_BYTES = len(MAGIC) + 2


def header(tables: VocoderTables) -> bytes:
    return MAGIC + bytes([VERSION, tables.fingerprint])


def framed(packets: Iterable[bytes]) -> bytes:
    return b"".join(bytes([len(packet)]) + packet for packet in packets)


def pack(packets: Iterable[bytes], tables: VocoderTables) -> bytes:
    """A whole file."""
    return header(tables) + framed(packets)


def read_packets(file: IO[bytes], tables: VocoderTables, name: str) -> Iterator[bytes]:
    """The packets of a file, as they arrive. The header is checked at once; a cut-off packet is a warning."""
    found = file.read(HEADER_BYTES)
    if not found:
        raise RtspeechError(f"{name}: the file is empty")
    if len(found) < HEADER_BYTES or not found.startswith(MAGIC):
        raise RtspeechError(f"{name}: not an .rts file")
    if found[len(MAGIC)] != VERSION:
        raise RtspeechError(f"{name}: .rts format version {found[len(MAGIC)]}; this release reads version {VERSION}")
    if found != header(tables):
        raise RtspeechError(
            f"{name}: made with the vocoder tables {found[-1]:02x}, not these ({tables.fingerprint:02x})"
        )
    return _packets(file, name)


def _packets(file: IO[bytes], name: str) -> Iterator[bytes]:
    while size := file.read(1):
        packet = file.read(size[0])
        if len(packet) < size[0]:
            logging.getLogger("rtspeech").warning("%s: the file is cut off; its last packet is left out", name)
            return
        yield packet
