"""The compensation schemes side by side, streaming, each file from a cold start.

read    `tiny`'s word errors on the read set, at 10 dB and clean
mllr    the same after a profile made from 3 s or 30 s of each speaker; no clip is both adapted on and scored
cost    each scheme's CPU, latency and worst tick, without the search
table   every scheme and training mode × noise × SNR on a small task, and its plot
"""

import argparse
import itertools
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import signal

from bench import sets
from bench.recognition import heard, text_of, transcribe
from rtspeech.audio import SAMPLE_RATE
from rtspeech.engine import TICK_SECONDS, Pipeline, store
from rtspeech.hmm.acoustic import load_acoustic_model
from rtspeech.hmm.adaptation import interpolation
from rtspeech.hmm.adaptation.schemes import usable_schemes
from rtspeech.recognition.recognizer import Recognizer
from rtspeech.training.acoustic import train_acoustic
from rtspeech.training.adaptation import adapt
from rtspeech.training.adaptation_noise import NoiseTraining
from rtspeech.training.corpus import Utterance, read_corpus

NOISES = ("white", "music", "vehicle", "babble")
SNRS_DB = (-5, 0, 5, 10, 20, 30)
SMALL_STATES = 300
PLOT = Path(__file__).parents[1] / "docs" / "compensation.png"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: object) -> None:
    row(*cells)
    print("|" + "---|" * len(cells))


def tiny_schemes(options: argparse.Namespace) -> list[str]:
    return options.schemes or [*usable_schemes(load_acoustic_model("tiny").folder), "mllr", "model-vts+mllr"]


def hear(clips: Sequence[sets.Clip], scheme: str, passes: int = 1) -> list[str]:
    recognizer, texts = Recognizer(model="tiny", compensate=scheme, threshold=0), []
    for clip in clips:
        recognizer.reset()
        for _ in range(passes - 1):
            heard(recognizer, clip.audio)
            recognizer.rewind()
        texts.append(text_of(heard(recognizer, clip.audio)))
    return texts


def read(options: argparse.Namespace) -> None:
    for name in options.conditions:
        clips, errors = sets.load("read", None if name == "clean" else float(name), limit=options.limit), {}
        header("scheme", f"word errors, {name}" + " dB" * (name != "clean"), "removed")
        for scheme in tiny_schemes(options):
            texts = hear(clips, scheme, options.passes)
            errors[scheme] = sets.word_error_rate([clip.text for clip in clips], texts)
            removed = f"{100 * (1 - errors[scheme] / errors['none']):.0f} %" if "none" in errors else ""
            row(scheme, f"{errors[scheme]:.1f} %", removed)


def mllr(options: argparse.Namespace) -> None:
    """Leaves one clip out at a time, so "30 s" is the speaker's four other clips: about 26 s."""
    clips, tiny = sets.load("read", limit=options.limit), load_acoustic_model("tiny")
    header("adapted on", "seconds", "word errors")
    with tempfile.TemporaryDirectory() as folder:
        profile = Path(folder) / "profile.rtm"
        for label in "the shortest other clip", "all other clips":
            texts, seconds = [], []
            for clip in clips:
                others = [each for each in clips if each.speaker == clip.speaker and each is not clip]
                others = sorted(others, key=lambda each: len(each.audio))[: 1 if "shortest" in label else None]
                paths = [sets.data_folder() / "read" / f"{each.name}.flac" for each in others]
                corpus = [Utterance(path, each.speaker, each.text) for path, each in zip(paths, others, strict=True)]
                seconds.append(adapt(corpus, tiny, profile))
                texts += hear([clip], f"mllr={profile}")
            row(label, f"{np.mean(seconds):.1f}", f"{sets.word_error_rate([clip.text for clip in clips], texts):.1f} %")


def tiny_with_conditions(folder: Path) -> Path:
    """A copy of `tiny` whose three conditions are its own Gaussians. Mixing them takes as long as real ones."""
    tiny = load_acoustic_model("tiny")
    shutil.copytree(tiny.folder, folder, dirs_exist_ok=True)
    noisy = tuple(interpolation.Condition(snr, tiny.scorer.means, tiny.scorer.variances) for snr in (6.0, 4.0, 2.0))
    store.save(folder / interpolation.FILE_NAME, interpolation.Conditions(8.0, noisy))
    return folder


