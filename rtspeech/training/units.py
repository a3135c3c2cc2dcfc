"""Building an inventory from the recordings that a voice was trained on.

Each recording is aligned with the voice's own states, which moves its phones' edges and finds their middles, and is
brought to the voice's level. The phones that fit their models worst are mostly misaligned, and are never chosen.
"""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from rtspeech.audio.files import read_audio
from rtspeech.engine import TICK_SAMPLES, TICK_SECONDS, store
from rtspeech.engine.structs import F32, F64, I16, I32, U8, F32x2, I16x2, I32x3, U8x2
from rtspeech.errors import RtspeechError
from rtspeech.hmm.topology import SILENCE
from rtspeech.hmm.trees import N_VALUES
from rtspeech.synthesis.inventory import (
    FRAME_STEP,
    INVENTORY_FILE,
    MARGIN_TICKS,
    N_KINDS,
    SAMPLE_STEP,
    UNUSED,
    Inventory,
    kinds_of,
)
from rtspeech.synthesis.trajectory import with_dynamics
from rtspeech.synthesis.unit_targets import MIDDLE_STATE
from rtspeech.synthesis.voice import N_STATES, VOICE_FILE, Stream, Voice
from rtspeech.training.voice import VoiceSettings, train_voice
from rtspeech.training.voice_contexts import Labelled, Take, across_unvoiced, from_text
from rtspeech.training.voice_recordings import Recordings
from rtspeech.training.voice_speakers import group_sums
from rtspeech.training.voice_statistics import Leaves, even_statistics, expand, expected_statistics
from rtspeech.training.workers import Mapper

AMPLE_MINUTES = 25  # from here on the usual description length gives trees that tell all phones apart
LEAST_MDL_SHARE = 0.2
OUTLIER_SHARE = 0.03  # of each phone's examples
LEAST_STATE_TICKS = 1.2  # a state's expected length must leave it some chance of staying
# Neighbours in this row sound alike, so a phone that the recordings lack is replaced by the nearest that they have.
ALIKE = "HH P B V F TH DH D T K G JH CH SH ZH Z S N NG M L R ER W OW OY AO AA AW AY AE EH EY IY Y IH AH UH UW"

log = logging.getLogger("rtspeech")


class _Cut(NamedTuple):
    """One recording's share of the inventory."""

    samples: I16
    frames: I16x2
    ticks: I32  # by unit
    kinds: I32
    fit: F64  # by phone: the log likelihood of a tick


def train_units(corpus: Recordings, mapper: Mapper = map) -> Inventory:
    """Train a voice on the recordings, and cut them into units."""
    labelled = from_text(corpus)
    minutes = sum(len(take.z) for take in labelled.takes) * TICK_SECONDS / 60
    voice = train_voice(labelled, _settings(minutes), mapper)
    return build_inventory(voice, labelled, (read_audio(recording.audio) for recording in corpus.recordings))


def _settings(minutes: float) -> VoiceSettings:
    """Five minutes pay for fewer leaves than there are phones and states, and such a voice cannot judge a unit.

    So a small corpus gets a milder stop for its spectrum, while caps hold the other trees to its size.
    """
    usual, share = VoiceSettings(), min(max(minutes / AMPLE_MINUTES, LEAST_MDL_SHARE), 1)
    return VoiceSettings(
        mdl_factor=share * usual.mdl_factor,
        pitch_leaves=round(share * usual.pitch_leaves),
        voicing_leaves=round(share * usual.voicing_leaves),
        duration_leaves=round(share * usual.duration_leaves),
    )


def save_inventory(folder: Path, inventory: Inventory) -> None:
    """The folder then serves all three methods."""
    store.save(folder / INVENTORY_FILE, inventory, checksum=False)  # most of it is never read
    store.save(folder / VOICE_FILE, inventory.voice)


def build_inventory(voice: Voice, corpus: Labelled, recordings: Iterable[F32]) -> Inventory:
    """`recordings` are the samples of the corpus's takes, in order."""
    contexts = np.concatenate([take.contexts for take in corpus.takes])
    cutter = _Cutter(voice, corpus.slack_ticks)
    pairs = tqdm(zip(corpus.takes, recordings, strict=True), "Cutting", len(corpus.takes), disable=None, leave=False)
    cuts = [cutter.cut(take, samples) for take, samples in pairs]
    whole = _Cut(*(np.concatenate(parts) for parts in zip(*cuts, strict=True)))
    del cuts
    kinds = np.where(np.repeat(_are_outliers(whole.fit, contexts[:, 0]), 2), np.int32(UNUSED), whole.kinds)
    counts = np.bincount(kinds[kinds != UNUSED], minlength=N_KINDS)
    if not counts[0]:
        raise RtspeechError("the recordings have no pause; leave some silence at their ends")
    starts = np.cumsum([0, *whole.ticks])
    scored = whole.frames[:, : voice.n_cepstra + 1]
    means = np.add.reduceat(scored, starts[:-1], dtype=np.float32) * FRAME_STEP / whole.ticks[:, None]
    log.info("%d units, of which %d are in use", len(kinds), counts.sum())
    return Inventory(
        voice,
        np.pad(whole.samples, MARGIN_TICKS * TICK_SAMPLES),
        np.pad(whole.frames, ((MARGIN_TICKS, MARGIN_TICKS), (0, 0)), "edge"),
        (starts + MARGIN_TICKS).astype(np.int32),
        kinds,
        np.log(whole.ticks).astype(np.float32),
        means[:, -1].astype(np.float32),
        np.argsort(kinds, kind="stable")[len(kinds) - counts.sum() :].astype(np.int32),
        np.cumsum([0, *counts]).astype(np.int32),
        contexts,
        _leaves([voice.spectrum, voice.pitch], contexts),
        _stand_ins(voice.phones, (counts[::2] > 0) & (counts[1::2] > 0)),
        _phone_distances(means[:, :-1].astype(np.float32), np.repeat(contexts[:, 0], 2)),
    )


