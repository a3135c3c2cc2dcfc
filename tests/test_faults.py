"""A kill, a full disk, a damaged cache, a race and a read-only home: each recovers or is named, and nothing is lost.

A limit on the size of files stands in for a full disk: it cuts a write short and fails the next in the same way.
"""

import os
import resource
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from rtspeech.audio.files import write_audio
from rtspeech.cli import main
from rtspeech.errors import RtspeechError
from rtspeech.files import atomic_write
from rtspeech.training.shards import Shard
from tests.training.test_acoustic import WORDS, speak

ROOT = Path(__file__).parents[1]
NOISE = np.random.default_rng(0).uniform(-0.1, 0.1, 32_000).astype(np.float32)
FIRST_RUN = """
import os, signal, sys
import click
from rtspeech.cli import main
from rtspeech.engine import kernel

@kernel
def twice(x: int) -> int:
    return 2 * x

{fault}
main.get_command = lambda context, name: click.Command(name, callback=lambda: print(twice(21)))
main(["anything"])
"""
KILL_IN_A_WRITE = "os.fsync = lambda descriptor: os.kill(os.getpid(), signal.SIGKILL)"
WAIT_IN_A_WRITE = "os.fsync = lambda descriptor: (print('writing', flush=True), input())"
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
KILLED_TRAINING = """
import itertools, os, signal
from rtspeech.cli import main

writes = itertools.count()
os.fsync = lambda descriptor: next(writes) == 20 and os.kill(os.getpid(), signal.SIGKILL)
main()
"""
COMPILING = "rtspeech: Compiling twice for this processor (first run only)\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def start(fault="", **environment):
    environment = os.environ | {"RTSPEECH_CACHE": "cache"} | environment
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(
        [sys.executable, "-B", "-c", FIRST_RUN.format(fault=fault)], env=environment, text=True, **pipes
    )


def first_run(fault="", **environment):
    return start(fault, **environment).communicate()


def test_a_kill_during_compilation_leaves_nothing_that_is_trusted(folder):
    with start(KILL_IN_A_WRITE) as process:
        assert process.wait() == -signal.SIGKILL
    assert not list(folder.glob("cache/*.bin"))
    assert first_run() == ("42\n", COMPILING)


def test_two_first_runs_at_once_leave_one_entry_which_is_mended_when_damaged(folder):
    both = [start(WAIT_IN_A_WRITE) for _ in range(2)]
    assert [process.stdout.readline() for process in both] == ["writing\n"] * 2
    assert [process.communicate("\n") for process in both] == [("42\n", COMPILING)] * 2
    (entry,) = folder.glob("cache/*")
    assert first_run() == ("42\n", "")
    code = entry.read_bytes()
    entry.write_bytes(code[:100] + bytes(len(code) - 100))
    assert first_run() == ("42\n", COMPILING)
    assert first_run() == ("42\n", "")


def test_a_full_cache_is_named_and_the_job_is_done(folder):
    output, errors = first_run(FULL_DISK)
    assert (output, os.listdir("cache")) == ("42\n", [])
    assert "in cache (File too large)" in errors


def test_a_read_only_home_is_named_and_the_job_is_done():
    output, errors = first_run(HOME="/proc", RTSPEECH_CACHE="", XDG_CACHE_HOME="")  # which not even root can write
    assert output == "42\n"
    assert "/proc/.cache/rtspeech" in errors
    assert "set RTSPEECH_CACHE" in errors


@contextmanager
def room_for(n_bytes):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("share", [0.5, 0.999])
@pytest.mark.parametrize(
    "command",
    [
        *(f"resynth in.wav -o out.{suffix}" for suffix in ("wav", "flac", "ogg", "opus")),
        "features in.wav -o out.npy",
        "features in.wav -o out.htk",
        "train lm in.txt -o out.arpa.gz",
        "train lm in.txt -o out.rtm",
    ],
)
def test_a_full_disk_is_named_and_keeps_the_old_output(folder, command, share):
    write_audio("in.wav", NOISE)
    (folder / "in.txt").write_text("the pump is on\nthe pump is off\n")
    arguments, output = ["-q", *command.split()], folder / command.split()[-1]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    old = output.read_bytes()
    with room_for(int(share * len(old))):
        result = CliRunner().invoke(main, arguments)
    full = tempfile.gettempdir() if command.startswith("features") and share == 0.5 else output.name  # it spools
    assert (result.exit_code, result.stderr) == (1, f"rtspeech: {full}: File too large\n")
    assert output.read_bytes() == old
    assert sorted(os.listdir()) == ["in.txt", "in.wav", output.name]


@pytest.mark.parametrize(
    ("tail", "expected"),
    [
        ("--help >/dev/full", (1, "rtspeech: standard output: No space left on device\n")),
        ("features in.wav -o - >/dev/full", (1, "rtspeech: standard output: No space left on device\n")),
        ("features in.wav -o out.npy >&-", (0, "")),
    ],
)
def test_standard_output_that_is_full_or_closed(tail, expected):
    write_audio("in.wav", NOISE[:1600])
    result = subprocess.run(f"'{sys.executable}' -m rtspeech -q {tail}", shell=True, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == expected


def test_sigterm_leaves_no_draft(folder):
    with start(WAIT_IN_A_WRITE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait() == 130
    assert os.listdir("cache") == []


def test_a_write_protected_file_is_not_replaced(folder, monkeypatch):
    (folder / "kept").write_text("old")
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root may write any file
    with pytest.raises(PermissionError, match="kept"), atomic_write("kept") as file:
        file.write(b"new")
    assert (folder / "kept").read_text() == "old"


def test_a_killed_training_keeps_the_old_model_and_goes_on_to_the_same_new_one(folder):
    rng = np.random.default_rng(0)
    for i, word in enumerate(WORDS):
        write_audio(f"{i}.wav", speak([word] * 20, rng)[0])
    (folder / "index.tsv").write_text(
        "audio\ttext\n" + "".join(f"{i}.wav\t{f'{w} ' * 20}\n" for i, w in enumerate(WORDS))
    )
    (folder / "lexicon.txt").write_text("\n".join(f"{word} {' '.join(word)}" for word in WORDS))
    arguments = ["train", "acoustic", ".", "-o", "model", "--lexicon", "lexicon.txt"]
    assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
    whole = {path: path.read_bytes() for path in folder.glob("model/*")}
    assert subprocess.run([sys.executable, "-c", KILLED_TRAINING, *arguments]).returncode == -signal.SIGKILL
    assert all(path.read_bytes() == content for path, content in whole.items())
    assert "Going on from pass" in CliRunner().invoke(main, arguments, catch_exceptions=False).stderr
    assert {path: path.read_bytes() for path in folder.glob("model/*")} == whole


def test_a_trainers_work_outlives_a_full_disk_and_is_named_when_damaged(folder):
    shard = Shard(folder / "0", [], [])
    shard.save("features", features=NOISE)
    with room_for(1000), pytest.raises(OSError, match=r"too large.*0\.features\.npz"):
        shard.save("features", features=-NOISE)
    np.testing.assert_array_equal(shard.load("features")["features"], NOISE)
    (path,) = folder.iterdir()
    path.write_bytes(path.read_bytes().replace(NOISE[:8].tobytes(), bytes(32)))
    with pytest.raises(RtspeechError, match=r"0\.features\.npz: damaged"):
        shard.load("features")
