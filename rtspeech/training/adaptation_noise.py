"""Training a GMM-HMM for noise: multi-style, noise-adaptive, and one model for each of several SNRs.

Noise is mixed in only after the usual training, whose alignment of the recordings as they are holds for their noisy
copies too, and is better than those would give. Noise-adaptive training runs every recording through VTS, which
estimates its noise and channel, from `tiny`'s clean-speech mixture; the model then learns what VTS makes of speech.
"""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rtspeech.compensation.noise import AUDIBLE, SNR, NoiseEstimate
from rtspeech.dsp.fastmath import largest
from rtspeech.dsp.gaussians import GROUP, Gaussians, score_group
from rtspeech.dsp.mel import LogMel
from rtspeech.dsp.normalisation import MeanPrior
from rtspeech.dsp.spectrum import Spectrum
from rtspeech.engine import Pipeline, kernel, store
from rtspeech.engine.structs import F32, I32, I64, F32x2, F64x3
from rtspeech.errors import RtspeechError
from rtspeech.files import atomic_write
from rtspeech.hmm.adaptation import interpolation
from rtspeech.hmm.adaptation.interpolation import Condition, Conditions
from rtspeech.hmm.adaptation.schemes import DEFAULT_FILE
from rtspeech.training import acoustic_tasks as tasks
from rtspeech.training.acoustic_tasks import N_STATS, Degrade, Hmms
from rtspeech.training.mixtures import accumulate, estimate
from rtspeech.training.shards import Shard, read_utterance, run_reporting
from rtspeech.training.workers import Mapper

if TYPE_CHECKING:
    from rtspeech.training.augment import Augmenter

CONDITION_SNRS_DB = (20, 10, 0)
MULTI_STYLE_PASSES = 4
SAMPLE_UTTERANCES = 40  # for babble, and for the running SNR that each condition shows
STATE_FRAMES = 10.0  # in a condition, a Gaussian is drawn toward its whole state by this much


@dataclass(frozen=True)
class NoiseTraining:
    multi_style: bool = False
    noise_adaptive: bool = False
    conditions: bool = False
    noises: Path | None = None
    rooms: Path | None = None

    def __post_init__(self) -> None:
        if self.conditions and (self.multi_style or self.noise_adaptive):
            raise RtspeechError("--conditions starts from a clean model: leave out --multi-style and --noise-adaptive")
        if (self.rooms and not self.multi_style) or (self.noises and not (self.multi_style or self.conditions)):
            raise RtspeechError("--rooms needs --multi-style, and --noises needs that or --conditions")

    @property
    def scheme(self) -> str:
        return "vts" if self.noise_adaptive else "none"

    def augmenter(self, shards: list[Shard]) -> Augmenter | None:
        """None if no noise is to be mixed in."""
        if not (self.multi_style or self.conditions):
            return None
        from rtspeech.training.augment import Augmenter  # scipy.signal is slow to import

        return Augmenter(_sample(shards), self.noises, self.rooms)


def _sample(shards: list[Shard]) -> list[F32]:
    paths, speech = [path for shard in shards for path in shard.audio], []
    for index in np.random.default_rng(0).permutation(len(paths)):
        try:
            speech.append(read_utterance(paths[index]))
        except RtspeechError:
            continue  # feature extraction names it
        if len(speech) == SAMPLE_UTTERANCES:
            break
    return speech


def _extract(shards: list[Shard], prior: MeanPrior, scheme: str, degrade: Degrade, kind: str, mapper: Mapper) -> None:
    task = functools.partial(tasks.extract_features, prior=prior, scheme=scheme, degrade=degrade, kind=kind)
    run_reporting(mapper, task, shards, f"Features, {kind}")


def _variance_floor(hmms: Hmms) -> np.ndarray:
    """Masking narrows Gaussians, so they may go somewhat under the clean model's least."""
    return hmms.mixtures.variances.min(axis=(0, 1)) / 2


