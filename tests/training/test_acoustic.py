"""Training from nothing, on a made-up language whose phones are chords, so that the true alignment is known."""

import contextlib
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from rtspeech.cli import main
from rtspeech.engine import Pipeline
from rtspeech.errors import RtspeechError
from rtspeech.hmm.acoustic import load_acoustic_model
from rtspeech.training import shards
from rtspeech.training.acoustic import train_acoustic
from rtspeech.training.alignment import Aligner
from rtspeech.training.corpus import read_corpus
from rtspeech.training.workers import cluster_workers

CHORDS = {"a": (700, 1200), "i": (300, 2500), "u": (320, 800), "s": (4500, 6000), "k": (1800, 3300)}
PHONES = ("SIL", *sorted(CHORDS))
WORDS = ("sak", "kiu", "usi", "aku", "isa", "kasu")


def speak(words, rng):
    """Samples, and each tick's phone."""
    phones = ["SIL", *(phone for word in words for phone in [*word, "SIL"])]
    ticks = np.repeat(phones, rng.integers(16, 36, len(phones)))
    time = np.arange(80 * len(ticks)) / 16_000
    samples = 0.003 * rng.standard_normal(len(time))
    for phone, chord in CHORDS.items():
        samples += np.repeat(ticks == phone, 80) * sum(0.1 * np.sin(2 * np.pi * hz * time) for hz in chord)
    return samples.astype(np.float32), ticks


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder, rng, lines = tmp_path_factory.mktemp("corpus"), np.random.default_rng(0), ["audio\ttext"]
    for i in range(40):
        words = rng.choice(WORDS, rng.integers(1, 5))
        soundfile.write(folder / f"{i}.wav", speak(words, rng)[0], 16_000)
        lines.append(f"{i}.wav\t{' '.join(words)}")
    (folder / "index.tsv").write_text("\n".join([*lines, "missing.wav\tsak", "0.wav\tunknown"]))
    (folder / "lexicon.txt").write_text("\n".join(f"{word} {' '.join(word)}" for word in WORDS))
    return folder


@pytest.fixture(scope="module", autouse=True)
def small_shards():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shards, "SHARD_UTTERANCES", 12)
        yield


@pytest.fixture(scope="module")
def trained(corpus):
    arguments = ["train", "acoustic", corpus, "-o", corpus / "model", "--lexicon", corpus / "lexicon.txt", "--jobs", 2]
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    assert "missing.wav" in result.stderr
    assert "'unknown' is not in the lexicon" in result.stderr
    return corpus / "model"


def train(corpus, folder, mapper):
    train_acoustic(read_corpus(corpus), folder, lexicon=corpus / "lexicon.txt", mapper=mapper)
    return (folder / "gmm.rtm").read_bytes()


def test_a_flat_start_finds_the_phones(trained):
    model = load_acoustic_model(trained)
    assert model.phones == PHONES
    samples, truth = speak(WORDS, np.random.default_rng(1))
    aligner = Aligner(model)
    found = aligner.align(aligner.features(samples), [[tuple(map(PHONES.index, word))] for word in WORDS])
    assert [PHONES[phone] for phone in found.phone] == [p for word in WORDS for p in ["SIL", *word]] + ["SIL"]
    middles = (found.start + found.end) // 2
    assert np.mean(truth[np.minimum(middles, len(truth) - 1)] == np.array(PHONES)[found.phone]) > 0.9


def test_a_stopped_training_goes_on_to_the_same_model(corpus, trained, tmp_path):
    n_calls = []

    def stopping(task, items):
        n_calls.append(1)
        if len(n_calls) == 35:
            raise KeyboardInterrupt
        return map(task, items)

    with pytest.raises(KeyboardInterrupt):
        train(corpus, tmp_path, stopping)
    assert train(corpus, tmp_path, stopping) == (trained / "gmm.rtm").read_bytes()
    assert len(n_calls) < 35 + 30  # a fresh start takes over 50
    assert not (tmp_path / shards.WORK_FOLDER).exists()


def test_the_network_learns_the_phones(corpus, trained, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    settings = {"neural.SHAPE": (32, 64, 3), "neural.BATCH_SECONDS": 9, "neural_trainer.WARM_UP_BATCHES": 5}
    for name, value in settings.items():
        monkeypatch.setattr(f"rtspeech.training.{name}", value)
    arguments = ["train", "network", corpus, "-o", tmp_path, "--aligner", trained, "--lexicon", corpus / "lexicon.txt"]
    assert CliRunner().invoke(main, [*map(str, arguments), "--epochs", "25"], catch_exceptions=False).exit_code == 0
    model = load_acoustic_model(tmp_path)
    samples, truth = speak(WORDS, np.random.default_rng(1))
    best = Pipeline(model.processors()).process(samples)["scores"].argmax(axis=1)
    phone_of = {column: phone for i, phone in enumerate(PHONES) for column in model.topology.tied[:, i].ravel()}
    assert np.mean([phone_of[column] == phone for column, phone in zip(best, truth[3::6], strict=False)]) > 0.75


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler on loopback, and a function that kills the first of its two worker processes."""
    from distributed import LocalCluster

    with contextlib.ExitStack() as stack:
        scheduler = LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0")
        address = stack.enter_context(scheduler).scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1"]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        workers = [subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) for _ in range(2)]
        for worker in workers:
            stack.callback(worker.wait)
            stack.callback(worker.kill)
        scheduler.wait_for_workers(2, timeout=120)
        yield address, workers[0].kill


def test_a_cluster_gives_the_local_results_though_a_worker_is_killed(corpus, trained, cluster, data, tmp_path):
    address, kill_worker = cluster
    files = [*map(str, sorted((data / "read").glob("*.flac"))[:3]), str(tmp_path / "missing.wav")]
    local, threads, remote = (
        CliRunner().invoke(main, ["transcribe", "--json", *files, *how])
        for how in ([], ["--jobs", "2"], ["--cluster", address])
    )
    assert local.stdout.count("\n") == 3
    assert local.stdout == threads.stdout == remote.stdout
    assert local.exit_code == threads.exit_code == remote.exit_code == 1
    assert "missing.wav" in remote.stderr

    (tmp_path / "slt.tsv").write_text(
        "audio\ttext\n" + "".join(f"{each.audio}\t{each.text}\n" for each in read_corpus(data / "train" / "slt")[:30])
    )
    for name, how in {"here": [], "there": ["--cluster", address]}.items():
        arguments = ["train", "voice", str(tmp_path / "slt.tsv"), "-o", str(tmp_path / name), *how]
        assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
    assert [f.read_bytes() for f in (tmp_path / "here").iterdir()] == [
        f.read_bytes() for f in (tmp_path / "there").iterdir()
    ]

    n_results = []
    with cluster_workers(address) as mapper:

        def with_a_kill(task, items):
            for result in mapper(task, items):
                n_results.append(1)
                if len(n_results) == 21:  # the first of a pass's four, with the others under way
                    kill_worker()
                yield result

        assert train(corpus, tmp_path / "model", with_a_kill) == (trained / "gmm.rtm").read_bytes()
    assert len(n_results) > 21


def test_a_folder_that_holds_a_network_is_refused(corpus, tmp_path):
    (tmp_path / "neural.rtm").touch()
    with pytest.raises(RtspeechError, match="holds a network"):
        train(corpus, tmp_path, map)
