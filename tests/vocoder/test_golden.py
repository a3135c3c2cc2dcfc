"""Stored streams of format version 1. They must decode in every later release: never make them again."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from rtspeech.errors import RtspeechError
from rtspeech.vocoder.container import read_packets
from rtspeech.vocoder.decoder import Decoder
from rtspeech.vocoder.tables import load_tables
from rtspeech.vocoder.text import read_text
from tests.vocoder.test_packet import read, said

GOLDEN = Path(__file__).parent / "golden"
NAMES = ["350", "200-checksum-text", "100", "100-short-packets", "note"]


def packets_of(name):
    with open(GOLDEN / f"{name}.rts", "rb") as file:
        return list(read_packets(file, load_tables(), name))


def symbols_of(name):
    tables = load_tables()
    return json.loads(json.dumps([read_text(each) or said(read(each, tables), tables) for each in packets_of(name)]))


def sound_of(name):
    """The level in dB of each 200 ms, in four bands."""
    decoder = Decoder()
    speech = np.concatenate([*map(decoder.push, packets_of(name)), decoder.flush()])
    blocks = speech[: len(speech) // 3200 * 3200].reshape(-1, 3200) * np.hanning(3200)
    return 10 * np.log10(np.add.reduceat(np.abs(np.fft.rfft(blocks)) ** 2, [0, 100, 300, 700], axis=1) + 1)


def stored(name):
    return json.loads((GOLDEN / f"{name}.json").read_text())


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_stream_says_and_sounds_as_it_did(name):
    assert symbols_of(name) == stored(name)["symbols"]
    np.testing.assert_allclose(sound_of(name), stored(name)["sound"], atol=1.5)


def test_the_symbols_are_the_same_without_fastmath():
    script = f"import json; from {__name__} import NAMES, symbols_of; print(json.dumps([*map(symbols_of, NAMES)]))"
    environment = os.environ | {"RTSPEECH_FASTMATH": "0"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=GOLDEN.parents[2])
    assert json.loads(output) == [stored(name)["symbols"] for name in NAMES]


@pytest.mark.parametrize("version", [0, 2])
def test_another_version_is_refused_by_name(tmp_path, version):
    (path := tmp_path / "other.rts").write_bytes(b"rt" + bytes([version]) + (GOLDEN / "350.rts").read_bytes()[3:])
    with (
        open(path, "rb") as file,
        pytest.raises(RtspeechError, match=f"version {version}; this release reads version 1"),
    ):
        read_packets(file, load_tables(), "other")
