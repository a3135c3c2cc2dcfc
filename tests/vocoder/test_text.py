import hashlib
import io
import random
import re

import pytest
from click.testing import CliRunner

from rtspeech.audio.files import read_audio, write_audio
from rtspeech.cli import main
from rtspeech.vocoder.airtime import LoRa
from rtspeech.vocoder.container import pack, read_packets
from rtspeech.vocoder.text import MAX_WORD_BYTES, MAX_WORDS, WORD_LIST, is_text, read_text, write_text
from tests.vocoder.conftest import TEXT


def run(*arguments, **options):
    result = CliRunner().invoke(main, list(map(str, arguments)), **options)
    assert result.exit_code == 0, result.output
    return result


def test_stored_text_stays_readable():
    stored = bytes.fromhex("c4a311872f550202605a8f7539315bf42439914143d133d4")
    assert read_text(stored) == "the road to zürich is flooded near km 42"
    assert (
        hashlib.sha256(" ".join(["", *WORD_LIST.read_text().split()]).encode()).hexdigest()[:16] == "72f445ecc7670cf3"
    )


@pytest.mark.parametrize("max_bytes", [30, 255])
def test_any_words_come_back_from_packets_that_fit(max_bytes):
    listed = WORD_LIST.read_text().split()
    words = [listed[0], listed[-1], "Ünïcode", "水", *random.Random(0).choices(listed, k=150), *["the"] * 300]
    packets = write_text(" ".join(words), max_bytes)
    assert " ".join(map(read_text, packets)).split() == words
    assert max(map(len, packets)) <= max_bytes
    assert write_text(" \n") == []


def test_a_checksum_catches_any_flipped_bit_of_text():
    (packet,) = write_text("go north", checksum=True)
    assert read_text(packet) == "go north"
    for bit in set(range(8 * len(packet))) - {5}:  # bit 5 is the flag that announces it
        assert read_text((int.from_bytes(packet, "little") ^ 1 << bit).to_bytes(len(packet), "little")) is None


def test_plain_english_takes_under_a_third_of_its_letters():
    text = " ".join(re.findall("[a-z]+", TEXT.lower()))
    assert len(write_text(text)[0]) < len(text) / 3


def test_no_bytes_give_control_characters_or_endless_text(talk):
    rng = random.Random(0)
    noise = [bytes([rng.randrange(0xC0, 0xE0)]) + rng.randbytes(rng.choice([0, 3, 20, 254])) for _ in range(120)]
    texts = list(filter(None, map(read_text, [*noise, b"", b"\xdf" + b"\xff" * 254, b"\xc0" * 999])))
    assert len(texts) > 10
    assert all(text.isprintable() and len(text.encode()) <= MAX_WORDS * (MAX_WORD_BYTES + 1) for text in texts)
    assert not any(map(is_text, talk))


def test_a_note_holds_speech_and_text_within_its_bytes(tmp_path, speech):
    write_audio(tmp_path / "in.wav", speech)
    options = ["-o", "-", "--no-words", "--text", "--lora", "11,250", "--max-bytes"]
    note = run("encode", tmp_path / "in.wav", *options, 228)
    size = len(note.stdout_bytes)
    assert 190 < size <= 228
    assert f"{size} bytes, {size - 5 - note.stdout_bytes[4]} of them text" in note.stderr
    assert f"{LoRa(11, 250).airtime(size):.2f} s on the air as one" in note.stderr
    printed = run("decode", "-", "-o", tmp_path / "out.wav", input=note.stdout_bytes)
    assert len(set(printed.stdout.split()) & set(TEXT.split())) >= 6
    assert printed.stderr == ""
    assert 0 <= len(read_audio(tmp_path / "out.wav")) - len(speech) < 400
    assert "split into 2" in run("encode", tmp_path / "in.wav", *options, 105).stderr


def test_text_leaves_the_speech_alone_and_stays_out_of_piped_audio(tmp_path, speech, tables):
    write_audio(tmp_path / "in.wav", speech)
    captioned = run("encode", tmp_path / "in.wav", "-o", "-", "--no-words", "--text").stdout_bytes
    plain = run("encode", tmp_path / "in.wav", "-o", "-", "--no-words").stdout_bytes
    packets = list(read_packets(io.BytesIO(captioned), tables, "note"))
    assert pack([packet for packet in packets if not is_text(packet)], tables) == plain != captioned
    with_text, without = (run("decode", "-", "-o", "-", "--raw", input=file) for file in (captioned, plain))
    assert with_text.stdout_bytes == without.stdout_bytes
    assert with_text.stderr.splitlines() == list(filter(None, map(read_text, packets)))
