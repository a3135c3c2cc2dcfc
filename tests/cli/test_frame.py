"""What all commands share, through `features` and `resynth`."""

import fcntl
import io
import os
import signal
import subprocess
import sys
import termios

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from rtspeech.audio.files import AudioReader
from rtspeech.cli import main
from rtspeech.cli.live import status_line
from tests.audio.pulse import PATIENCE_SECONDS, wait_until

PROGRAM = [sys.executable, "-m", "rtspeech"]
NOISE = np.random.default_rng(0).integers(-3_000, 3_000, 48_000, dtype=np.int16)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.getcwd())
    monkeypatch.chdir(tmp_path)
    soundfile.write("good.wav", NOISE, 16_000)
    os.mkdir("out")
    return tmp_path


def run(*arguments):
    return CliRunner().invoke(main, ["-q", *arguments], catch_exceptions=False)


def test_help_imports_nothing_heavy():
    script = """
import sys, click
from rtspeech.cli import main

def show(command, context):
    assert command.help, context.command_path
    command.get_help(context)
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        child = command.get_command(context, name)
        show(child, click.Context(child, context, name))
        print(name)

show(main, click.Context(main))
assert not (heavy := {"numba", "llvmlite", "numpy", "scipy", "sounddevice", "torch"} & sys.modules.keys()), heavy
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert {"features", "devices", "train", "lm"} <= set(result.stdout.split())


def test_a_batch_names_each_bad_file_in_one_line_and_does_the_rest(folder):
    (folder / "empty.wav").touch()
    (folder / "text.wav").write_text("not audio " * 20)
    (folder / "cut.wav").write_bytes((folder / "good.wav").read_bytes()[:50_000])
    soundfile.write("nan.wav", np.append(np.zeros(20_000), np.nan), 16_000, "FLOAT")
    soundfile.write("très bien.flac", NOISE, 16_000)
    causes = {"missing": "No such file", "empty": "empty", "text": "not audio", "cut": "cut off", "nan": "NaN"}
    result = run("features", "good.wav", *(f"{name}.wav" for name in causes), "très bien.flac", "-o", "out")
    assert result.exit_code == 1
    for line, (name, cause) in zip(result.stderr.splitlines(), causes.items(), strict=True):
        assert line.startswith(f"rtspeech: {name}.wav: ")
        assert cause in line
    assert sorted(os.listdir("out")) == ["good.npy", "très bien.npy"]
    np.testing.assert_array_equal(np.load("out/très bien.npy"), np.load("out/good.npy"))


@pytest.mark.parametrize("output", ["good.wav", "out/../good.wav", "soft.wav", "hard.wav", "."])
def test_an_output_never_replaces_an_input(folder, output):
    os.symlink("good.wav", "soft.wav")
    os.link("good.wav", "hard.wav")
    before = (folder / "good.wav").read_bytes()
    result = run("resynth", "good.wav", "-o", output)
    assert result.exit_code == 1
    assert "would replace an input" in result.stderr
    assert (folder / "good.wav").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("transcribe good.wav --grammar good.txt -o .", "would replace an input"),
        ("transcribe good.wav --grammar good.txt --save-adaptation good.txt", "another kind of file"),
        ("align good.wav -o good.txt", "would replace an input"),
        ("say hello --lexicon good.txt -o good.txt", "would replace an input"),
        ("train lm . -o good.txt", "would replace an input"),
        ("train lm good.txt -o absent/lm.arpa", "existing folder"),
    ],
)
def test_a_file_that_an_option_names_is_an_input_too(folder, arguments, cause):
    (folder / "good.txt").write_text("be B IY")
    result = run(*arguments.split())
    assert (result.exit_code, (folder / "good.txt").read_text()) == (1, "be B IY")
    assert cause in result.stderr


def test_two_inputs_with_one_stem_do_not_share_an_output():
    soundfile.write("good.flac", NOISE[:16_000], 16_000)
    result = run("features", "good.wav", "good.flac", "-o", "out")
    assert result.exit_code == 1
    assert "good.flac: its output out/good.npy would replace that of good.wav" in result.stderr
    assert len(np.load("out/good.npy")) == 300


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("good.wav good.wav -o one.npy", "not an existing folder"),
        ("good.wav -o absent/", "not an existing folder"),
        ("good.wav -o absent/a.npy", "absent/a.npy: No such file"),
        ("good.wav -o /dev/full", "/dev/full: No space left"),
        ("good.wav -o a.npy --channel 2", "no channel 2"),
        ("good.wav -o a.npy --sample-rate 8000", "--raw"),
        ("good.wav -o a.npy --raw --sample-rate 0", "sample rate of 0"),
    ],
)
def test_bad_arguments_are_named_and_leave_nothing(arguments, cause):
    result = run("features", *arguments.split())
    assert result.exit_code != 0
    assert cause in result.stderr.splitlines()[-1]
    assert sorted(os.listdir()) == ["good.wav", "out"]


@pytest.mark.parametrize("raw", [False, True])
def test_a_pipe_gives_what_the_file_gives(folder, raw):
    run("resynth", "good.wav", "-o", "out")
    content = NOISE.tobytes() if raw else (folder / "good.wav").read_bytes()
    command = [*PROGRAM, "resynth", "-", "-o", "-", *["--raw"] * raw]
    piped = subprocess.run(command, input=content, capture_output=True, check=True).stdout
    np.testing.assert_array_equal(soundfile.read(io.BytesIO(piped))[0], soundfile.read("out/good.wav")[0])


def test_a_closed_output_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*PROGRAM, "-q", "resynth", "good.wav", "-o", "-"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_stopping_a_live_pipe_drains_it_and_keeps_the_output(stop):
    run("features", "good.wav", "-o", "out")
    command = [*PROGRAM, "-q", "features", "-", "--raw", "-o", "live.npy"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        # Half a sample more is taken only once the rest has been passed on.
        process.stdin.write(NOISE.tobytes() + b"\0")
        process.stdin.flush()
        wait_until(lambda: not any(fcntl.ioctl(process.stdin, termios.FIONREAD, bytes(4))), process)
        process.send_signal(stop)
        assert process.wait(PATIENCE_SECONDS) == 130
        assert process.stderr.read() == b""
    live = np.load("live.npy")
    assert len(live) >= 298  # an unfinished block of 20 ms may be lost
    np.testing.assert_array_equal(live[:296], np.load("out/good.npy")[:296])


def test_ctrl_c_in_a_file_leaves_no_partial_output_and_ends_the_batch(monkeypatch):
    def interrupted(reader, blocks=AudioReader.__iter__):
        for block in blocks(reader):
            signal.raise_signal(signal.SIGINT)
            yield block

    monkeypatch.setattr(AudioReader, "__iter__", interrupted)
    result = run("features", "good.wav", "missing.wav", "-o", "out")
    assert (result.exit_code, result.stderr, os.listdir("out")) == (130, "", [])


def test_the_status_line_shows_level_overruns_and_the_newest_words():
    assert status_line(1.0, 0, "hello", 80) == f"[{'#' * 20}]   0 dB hello"
    assert status_line(10**-1.5, 0, "", 80).count("#") == 10
    assert "#" not in status_line(0.0, 0, "", 80)
    line = status_line(0.1, 1.5, "old " * 40 + "newest", 80)
    assert len(line) == 79
    assert "1.5 s lost" in line
    assert line.endswith("newest")
    assert len(status_line(0.1, 0, "words", 10)) == 9
