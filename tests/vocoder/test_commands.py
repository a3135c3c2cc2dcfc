import numpy as np
import pytest
from click.testing import CliRunner

from rtspeech.audio.files import read_audio, write_audio
from rtspeech.cli import main
from rtspeech.vocoder.container import pack


def run(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), **options)


def test_a_file_holds_the_packets_of_a_live_link(tmp_path, speech, talk, tables):
    import soundfile

    soundfile.write(tmp_path / "in.wav", speech, 16_000, "FLOAT")
    assert run("encode", tmp_path / "in.wav", "-o", tmp_path, "--packet-seconds", 0.5, "--no-words").exit_code == 0
    assert (tmp_path / "in.rts").read_bytes() == pack(talk, tables)
    assert run("decode", "-", "-o", tmp_path / "out.wav", input=pack(talk, tables)).exit_code == 0
    assert 0 <= len(read_audio(tmp_path / "out.wav")) - len(speech) < 400


def test_a_note_fits_its_bytes_or_says_that_it_was_split(tmp_path, speech):
    write_audio(tmp_path / "in.wav", speech)
    whole = run("encode", tmp_path / "in.wav", "-o", "-", "--max-bytes", 228, "--no-words")
    assert 190 < len(whole.stdout_bytes) == 5 + whole.stdout_bytes[4] <= 228
    assert whole.stderr == ""
    assert "split into 2" in run("encode", tmp_path / "in.wav", "-o", "-", "--max-bytes", 70, "--no-words").stderr


def test_a_cut_off_file_gives_the_speech_up_to_the_cut(tmp_path, talk, tables):
    result = run("decode", "-", "-o", tmp_path / "out.wav", input=pack(talk[:5], tables)[:-3])
    assert (result.exit_code, "cut off" in result.stderr) == (0, True)
    assert len(read_audio(tmp_path / "out.wav")) == 4 * 8000


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"RIFF....", "not an .rts"),
        (b"rt\x07\x00", "version 7"),
        (None, "made with the vocoder tables"),
    ],
)
def test_a_bad_file_gets_one_line_and_the_rest_are_done(tmp_path, talk, tables, content, cause):
    (tmp_path / "bad.rts").write_bytes(b"rt\1" + bytes([tables.fingerprint ^ 1]) if content is None else content)
    (tmp_path / "good.rts").write_bytes(pack(talk, tables))
    result = run("decode", tmp_path / "bad.rts", tmp_path / "good.rts", "-o", tmp_path)
    assert (result.exit_code, result.stderr.count("\n"), cause in result.stderr) == (1, 1, True)
    assert not (tmp_path / "bad.wav").exists()
    assert np.std(read_audio(tmp_path / "good.wav")) > 0.01
