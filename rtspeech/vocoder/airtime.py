"""How long a LoRa packet is on the air, by the formula in Semtech's SX1276 and SX1261/2 data sheets.

    symbols = preamble + 4.25 + 8 + CR × ceil((8 × bytes − 4 × SF + 28 + 16) / (4 × (SF − 2 × DE)))
    seconds = symbols × 2^SF / bandwidth

That is with an explicit header and a CRC. The coding rate is 4/CR, and DE is 1 where a symbol lasts over 16 ms.
"""

import math
from dataclasses import dataclass

from rtspeech.errors import RtspeechError
from rtspeech.vocoder import container
from rtspeech.vocoder.text import is_text

MAX_PAYLOAD_BYTES = 255
SLOW_SYMBOL_SECONDS = 0.016


@dataclass(frozen=True)
class LoRa:
    spreading_factor: int
    bandwidth_khz: float
    coding_rate: int = 5
    preamble_symbols: int = 8

    def __post_init__(self) -> None:
        for name, value, least, most in (
            ("spreading factor", self.spreading_factor, 7, 12),
            ("bandwidth in kHz", self.bandwidth_khz, 7.8, 500),
            ("coding rate's denominator", self.coding_rate, 5, 8),
            ("preamble", self.preamble_symbols, 6, 65_535),
        ):
            if not least <= value <= most:
                raise RtspeechError(f"LoRa's {name} is {least} to {most}, not {value}")

    @staticmethod
    def parse(text: str) -> LoRa:
        """From SF,KHZ[,CR[,PREAMBLE]]."""
        try:
            spreading_factor, bandwidth_khz, *rest = text.split(",", 3)
            return LoRa(int(spreading_factor), float(bandwidth_khz), *map(int, rest))
        except ValueError:
            raise RtspeechError(f"LoRa settings are SF,KHZ[,CR[,PREAMBLE]], such as 11,250; not {text!r}") from None

    def airtime(self, n_bytes: int) -> float:
        """Seconds, for one packet with a payload of `n_bytes`."""
        if not 0 < n_bytes <= MAX_PAYLOAD_BYTES:
            raise RtspeechError(f"a LoRa packet holds 1 to {MAX_PAYLOAD_BYTES} bytes, not {n_bytes}")
        symbol_seconds = 2**self.spreading_factor / (1000 * self.bandwidth_khz)
        block_bits = 4 * (self.spreading_factor - 2 * (symbol_seconds > SLOW_SYMBOL_SECONDS))
        n_blocks = math.ceil((8 * n_bytes - 4 * self.spreading_factor + 28 + 16) / block_bits)
        return (self.preamble_symbols + 4.25 + 8 + self.coding_rate * n_blocks) * symbol_seconds


@dataclass
class Tally:
    """What a message costs: its bytes as a file and, given a radio, its time on the air."""

    radio: LoRa | None = None
    file_bytes: int = container.HEADER_BYTES
    text_bytes: int = 0
    n_packets: int = 0
    n_speech_packets: int = 0
    split_seconds: float = 0.0

    def add(self, packets: list[bytes]) -> None:
        texts = list(filter(is_text, packets))
        self.file_bytes += len(container.framed(packets))
        self.text_bytes += len(container.framed(texts))
        self.n_packets += len(packets)
        self.n_speech_packets += len(packets) - len(texts)
        self.split_seconds += sum(self.radio.airtime(len(packet)) for packet in packets) if self.radio else 0

    def describe(self, max_bytes: int | None) -> str:
        """A file that fits one payload of `max_bytes` goes whole; any other goes packet by packet."""
        size = f"{self.file_bytes} bytes, {self.text_bytes} of them text"
        if self.radio is None:
            return size
        if self.file_bytes <= min(max_bytes or MAX_PAYLOAD_BYTES, MAX_PAYLOAD_BYTES):
            return f"{size}; {self.radio.airtime(self.file_bytes):.2f} s on the air as one LoRa packet"
        return f"{size}; {self.split_seconds:.2f} s on the air as {self.n_packets} LoRa packets"
