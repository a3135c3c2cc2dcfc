"""Whole processes of the commands that take a corpus, on some sentences of CMU ARCTIC and on ten times as many."""

import lzma
from pathlib import Path

import numpy as np

from bench import sets
from bench.matrix.commands import cell
from bench.matrix.common import heading, row
from bench.startup import whole_process
from rtspeech.audio.files import read_audio, write_audio
from rtspeech.training.corpus import read_corpus

N_SENTENCES = 20  # a minute
CHARACTERS_A_SENTENCE = 10_000  # for the n-gram


def arguments(folder: Path, n: int) -> dict[str, list[str]]:
    """Write a corpus of n sentences, and the same as one recording with its text."""
    folder.mkdir()
    train = sets.data_folder().resolve() / "train"
    corpus, index, text = read_corpus(train / "slt")[:n], folder / "index.tsv", folder / "text.txt"
    index.write_text("".join(["audio\ttext\n", *(f"{each.audio}\t{each.text}\n" for each in corpus)]))
    with lzma.open(train / "text" / "books.txt.xz", "rt") as books:
        text.write_text(books.read(n * CHARACTERS_A_SENTENCE))
    write_audio(folder / "whole.wav", np.concatenate([read_audio(each.audio) for each in corpus]))
    (folder / "whole.txt").write_text(" ".join(each.text for each in corpus))
    commands = {name: ["train", name, index, "-o", folder / name] for name in ("acoustic", "voice", "units", "vocoder")}
    commands["network"] = ["train", "network", index, "--epochs", 1, "-o", folder / "network"]
    commands["lm"] = ["train", "lm", text, "-o", folder / "lm.rtm"]
    commands = {f"train {name}": words for name, words in commands.items()}
    commands["align"] = ["align", folder / "whole.wav"]
    return {name: list(map(str, words)) for name, words in commands.items()}


def measure(folder: Path) -> None:
    sizes = {"warm": N_SENTENCES, "small": N_SENTENCES, "large": 10 * N_SENTENCES}
    warm, small, large = (arguments(folder / name, n) for name, n in sizes.items())
    heading("Command", "A minute", "Ten minutes", "Times as long")
    for name in small:
        whole_process(*warm[name])
        short, long = whole_process(*small[name]), whole_process(*large[name])
        row(f"`{name}`", cell(short), cell(long), f"{long.cpu_seconds / short.cpu_seconds:.1f}")
