"""Four ways to code F0, by error and rate: `python -m bench.f0_coding TRAIN_CORPUS TEST_CORPUS [--plot FILE]`.

Every method is given the phones, their durations and the sentence's mean and spread of ln F0, and codes
z = (ln F0 − mean) / spread and the voicing of the ticks outside pauses. It returns a contour for every tick, so all are
scored on the same ticks: those voiced in the original. Its symbols cost their cross-entropy under the training counts.
"""

import argparse
from typing import NamedTuple

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import gaussian_filter1d
from scipy.special import xlogy

from rtspeech.audio.files import read_audio
from rtspeech.dsp.pitch import PitchTracker
from rtspeech.engine import TICK_SECONDS, Pipeline
from rtspeech.hmm import trees
from rtspeech.hmm.acoustic import load_acoustic_model
from rtspeech.recognition.pronouncer import Pronouncer
from rtspeech.training.alignment import Aligner
from rtspeech.training.corpus import read_corpus
from rtspeech.vocoder import pitch_symbols
from rtspeech.vocoder.packet import PAUSE, UNIT_TICKS

CENTS = 1200 / np.log(2)
N_STATES = 5
VARIANCE_FLOOR = np.array([1e-3, 1e-4])  # of z and its slope
MSD_POINTS, MSD_POINT_TICKS = 4, 8  # a vector is 160 ms
MSD_VARIANCE = 0.25
CONTOUR_POINTS = 4
SMOOTHING_TICKS = 3  # hides the steps between code words
KNOT_STEP, MAX_KNOT_LEVEL, LONGEST_LINE = 0.4, 12, 40  # in spreads, steps and units
PRIOR_COUNT = 10  # how far a context's counts lean on those of all contexts


class Speech(NamedTuple):
    """Sentences end to end, with their pauses cut out."""

    z: np.ndarray  # this and the next two: by tick. Unvoiced stretches are interpolated.
    voiced: np.ndarray
    spread: np.ndarray
    triphone: np.ndarray  # this and the next: by phone
    ticks: np.ndarray
    seconds: float  # pauses included

    @property
    def starts(self):
        return np.cumsum(self.ticks) - self.ticks

    @property
    def phone_is_voiced(self):
        return np.add.reduceat(self.voiced * 1, self.starts) >= pitch_symbols.LEAST_VOICED_SHARE * self.ticks


def load(corpus, n_sentences):
    """Sentences spread evenly over the corpus, and so over its speakers."""
    model, utterances = load_acoustic_model("tiny"), read_corpus(corpus)
    aligner, pronouncer, tracker = Aligner(model), Pronouncer(None, model.phones), Pipeline([PitchTracker()])
    parts, seconds, speakers = [], 0.0, set()
    for index in np.unique(np.linspace(0, len(utterances) - 1, n_sentences).astype(int)):
        samples = read_audio(utterances[index].audio)
        found = aligner.align(aligner.features(samples), list(map(pronouncer.phone_ids, utterances[index].words)))
        if found is None:
            continue
        ticks, is_speech = found.end - found.start, found.phone != PAUSE
        f0_hz = np.pad(tracker.process(samples)["f0"].ravel(), (0, UNIT_TICKS))[: found.end[-1]]
        f0_hz = f0_hz[np.repeat(is_speech, ticks)]
        log_f0 = np.log(f0_hz[f0_hz > 0].astype(float))
        z = np.interp(np.arange(len(f0_hz)), np.flatnonzero(f0_hz), (log_f0 - log_f0.mean()) / log_f0.std())
        parts.append(
            (z, f0_hz > 0, np.full(len(z), log_f0.std()), _in_threes(found.phone)[is_speech], ticks[is_speech])
        )
        seconds += found.end[-1] * TICK_SECONDS
        speakers.add(utterances[index].speaker)
    print(f"{corpus}: {len(parts)} sentences, {len(speakers)} speakers, {seconds / 60:.1f} minutes")
    return Speech(*map(np.concatenate, zip(*parts, strict=True)), seconds)


