import os
import subprocess
import sys

import numpy as np
import pytest

from rtspeech.errors import RtspeechError
from rtspeech.vocoder.decoder import Decoder
from rtspeech.vocoder.text import write_text

PACKET_SAMPLES = 8000


def decode(packets, decoder=None):
    decoder = decoder or Decoder()
    return np.concatenate([*map(decoder.push, packets), decoder.flush()])


def rms(x, block=PACKET_SAMPLES):
    return np.sqrt(np.mean(x[: len(x) // block * block].reshape(-1, block) ** 2, axis=1))


def test_each_packet_decodes_alone(talk):
    whole, decoder = decode(talk), Decoder()
    alone = [decode([packet], decoder) for packet in talk[:-1]]
    assert {len(speech) for speech in alone} == {PACKET_SAMPLES}
    # Timbre takes three packets to arrive, so a packet alone has the same syllables but not quite the same level.
    contours = [
        np.log(rms(x[: len(alone) * PACKET_SAMPLES], 400)).reshape(-1, 20) for x in (np.concatenate(alone), whole)
    ]
    assert np.corrcoef([(x - x.mean(axis=1, keepdims=True)).ravel() for x in contours])[0, 1] > 0.95


def test_a_lost_packet_becomes_a_pause_of_its_length(talk):
    decoder, whole = Decoder(), decode(talk)
    gapped = decode(talk[:2] + talk[4:-2] + talk[-1:], decoder)
    assert (len(gapped), decoder.n_lost) == (len(whole), 3)
    assert rms(gapped)[2:4].max() < 0.2 * rms(whole)[2:4].min()
    np.testing.assert_allclose(rms(gapped)[5:9], rms(whole)[5:9], rtol=0.4, atol=0.002)


@pytest.mark.parametrize(
    "start", [[0, 0, 1, 1, 0, 2, 3, 4, 2], [1, 0, 2, 4, 3], [2, 1, 0, 3, 4], [0, 2, 3, 1, 4, 1]], ids=str
)
def test_duplicates_and_reordering_do_not_show(talk, start):
    np.testing.assert_array_equal(decode([talk[i] for i in start] + talk[5:]), decode(talk))


def renumbered(packets):
    return [bytes([64 + (0 if i == 0 else 1 + (i - 1) % 31)]) + packet[1:] for i, packet in enumerate(packets)]


def test_sequence_numbers_wrap_and_a_listener_joins_anywhere(talk):
    long = renumbered([talk[1]] * 70)
    assert len(decode(long[:30] + long[34:])) == 70 * PACKET_SAMPLES
    for first in 1, 8, 9, 25, 30, 31, 32:
        assert len(decode(long[first : first + 6])) == 6 * PACKET_SAMPLES


@pytest.mark.parametrize("n_first", [1, 3, 20])
def test_a_new_talk_follows_at_once(talk, n_first):
    first, second = renumbered([talk[1]] * n_first), renumbered([talk[2]] * 4)
    assert len(decode(first + second)) == (n_first + 4) * PACKET_SAMPLES


@pytest.mark.parametrize("n_first", [2, 3, 8, 12, 20, 31, 33])
@pytest.mark.parametrize("n_lost", [1, 2])
def test_a_new_talk_is_heard_whole_though_its_start_is_lost(talk, n_first, n_lost):
    first, second = renumbered([talk[1]] * (n_first - 1) + [talk[-1]]), renumbered([talk[2]] * 12)[n_lost:]
    assert len(decode(first + second)) == len(decode(first)) + len(second) * PACKET_SAMPLES


def test_a_new_talk_is_not_taken_for_copies_of_one_whose_end_was_lost_too(talk):
    assert len(decode(talk[:6] + renumbered([talk[7]] * 5)[1:])) == 10 * PACKET_SAMPLES


def test_copies_that_come_after_the_talk_and_text_between_packets_do_not_show(talk, caplog):
    decoder = Decoder()
    heard = decode(talk[:3] + write_text("north road") + talk[3:] + talk[-3:], decoder)
    np.testing.assert_array_equal(heard, decode(talk))
    assert (decoder.n_damaged, "version" in caplog.text) == (0, False)


def test_pull_gives_what_push_does(talk):
    decoder, whole = Decoder(), decode(talk)
    for packet in talk:
        decoder.receive(packet)
    pulled = np.concatenate([decoder.pull(333) for _ in range(len(whole) // 333 + 30)])
    np.testing.assert_array_equal(pulled[: len(whole) - 2000], whole[:-2000])
    assert np.abs(pulled[-4000:]).max() < 0.02


def test_live_playback_keeps_its_timing_through_a_loss(talk):
    def play(lost):
        decoder, blocks = Decoder(), []
        for index, packet in enumerate(talk[:-1]):
            if index not in lost:
                decoder.receive(packet)
            blocks += [decoder.pull(320) for _ in range(PACKET_SAMPLES // 320)]
        return rms(np.concatenate(blocks), 400)

    whole, gapped = play(()), play((3, 4))
    assert gapped[68:98].max() < 0.1 * whole.max()
    assert np.corrcoef(whole[110:], gapped[110:])[0, 1] > 0.95


def test_an_unknown_version_is_named_and_other_types_are_refused(talk, caplog):
    decoder = Decoder()
    assert len(decode([bytes([0x80]) + talk[0][1:]] * 2 + [b"", bytes(256)], decoder)) == 0
    assert decoder.n_damaged == 4
    assert caplog.text.count("format version 2") == 1
    with pytest.raises(RtspeechError, match="bytes, not str"):
        decoder.push("text")


FUZZ = """
import sys
import numpy as np
from rtspeech.vocoder.decoder import Decoder
rng, decoder, n_samples = np.random.default_rng(0), Decoder(), 0
real = [bytes.fromhex(line) for line in sys.stdin]
for trial in range(400):
    packet = bytearray(real[trial % len(real)] if trial % 2 else rng.bytes(rng.choice([1, 2, 5, 20, 40, 255])))
    packet[rng.integers(len(packet))] ^= 1 << rng.integers(8)
    packet[0] = rng.integers(256) if trial % 40 == 0 else 65 + trial % 31
    if trial % 50 == 0:
        packet[1:] = bytes([rng.choice([0, 255])]) * (len(packet) - 1)
    speech = decoder.push(bytes(packet)) if trial % 3 else np.append(decoder.push(bytes(packet)), decoder.flush())
    blocks = speech[: len(speech) // 800 * 800].reshape(-1, 800)
    assert np.isfinite(speech).all() and np.abs(speech).max(initial=0) <= 1
    assert np.sqrt((blocks**2).mean(axis=1)).max(initial=0) < 0.3
    n_samples += len(speech)
assert n_samples > 100 * 16_000
"""


def test_no_bytes_crash_it_or_make_a_blast_with_bounds_checks_on(talk):
    packets = "\n".join(packet.hex() for packet in talk)
    environment = os.environ | {"RTSPEECH_BOUNDSCHECK": "1"}
    subprocess.run([sys.executable, "-c", FUZZ], input=packets, text=True, env=environment, check=True, timeout=600)