def cost(options: argparse.Namespace) -> None:
    """Each tick's least time in three runs. The search is timed too, since its path feeds back, but not counted."""
    audio = sets.conversation("read", 10, options.limit or 10)
    n_ticks = round(len(audio) / SAMPLE_RATE / TICK_SECONDS)
    header("scheme", "front end, cores", "scorer, cores", "worst tick of both, ms", "latency, ms")
    with tempfile.TemporaryDirectory() as folder:
        model, schemes = tiny_with_conditions(Path(folder)), options.schemes or [*tiny_schemes(options), "interpolate"]
        systems = [(Recognizer(model=model, compensate=scheme, gate=False), scheme) for scheme in schemes]
        systems = [(recognizer, scheme, recognizer.model.processors(scheme)) for recognizer, scheme in systems]
    for recognizer, scheme, stages in systems:
        pipeline, traces = recognizer.pipeline, []
        for _ in range(3):
            recognizer.reset()
            pipeline.start_trace(n_ticks)
            recognizer.push(audio)
            traces.append(pipeline.timing.trace_ns / 1e9)
        least, names = np.min(traces, axis=0), np.array([stage.name for stage in pipeline.processors])
        own, scorer = np.isin(names, [stage.name for stage in stages]), names == stages[-1].name
        cores = (f"{least[:, chosen].sum(axis=1).mean() / TICK_SECONDS:.4f}" for chosen in (own & ~scorer, scorer))
        row(scheme, *cores, f"{1000 * least[:, own].sum(axis=1).max():.2f}", f"{1000 * Pipeline(stages).latency:.0f}")


def small_models(folder: Path, n_utterances: int) -> None:
    """Train those that `folder` lacks."""
    train = sets.data_folder() / "train"
    corpus = read_corpus(train / "mini-librispeech")
    styles = {
        "clean": NoiseTraining(conditions=True, noises=train / "noise"),
        "multi-style": NoiseTraining(True, False, False, train / "noise", train / "rooms"),
        "noise-adaptive": NoiseTraining(True, True, False, train / "noise", train / "rooms"),
    }
    for name, style in styles.items():
        if not (folder / name / "gmm.rtm").exists():
            train_acoustic(corpus[:: len(corpus) // n_utterances], folder / name, max_columns=SMALL_STATES, noise=style)


def telephone(audio: np.ndarray) -> np.ndarray:
    return signal.sosfilt(signal.butter(6, [300, 3400], "bandpass", fs=SAMPLE_RATE, output="sos"), audio)


def slot_errors(recognizer: Recognizer, clips: Sequence[sets.Clip], audios: Sequence[np.ndarray]) -> float:
    found = map(sets.order_slots, transcribe(recognizer, audios)[0])
    wrong = sum(len(clip.slots.items() - slots.items()) for clip, slots in zip(clips, found, strict=True))
    return 100 * wrong / sum(len(clip.slots) for clip in clips)


def table(options: argparse.Namespace) -> None:
    """The task is the coffee grammar, with small models and no rejection; the score is the share of slots missed."""
    small_models(options.models, options.utterances)
    clips, cells = sets.load("commands", limit=options.limit or 50), list(itertools.product(NOISES, SNRS_DB))
    sounds = [[clip.audio for clip in sets.load("commands", snr, limit=len(clips), kind=kind)] for kind, snr in cells]
    sounds += [[clip.audio for clip in clips], [telephone(clip.audio) for clip in clips]]
    schemes = options.schemes or [*usable_schemes(options.models / "clean"), "mllr"]
    systems = {scheme: ("clean", scheme) for scheme in schemes}
    systems |= {f"--{name}": (name, None) for name in ("multi-style", "noise-adaptive")}
    grammar, errors = sets.data_folder() / "commands" / "coffee.gram", {}
    header("scheme", *(f"{kind}: {' '.join(map(str, SNRS_DB))} dB" for kind in NOISES), "mean", "clean", "telephone")
    for name, (model, scheme) in systems.items():
        recognizer = Recognizer(
            grammar=grammar, model=options.models / model, compensate=scheme, threshold=0, gate=False
        )
        *noisy, clean, narrow = (slot_errors(recognizer, clips, audios) for audios in sounds)
        errors[name] = np.reshape(noisy, (len(NOISES), len(SNRS_DB)))
        curves = (" ".join(f"{value:.0f}" for value in curve) for curve in errors[name])
        row(f"`{name}`", *curves, f"{np.mean(noisy):.1f}", f"{clean:.0f}", f"{narrow:.0f}")
    plot(errors, options.plot)


def plot(errors: dict[str, np.ndarray], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((13, 3.8), layout="constrained")
    for index, axes in enumerate(figure.subplots(1, len(NOISES), sharey=True)):
        for name, curves in errors.items():
            style = {"color": "black", "linewidth": 2.5} if name == "none" else {}
            axes.plot(SNRS_DB, curves[index], "--" if name.startswith("--") else "-", label=name, **style)
        axes.set(title=NOISES[index], xlabel="SNR, dB", ylabel="slots missed, %" * (index == 0), xticks=SNRS_DB)
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path, dpi=80)


def main() -> None:
    parts = {part.__name__: part for part in (read, mllr, cost, table)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--schemes", nargs="+", metavar="SCHEME")
    parser.add_argument("--limit", type=int, help="clips")
    parser.add_argument("--conditions", nargs="+", default=["10", "clean"], help="for read: SNRs in dB, or clean")
    parser.add_argument("--passes", type=int, default=1, help="for read: how often each file is heard")
    parser.add_argument("--models", type=Path, default=Path("build/small-models"), help="for table: kept for next time")
    parser.add_argument("--utterances", type=int, default=200, help="for table: how many to train on")
    parser.add_argument("--plot", type=Path, default=PLOT)
    options = parser.parse_args()
    parts[options.part](options)


if __name__ == "__main__":
    main()