def quantised_symbols(train, test, bits, levels=None):
    """A phone is unvoiced or has one of 2^bits − 1 levels, from which MSD-HMMs generate the contour."""
    means = [
        np.add.reduceat(s.z * s.voiced, s.starts) / np.maximum(np.add.reduceat(s.voiced * 1, s.starts), 1)
        for s in (train, test)
    ]
    if levels is None:
        levels = np.sort(_code_book(means[0][train.phone_is_voiced, None], 2**bits - 1)[0].ravel())
    symbols = [
        s.phone_is_voiced * (1 + np.abs(mean[:, None] - levels).argmin(axis=1))
        for s, mean in zip((train, test), means, strict=True)
    ]
    n_bits = _voicing_bits(train, test) + _bits(*((np.roll(s[s > 0], 1), s[s > 0]) for s in symbols))
    return *_generate(train, test, *symbols), n_bits


def msd_vq(train, test, bits):
    """Fixed blocks, by a code book in which each point has a mean and a probability of being voiced."""
    vectors = []
    for s in (train, test):
        z, voiced = (_block_means(track, MSD_POINT_TICKS, MSD_POINTS) for track in (s.z * s.voiced, s.voiced))
        vectors.append((z / np.maximum(voiced, 1e-9), voiced))
    book = _code_book(vectors[0][0], 2**bits, vectors[0][1])
    codes = [_nearest(z, voiced, *book) for z, voiced in vectors]
    ending = _level_class(book[0][:, -1]) * (book[1][:, -1] > 0.5)
    z, weight = (np.repeat(table[codes[1]], MSD_POINT_TICKS)[: len(test.z)] for table in book)
    contour = gaussian_filter1d(z * weight, SMOOTHING_TICKS) / gaussian_filter1d(weight, SMOOTHING_TICKS)
    return contour, weight > 0.5, _bits(*((np.roll(ending[c], 1), c) for c in codes))


def contour_quantisation(train, test, bits):
    """A voiced phone's contour, stretched to a fixed length, by a code book of 2^bits − 1 shapes."""
    places = [
        (s.starts[:, None] + s.ticks[:, None] * (np.arange(CONTOUR_POINTS) + 0.5) / CONTOUR_POINTS)[s.phone_is_voiced]
        for s in (train, test)
    ]
    shapes = [gaussian_filter1d(s.z, 2)[at.astype(int)] for s, at in zip((train, test), places, strict=True)]
    book = _code_book(shapes[0], 2**bits - 1)
    codes = [_nearest(each, np.ones_like(each), *book) for each in shapes]
    contour = np.interp(np.arange(len(test.z)) + 0.5, places[1].ravel(), book[0][codes[1]].ravel())
    n_bits = _voicing_bits(train, test) + _bits(*((np.roll(_level_class(book[0][c, -1]), 1), c) for c in codes))
    return gaussian_filter1d(contour, SMOOTHING_TICKS), np.repeat(test.phone_is_voiced, test.ticks), n_bits


