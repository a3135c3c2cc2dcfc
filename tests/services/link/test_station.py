import os

import numpy as np
import pytest

from rtspeech.services.link.jitter_buffer import JitterBuffer
from rtspeech.services.link.keying import PushToTalk, VoiceActivation
from rtspeech.services.link.station import Station
from rtspeech.vocoder.decoder import Decoder
from tests.audio.pulse import wait_until

BLOCK = 320


class Air:
    overhead_bytes, n_damaged = 18, 0

    def __init__(self):
        self.sent, self.coming = [], []

    def send(self, packet):
        self.sent.append(packet)

    def receive(self):
        coming, self.coming = self.coming, []
        return [("N0CALL", packet) for packet in coming]


def make(encoder, keying, half_duplex):
    air = Air()
    return Station(air, encoder, JitterBuffer(Decoder(), 0.2), keying, half_duplex=half_duplex), air


def hiss(seconds):
    return np.random.default_rng(0).normal(0, 0.001, int(seconds * 16_000)).astype(np.float32)


def run(station, microphone, echo=0.0):
    played = [np.zeros(0, np.float32)]
    for start in range(0, len(microphone), BLOCK):
        block = microphone[start : start + BLOCK].copy()
        block[: len(played[-1])] += echo * played[-1][: len(block)]
        station.transmit(block)
        station.listen()
        played.append(station.play(BLOCK))
    return np.concatenate(played)


def test_a_voice_sends_one_whole_talk_and_hiss_sends_nothing(encoder, speech):
    station, air = make(encoder, VoiceActivation(), half_duplex=False)
    run(station, hiss(2))
    assert air.sent == []
    run(station, np.concatenate([speech + hiss(10)[: len(speech)], hiss(3)]))
    decoder = Decoder()
    heard = np.concatenate([*map(decoder.push, air.sent), decoder.flush()])
    assert not station.is_sending
    assert [packet[0] % 32 for packet in air.sent] == list(range(len(air.sent)))
    assert len(speech) < len(heard) < len(speech) + 32_000
    assert np.std(heard[:1600]) < 0.1 * np.std(heard)  # it begins before the first word


@pytest.mark.parametrize("half_duplex", [True, False])
def test_the_speakers_echo_keys_only_a_full_duplex_station(encoder, talk, half_duplex):
    station, air = make(encoder, VoiceActivation(), half_duplex)
    air.coming = talk[:4]
    assert np.std(run(station, hiss(6), echo=0.5)) > 0.01
    station.end_talk()
    assert bool(air.sent) != half_duplex


def test_the_key_sends_what_a_file_holds_and_half_duplex_plays_afterwards(encoder, speech, talk):
    reading, writing = os.pipe()
    key = PushToTalk(reading)
    station, air = make(encoder, key, half_duplex=True)
    run(station, speech[:16_000])
    os.write(writing, b"\r\n")
    wait_until(lambda: key.wants_to_send(None))
    air.coming = talk[:2]
    assert len(run(station, speech)) == 0
    assert station.status(0).startswith("TX RX N0CALL")
    os.close(writing)  # which lets the key go
    wait_until(lambda: not key.wants_to_send(None))
    os.close(reading)
    assert np.std(run(station, hiss(1.2))) > 0.01
    assert air.sent == talk
    net, gross = (round(8 * sum(len(packet) + added for packet in talk) * 16_000 / len(speech)) for added in (0, 18))
    assert station.summary(0)[0].endswith(f"{net} bit/s, or {gross} with the framing")
