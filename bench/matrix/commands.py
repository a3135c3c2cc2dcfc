"""Whole processes of the command line on a second, a long file, and a tenth of that."""

from pathlib import Path

from bench.matrix.common import KEYWORDS, coffee_grammar, heading, minute, row, sentences
from bench.startup import Cost, whole_process
from rtspeech.audio import SAMPLE_RATE
from rtspeech.audio.files import audio_writer, write_audio


def arguments(stem: Path) -> dict[str, list[str]]:
    read, orders, out = f"{stem}-read.wav", f"{stem}-commands.wav", f"{stem}-out"
    return {
        "transcribe": ["transcribe", read],
        "transcribe --grammar": ["transcribe", orders, "--grammar", coffee_grammar()],
        "transcribe --keywords": ["transcribe", orders, "--keywords", KEYWORDS],
        "encode": ["encode", read, "-o", f"{out}.rts"],
        "decode": ["decode", f"{out}.rts", "-o", f"{out}.wav"],
        "enhance": ["enhance", read, "-o", f"{out}.wav"],
        "resynth": ["resynth", read, "-o", f"{out}.wav"],
        "features": ["features", read, "-o", f"{out}.npy"],
        "say": ["say", Path(f"{stem}.txt").read_text(), "-o", f"{out}.wav"],
    }


def write_inputs(stem: Path, n_minutes: int) -> None:
    """Clean minutes and minutes in babble, in turn; with none, one second."""
    Path(f"{stem}.txt").write_text("".join(f"{text}. " for text in sentences()) * n_minutes or "Good morning.")
    for name in ("read", "commands"):
        if not n_minutes:
            write_audio(f"{stem}-{name}.wav", minute(name)[SAMPLE_RATE : 2 * SAMPLE_RATE])
            continue
        with audio_writer(f"{stem}-{name}.wav") as write:
            for n in range(n_minutes):
                write(minute(name, n % 2 == 1))


def cell(cost: Cost) -> str:
    return f"{cost.cpu_seconds:.2f} s, {cost.megabytes:.0f} MB"


def measure(folder: Path, n_minutes: int) -> None:
    lengths = (0, max(n_minutes // 10, 1), n_minutes)
    for length in lengths:
        write_inputs(folder / str(length), length)
    heading("Command", "1 s", f"{lengths[1]} minutes", f"{n_minutes} minutes", "Times as long", "Start aside")
    for name in arguments(folder / "0"):
        second, tenth, whole = (arguments(folder / str(length))[name] for length in lengths)
        start = min((whole_process(*second) for _ in range(3)), key=lambda cost: cost.cpu_seconds)
        short, long = whole_process(*tenth), whole_process(*whole)
        ratios = [(long.cpu_seconds - less) / (short.cpu_seconds - less) for less in (0, start.cpu_seconds)]
        row(f"`{name}`", *map(cell, (start, short, long)), *(f"{ratio:.1f}" for ratio in ratios))