def piecewise_linear(train, test, knot_cost):
    """Lines between quantised points of the contour, chosen to minimise squared error + `knot_cost` a point."""
    knots = [_best_knots(s, knot_cost) for s in (train, test)]
    n_bits = _voicing_bits(train, test) + _bits(*((0 * at[1:], np.diff(at)) for at, _ in knots))
    n_bits += _bits(*((level[:-1] + MAX_KNOT_LEVEL, level[1:] + MAX_KNOT_LEVEL) for _, level in knots))
    contour = np.interp(np.arange(len(test.z)), knots[1][0] * UNIT_TICKS + UNIT_TICKS // 2, knots[1][1] * KNOT_STEP)
    return contour, np.repeat(test.phone_is_voiced, test.ticks), n_bits


def _in_threes(values):
    return np.column_stack([np.roll(values, 1), values, np.roll(values, -1)])


def _block_means(track, n_ticks, n_columns=1):
    return np.pad(track, (0, -len(track) % (n_ticks * n_columns))).reshape(-1, n_columns, n_ticks).mean(axis=2)


def _level_class(z):
    return 1 + np.digitize(z, np.linspace(-1.5, 2, 8))


def _bits(train, test):
    """The cost of the test's symbols, each given its context. Both are (contexts, symbols)."""
    counts = np.zeros([1 + max(a.max(), b.max()) for a, b in zip(train, test, strict=True)])
    np.add.at(counts, train, 1)
    overall = counts.sum(axis=0) + 0.5
    counts += PRIOR_COUNT * overall / overall.sum()
    return -np.log2((counts / counts.sum(axis=1, keepdims=True))[test]).sum()


def _voicing_bits(*sets):
    return _bits(*((2 * s.triphone[:, 1] + np.roll(s.phone_is_voiced, 1), s.phone_is_voiced * 1) for s in sets))


def _nearest(z, voiced, means, weights):
    """The likeliest code word for each vector, of which each point is voiced for a share of its time."""
    squares = voiced @ (means**2).T - 2 * (voiced * z) @ means.T
    return (squares / (2 * MSD_VARIANCE) - voiced @ np.log(weights).T - (1 - voiced) @ np.log1p(-weights).T).argmin(1)


def _code_book(z, size, voiced=None):
    """Lloyd's iteration: each code word's means, and its probabilities of being voiced."""
    is_msd, voiced = voiced is not None, np.ones_like(z) if voiced is None else voiced
    first = np.argsort(z.mean(axis=1))[((np.arange(size) + 0.5) / size * len(z)).astype(int)]
    means, weights = z[first], np.clip(voiced[first], 0.1, 0.9)
    for _ in range(25):
        codes, sums = _nearest(z, voiced, means, weights), np.zeros((size, 3, z.shape[1]))
        np.add.at(sums, codes, np.stack([np.ones_like(z), voiced, voiced * z], axis=1))
        means = (sums[:, 2] + 0.01 * means) / (sums[:, 1] + 0.01)
        weights = (sums[:, 1] + 0.5) / (sums[:, 0] + 1) if is_msd else weights
    return means, weights


def _msd_log_likelihood(stats):
    """Rows are (ticks, voiced ticks, sums, sums of squares): a voicing weight, and a Gaussian of the voiced ticks."""
    n, n_voiced = stats[:, 0], stats[:, 1]
    voicing = xlogy(n_voiced, n_voiced) + xlogy(n - n_voiced, n - n_voiced) - xlogy(n, n)
    return voicing + trees.gaussian_log_likelihood(VARIANCE_FLOOR)(stats[:, 1:])


def _states(speech, symbols):
    """Each state's context and tree, and each tick's state. A phone's states share its time evenly."""
    phone = np.repeat(np.arange(len(symbols)), speech.ticks)
    state = ((np.arange(len(phone)) - speech.starts[phone] + 0.5) * N_STATES / speech.ticks[phone]).astype(int)
    contexts = np.repeat(np.hstack([speech.triphone, _in_threes(symbols)]), N_STATES, axis=0)
    return contexts, np.tile(np.arange(N_STATES), len(symbols)), phone * N_STATES + state


def _generate(train, test, train_symbols, test_symbols):
    """Tie the states by MDL trees over triphone and three symbols; return the test's likeliest contour and voicing."""
    contexts, roots, state = _states(train, train_symbols)
    features = np.stack([train.z, np.diff(train.z, prepend=0)])
    by_tick = np.vstack([np.ones(len(state)), train.voiced, train.voiced * features, train.voiced * features**2])
    stats = np.column_stack([np.bincount(state, row, len(roots)) for row in by_tick])
    by_phone = np.column_stack([np.bincount(contexts[:, 1], column) for column in stats.T])
    phone_sets = trees.cluster_values(by_phone, _msd_log_likelihood)
    questions = [trees.Question(column, members) for column in range(3) for members in phone_sets]
    for column in range(3, 6):
        questions += [trees.Question(column, range(n + 1)) for n in range(train_symbols.max())]
    # Neighbouring ticks are far from independent, so a split must pay for itself several times over.
    least_gain = trees.mdl_gain(5, len(state) / N_STATES, factor=3)
    forest = trees.grow_trees(
        contexts, stats, roots, questions, _msd_log_likelihood, n_roots=N_STATES, min_count=60, min_gain=least_gain
    )
    tied = np.zeros((forest.n_leaves, stats.shape[1]))
    np.add.at(tied, forest.leaves(roots, contexts), stats)
    moments = (tied[:, 2:] + [0, 0, 1, 0.01]) / (tied[:, 1:2] + 1)
    contexts, roots, state = _states(test, test_symbols)
    leaf = forest.leaves(roots, contexts)[state]
    mean, precision = moments[leaf, :2], 1 / np.maximum(moments[:, 2:] - moments[:, :2] ** 2, VARIANCE_FLOOR)[leaf]
    precision[0, 1] = 0
    slope, pull = precision[:, 1], precision * mean
    bands = np.stack([-slope, precision[:, 0] + slope + np.roll(slope, -1)])
    return solveh_banded(bands, pull.sum(axis=1) - np.roll(pull[:, 1], -1)), (2 * tied[:, 1] > tied[:, 0])[leaf]


def _best_knots(speech, knot_cost):
    """The units at which lines meet, and the levels there, by dynamic programming."""
    z, weight = (_block_means(track, UNIT_TICKS).ravel() for track in (speech.z, speech.voiced))
    level = np.clip(np.rint(z / KNOT_STEP), -MAX_KNOT_LEVEL, MAX_KNOT_LEVEL).astype(int)
    end, errors = np.arange(len(z)), np.zeros((len(z), LONGEST_LINE))
    for length in range(1, LONGEST_LINE + 1):
        rise = (level[end - length] - level) * KNOT_STEP / length
        for back in range(length):
            errors[:, length - 1] += np.roll(weight, back) * (level * KNOT_STEP + rise * back - np.roll(z, back)) ** 2
    cost, lengths = np.zeros(len(z)), np.ones(len(z), int)
    for unit in range(1, len(z)):
        totals = cost[max(unit - LONGEST_LINE, 0) : unit][::-1] + errors[unit, :unit]
        lengths[unit] = 1 + totals.argmin()
        cost[unit] = totals[lengths[unit] - 1] + knot_cost
    at = [len(z) - 1]
    while at[-1]:
        at.append(at[-1] - lengths[at[-1]])
    return np.array(at[::-1]), level[at[::-1]]


def _vocoder_levels(train, test, bits):
    levels = (np.arange(2**bits - 1) - (2**bits - 2) / 2) * pitch_symbols.LEVEL_STEP
    return quantised_symbols(train, test, bits, levels)


METHODS = {
    "quantised symbols": (quantised_symbols, "{}-bit", (1, 2, 3, 4, 5)),
    "the same, with the vocoder's even levels": (_vocoder_levels, "{}-bit", (3,)),
    "MSD-VQ": (msd_vq, "{}-bit", (2, 3, 4, 5, 6, 8)),
    "contour quantisation": (contour_quantisation, "{}-bit", (2, 3, 4, 5, 6, 8)),
    "piecewise linear": (piecewise_linear, "a knot costs {}", (16, 8, 4, 2, 1, 0.5)),
}


def plot(curves, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.add_subplot(xlabel="bit/s", ylabel="RMS error in cents")
    for (name, points), marker in zip(curves.items(), "o*s^D", strict=True):
        axes.plot(*zip(*points, strict=True), marker=marker, markersize=4 if len(points) > 1 else 9, label=name)
    axes.set(xlim=0, ylim=0)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("--sentences", type=int, nargs=2, default=(120, 80), metavar=("TRAIN", "TEST"))
    parser.add_argument("--plot", metavar="FILE")
    options = parser.parse_args()
    train, test = map(load, (options.train, options.test), options.sentences, strict=True)
    print("| Method | Setting | bit/s | RMS cents | Median cents | Voicing errors |\n|---|---|---|---|---|---|")
    curves = {}
    for name, (method, label, settings) in METHODS.items():
        for setting in settings:
            contour, voiced, n_bits = method(train, test, setting)
            cents = np.abs(CENTS * test.spread * (contour - test.z))[test.voiced]
            rate, rms = n_bits / test.seconds, np.sqrt(np.mean(cents**2))
            curves.setdefault(name, []).append((rate, rms))
            scores = f"{rate:.1f} | {rms:.0f} | {np.median(cents):.0f} | {100 * np.mean(voiced != test.voiced):.1f} %"
            print(f"| {name} | {label.format(setting)} | {scores} |", flush=True)
    if options.plot:
        plot(curves, options.plot)


if __name__ == "__main__":
    main()