def retrain_multi_style(
    shards: list[Shard], hmms: Hmms, prior: MeanPrior, scheme: str, augmenter: Augmenter, mapper: Mapper
) -> Hmms:
    _extract(shards, prior, scheme, augmenter, "multi-style", mapper)
    floor = _variance_floor(hmms)
    for _ in range(MULTI_STYLE_PASSES):
        stats: Any = sum(mapper(functools.partial(tasks.mixture_stats, hmms=hmms, kind="multi-style"), shards))
        hmms = hmms._replace(mixtures=estimate(stats, floor))
    return hmms


def _at_snr(augmenter: Augmenter, snr_db: float, samples: F32, rng: np.random.Generator) -> F32:
    return samples + augmenter.noise(len(samples), rng) * np.float32(samples.std() * 10 ** (-snr_db / 20))


@kernel
def _choose_gaussians(gaussians: Gaussians, features: F32x2, frames: I64, lanes: F32, rows: I32) -> None:
    """Turn each frame's state in `rows` into the index of its likeliest Gaussian."""
    for i in range(len(frames)):
        score_group(gaussians, rows[i], features[frames[i]], lanes)
        best, lane = largest(lanes), 0
        while lane < GROUP - 1 and lanes[lane] < best:
            lane += 1
        rows[i] = rows[i] * GROUP + lane


def _stereo_stats(shard: Shard, hmms: Hmms, kind: str) -> F64x3:
    """Each Gaussian's statistics of the noisy frames whose clean twins it explains."""
    occupancy, stats = shard.load("occupancy"), np.zeros((len(hmms.stay) * GROUP, N_STATS))
    rows, lanes = hmms.tied.ravel()[occupancy["states"]].astype(np.int32), np.zeros(GROUP, np.float32)
    _choose_gaussians(hmms.mixtures.packed(), shard.load("features")["features"], occupancy["frames"], lanes, rows)
    accumulate(shard.load(kind)["features"], occupancy["frames"], rows, occupancy["weights"], stats)
    return stats.reshape(-1, GROUP, N_STATS)


def _running_snr(speech: list[F32]) -> float:
    pipeline = Pipeline([Spectrum(), LogMel(), NoiseEstimate()])
    return float(np.concatenate([pipeline.process(each)["noise"][:, SNR:AUDIBLE] for each in speech]).mean())


def train_conditions(
    shards: list[Shard], hmms: Hmms, prior: MeanPrior, augmenter: Augmenter, mapper: Mapper
) -> Conditions:
    speech, rng, noisy = _sample(shards), np.random.default_rng(0), []
    for snr_db in CONDITION_SNRS_DB:
        kind, degrade = f"{snr_db}dB", functools.partial(_at_snr, augmenter, snr_db)
        _extract(shards, prior, "none", degrade, kind, mapper)
        stats: Any = sum(mapper(functools.partial(_stereo_stats, hmms=hmms, kind=kind), shards))
        by_state = stats.sum(axis=1, keepdims=True) + stats.sum(axis=(0, 1)) / stats[:, :, 0].sum()
        stats += STATE_FRAMES * by_state / by_state[:, :, :1]
        means, squares = np.split(stats[:, :, 1:] / stats[:, :, :1], 2, axis=2)
        variances = np.maximum(squares - means**2, _variance_floor(hmms))
        snr = _running_snr([degrade(samples, rng) for samples in speech])
        noisy.append(Condition(snr, means.astype(np.float16), variances.astype(np.float16)))
    return Conditions(_running_snr(speech), tuple(noisy))


def save_noise_training(folder: Path, noise: NoiseTraining, conditions: Conditions | None) -> None:
    """Write what the model needs besides its HMMs, and take away what an older model in the folder left."""
    for name in interpolation.FILE_NAME, DEFAULT_FILE:
        (folder / name).unlink(missing_ok=True)
    if conditions:
        store.save(folder / interpolation.FILE_NAME, conditions)
    if noise.multi_style or noise.noise_adaptive:
        with atomic_write(folder / DEFAULT_FILE) as file:
            file.write(f"{noise.scheme}\n".encode())
