import binascii
import itertools

import numpy as np
import pytest

from rtspeech.vocoder import packet as format_
from rtspeech.vocoder.packet import Packet, read_packet, write_packet
from rtspeech.vocoder.pitch_trellis import PitchTrellis, choose_levels
from rtspeech.vocoder.range_coder import RangeCoder
from rtspeech.vocoder.rows import fill_row, packet_row, read_row, row_packets


def random_packet(rng):
    packet = Packet.allocate()
    n = packet.n_segments = int(rng.integers(2, 9))
    packet.phone[:n], packet.units[:n] = rng.integers(0, 40, n), rng.integers(1, 41, n)
    packet.n_units = int(packet.units[:n].sum())
    packet.pitch[:n] = rng.integers(0, 8, n) * (packet.phone[:n] != 0)
    packet.residual[:n] = rng.integers(-7, 8, (n, 24)) * (rng.random((n, 24)) < 0.15)
    packet.speaker[:] = rng.integers(-4, 5, 12)
    for name, limit in {
        "sequence": 32,
        "has_checksum": 2,
        "is_last": 2,
        "step": 16,
        "pitch_mean": 32,
        "pitch_spread": 4,
        "warp": 11,
        "n_groups": 4,
    }.items():
        setattr(packet, name, int(rng.integers(limit)))
    return packet


def said(packet, tables):
    """All that a packet carries, by the format's description."""
    n = packet.n_segments
    spread = tables.packets.spread[packet.phone[:n], np.minimum((packet.units[:n] - 1) // 2, 2)]
    is_sent = (spread >= packet.step) & (packet.phone[:n, None] != 0) & (packet.step != 15)
    directions = (packet.sequence * packet.n_groups * 4 + np.arange(packet.n_groups * 4)) % 12
    arrays = (
        packet.phone[:n],
        packet.units[:n],
        packet.pitch[:n],
        packet.residual[:n][is_sent],
        packet.speaker[directions],
    )
    pitch_range = (packet.pitch_mean, packet.pitch_spread) if packet.pitch[:n].any() else ()
    return [a.tolist() for a in arrays], packet.sequence, packet.is_last, packet.step, packet.warp, pitch_range


def write(packet, tables):
    coder = RangeCoder(np.zeros(255, np.uint8))
    return coder.data[: write_packet(coder, tables.packets, packet)].tobytes()


def read(data, tables):
    packet = Packet.allocate()
    return (
        packet
        if read_packet(RangeCoder(np.frombuffer(data, np.uint8).copy()), len(data), tables.packets, packet)
        else None
    )


def test_a_packet_says_what_was_written(tables):
    rng = np.random.default_rng(0)
    for _ in range(200):
        packet = random_packet(rng)
        meant = said(packet, tables)
        data = write(packet, tables)
        assert data[0] == 64 + 32 * packet.has_checksum + packet.sequence
        assert said(read(data, tables), tables) == meant


@pytest.mark.parametrize("detail", [format_.STEADY_PITCH, format_.COARSE_TIME, format_.STEADIEST_PITCH])
def test_a_coarser_packet_says_what_was_written(tables, detail):
    rng = np.random.default_rng(1)
    for _ in range(50):
        packet = random_packet(rng)
        packet.detail, packet.step, packet.n_groups = detail, format_.NO_RESIDUAL, 0
        packet.pitch[:] = rng.integers(1, 8, 800) * tables.packets.usually_voiced[packet.phone]
        packet.units[: packet.n_segments - 1] += packet.units[: packet.n_segments - 1] % 2
        packet.n_units = int(packet.units.sum())
        meant = said(packet, tables)
        assert said(read(write(packet, tables), tables), tables) == meant


@pytest.mark.parametrize("price", [0.0, 3.0, 30.0])
def test_the_trellis_finds_the_cheapest_levels(tables, price):
    rng, packet = np.random.default_rng(3), Packet.allocate()
    voiced = np.flatnonzero(tables.packets.usually_voiced)
    packet.n_segments, packet.detail = 5, format_.COARSE_TIME
    packet.phone[:5], packet.units[:5] = [*voiced[:2], 0, *voiced[2:4]], rng.integers(1, 6, 5)
    true = rng.uniform(1, 7, 5)
    f0_hz = np.repeat(65 * np.exp(0.1 * 0.7 * (true - 4)), 5 * packet.units[:5]).astype(np.float32)
    choose_levels(PitchTrellis.allocate(5), tables.packets, packet, f0_hz, price)
    bits, sent = 15 - np.log2(np.diff(tables.packets.level_counts[packet.detail])), [0, 1, 3, 4]

    def cost(levels):
        return 5 * packet.units[sent] @ (levels - true[sent]) ** 2 + price * bits[[0, *levels[:-1]], levels - 1].sum()

    best = min(map(np.array, itertools.product(range(1, 8), repeat=4)), key=cost)
    assert packet.pitch[:5].tolist() == [*best[:2], 0, *best[2:]]


def test_the_checksum_is_the_standard_one_and_catches_any_flipped_bit(tables):
    packet = random_packet(np.random.default_rng(2))
    packet.has_checksum = 1
    data = write(packet, tables)
    assert data[-2:] == binascii.crc_hqx(data[:-2], 0xFFFF).to_bytes(2, "big")
    for bit in set(range(8 * len(data))) - {5}:  # bit 5 is the flag that announces it
        flipped = bytearray(data)
        flipped[bit // 8] ^= 1 << bit % 8
        assert read(bytes(flipped), tables) is None


@pytest.mark.parametrize("size", [1, 7, 8, 255])
def test_kernels_and_python_lay_a_row_out_alike(size):
    data = np.random.default_rng(size).integers(128, 256, 255).astype(np.uint8)
    row, back = np.zeros(32, np.int64), np.zeros(255, np.uint8)
    fill_row(data, size, row)
    assert row_packets(row[None]) == [data[:size].tobytes()]
    assert back[: read_row(packet_row(data[:size].tobytes()).copy(), back)].tolist() == data[:size].tolist()