class _Cutter:
    def __init__(self, voice: Voice, slack_ticks: int) -> None:
        self.voice, self.slack_ticks = voice, slack_ticks
        spectrum = voice.spectrum
        mean, precision = (x.reshape(len(x), -1).astype(np.float64) for x in (spectrum.mean, spectrum.precision))
        self.natural = Leaves(np.full(len(mean), 0.5), mean, 1 / precision).natural()

    def cut(self, take: Take, samples: F32) -> _Cut:
        voice, (f0, cepstra, voicing) = self.voice, take.frames
        leaves = _leaves([voice.spectrum], take.contexts)[:, 0]
        is_speech = take.phones != SILENCE
        even = even_statistics(expand(cepstra[:, :1], np.ones_like(f0)), take.edges)[is_speech]
        excess = even[:, :, 2] - even[:, :, 0] * voice.spectrum.mean[leaves[is_speech], 0, 0]
        log_gain = min(-excess.sum() / even[:, :, 0].sum(), -np.log(np.abs(samples).max() + SAMPLE_STEP))
        cepstra = cepstra.copy()
        cepstra[:, 0] += log_gain

        usual = voice.duration.mean[_leaves([voice.duration], take.contexts)[:, 0, 0], 0].astype(np.float64)
        features = expand(with_dynamics(cepstra).reshape(len(f0), -1), np.ones_like(f0))
        stay = 1 - 1 / np.maximum(usual, LEAST_STATE_TICKS)
        stats = expected_statistics(features, take.edges, self.natural[leaves], stay, self.slack_ticks)
        ends = np.cumsum(stats[:, :, 0], dtype=np.float64).reshape(-1, N_STATES)
        ends *= len(f0) / ends[-1, -1]  # forward-backward drops the faintest occupancies
        middles = ends[:, MIDDLE_STATE - 1 : MIDDLE_STATE + 1].mean(axis=1)
        edges = np.rint(np.column_stack([middles, ends[:, -1]]).ravel()).astype(np.int32)

        bands = [across_unvoiced(band, f0) for band in voicing.T]
        samples = np.pad(samples, (0, TICK_SAMPLES))[: len(f0) * TICK_SAMPLES]
        return _Cut(
            _quantised(samples * np.exp(log_gain), SAMPLE_STEP),
            _quantised(np.column_stack([cepstra, take.z, *bands, f0 > 0]), FRAME_STEP),
            np.diff(edges, prepend=np.int32(0)),
            _kinds(take.phones.astype(np.uint8)),
            (stats * self.natural[leaves]).sum(axis=(1, 2), dtype=np.float64) / stats[:, :, 0].sum(axis=1),
        )


def _leaves(streams: Sequence[Stream], contexts: U8x2) -> I32x3:
    """(phone, stream, state)"""
    roots = [np.full(len(contexts), root, np.int32) for root in range(len(streams[0].trees.roots))]
    return np.stack([np.column_stack([each.trees.leaves(root, contexts) for root in roots]) for each in streams], 1)


def _quantised(values: NDArray[np.floating], step: float) -> NDArray[np.int16]:
    return np.clip(np.rint(values / step), -32767, 32767).astype(np.int16)


def _kinds(phones: U8) -> I32:
    """Not used: the end of a pause that runs into speech, and speech that the recording's start or end may cut."""
    kinds = np.column_stack([kinds_of(phones, 0), kinds_of(phones, 1)]).astype(np.int32)
    kinds[:-1, 1][phones[:-1] == SILENCE] = UNUSED
    for place in (0, -1):
        if phones[place] != SILENCE:
            kinds[place] = UNUSED
    return kinds.ravel()


def _are_outliers(fit: F64, phones: U8) -> NDArray[np.bool_]:
    outliers = np.zeros(len(fit), bool)
    for phone in np.unique(phones):
        examples = np.flatnonzero(phones == phone)
        outliers[examples[np.argsort(fit[examples])[: int(OUTLIER_SHARE * len(examples))]]] = True
    return outliers


def _stand_ins(names: Sequence[str], is_present: NDArray[np.bool_]) -> U8:
    row = [names.index(name) for name in ALIKE.split()]
    places = np.flatnonzero(is_present[row])
    if not len(places):
        raise RtspeechError("the recordings have no whole phone")
    stand_in = np.zeros(N_VALUES, np.uint8)
    stand_in[row] = [row[places[np.abs(places - place).argmin()]] for place in range(len(row))]
    if missing := [f"{names[stand_in[phone]]} for {names[phone]}" for phone in sorted(row) if not is_present[phone]]:
        log.warning("the recordings lack some phones, so the units will say %s", ", ".join(missing))
    return stand_in


def _phone_distances(cepstra: F32x2, phones: U8) -> F32x2:
    counts = np.bincount(phones, minlength=N_VALUES)
    means = group_sums(cepstra, phones.astype(np.int64), N_VALUES) / np.maximum(counts, 1)[:, None]
    distances, are_known = np.linalg.norm(means[:, None] - means, axis=2), np.outer(counts, counts) > 0
    return np.where(are_known, distances / distances[are_known].mean(), 1).astype(np.float32)
