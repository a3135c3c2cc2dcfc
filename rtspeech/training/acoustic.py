"""Training a GMM-HMM from recordings and their text: flat start, Baum-Welch, tied triphones, mixture splitting."""

import functools
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from rtspeech.compensation.schemes import front_end
from rtspeech.dsp.cepstrum import dct_matrix
from rtspeech.dsp.normalisation import MeanPrior, fit_prior
from rtspeech.engine import Pipeline, store
from rtspeech.engine.structs import F64, F32x2
from rtspeech.errors import RtspeechError
from rtspeech.files import atomic_write
from rtspeech.hmm.acoustic import BUNDLED, GMM_FILE, NEURAL_FILE
from rtspeech.hmm.adaptation.mllr import PRIOR_FILE
from rtspeech.hmm.gmm_model import GmmModel
from rtspeech.hmm.topology import Topology
from rtspeech.training import acoustic_tasks as tasks
from rtspeech.training.acoustic_tasks import Hmms
from rtspeech.training.adaptation_noise import NoiseTraining, retrain_multi_style, save_noise_training, train_conditions
from rtspeech.training.clean_speech import train_clean_speech
from rtspeech.training.corpus import Utterance
from rtspeech.training.mixtures import StateMixtures, estimate, split
from rtspeech.training.shards import Shard, cut_into_shards, discard_work, read_utterance, reading_work, run_reporting
from rtspeech.training.speaker_prior import train_speaker_prior
from rtspeech.training.transcripts import phone_set, pronounce_corpus
from rtspeech.training.tying import monophones, tie_triphones
from rtspeech.training.workers import Mapper

log = logging.getLogger(__name__)

N_STATES = 3
MAX_COLUMNS = 1900  # with eight Gaussians each, as many as fit in 3 MB
SAMPLE_UTTERANCES = 400  # for the mean's prior and the clean-speech mixture
VARIANCE_FLOOR = 0.01  # of the global variance
FIRST_STAY, FIRST_SILENCE_STAY, STAY_RANGE = 0.6, 0.9, (0.05, 0.95)
ACOUSTIC_SCALE = 1 / 14  # overlapping frames are far from independent, so their log likelihoods overstate


class Pass(NamedTuple):
    """One re-estimation."""

    n_gaussians: int  # in each state, at the most
    n_shards: int | None = None  # the shortest utterances, which need the least guidance; None for all
    realign: bool = False  # otherwise the states keep their frames, and only their mixtures move
    retie: bool = False


def _growth(realign_at: Sequence[int], n_shards: int | None) -> list[Pass]:
    sizes = (2, 2, 3, 4, 4, 6, 6, 8, 8, 8, 8, 8)
    return [Pass(size, n_shards, realign=i in realign_at) for i, size in enumerate(sizes)]


SCHEDULE = (
    *[Pass(1, 4, realign=True)] * 7,
    *[Pass(size, 8, realign=True) for size in (1, 2, 2, 4, 4, 4)],
    Pass(1, 24, realign=True, retie=True),
    *_growth((0, 4), 24)[:6],
    Pass(1, realign=True, retie=True),
    *_growth((4, 9), None),
)


def train_acoustic(
    utterances: Sequence[Utterance],
    folder: Path,
    *,
    lexicon: Path | None = None,
    max_columns: int = MAX_COLUMNS,
    mapper: Mapper = map,
    noise: NoiseTraining | None = None,
) -> None:
    """Write a model into `folder`. Stopped and called again with the same input, it goes on from its last pass."""
    if (folder / NEURAL_FILE).exists():
        raise RtspeechError(f"{folder}: it holds a network, which would be loaded in place of the new model")
    phones, noise = phone_set(lexicon), noise or NoiseTraining()
    pronounced = sorted(pronounce_corpus(utterances, phones, lexicon), key=lambda pair: len(pair[0].text))
    shards = cut_into_shards(pronounced, folder, (max_columns, SCHEDULE, noise))
    log_mels = _sample_log_mels([utterance for utterance, _ in pronounced], noise.scheme)
    augmenter = noise.augmenter(shards)
    prior = fit_prior([log_mel @ dct_matrix().T for log_mel in log_mels], dct_matrix().mean(axis=1))
    run_reporting(
        mapper, functools.partial(tasks.extract_features, prior=prior, scheme=noise.scheme), shards, "Features"
    )
    hmms = _run_schedule(shards, len(phones), max_columns, mapper, shards[0].stem.with_name("checkpoint.npz"))
    conditions = None
    if augmenter and noise.multi_style:
        hmms = retrain_multi_style(shards, hmms, prior, noise.scheme, augmenter, mapper)
    if augmenter and noise.conditions:
        conditions = train_conditions(shards, hmms, prior, augmenter, mapper)
    (folder / PRIOR_FILE).unlink(missing_ok=True)  # an older model's
    save_noise_training(folder, noise, conditions)
    train_clean_speech(log_mels, folder)
    store.save(folder / GMM_FILE, _finished(hmms, phones, prior))
    train_speaker_prior(pronounced, folder)
    discard_work(shards)


def _sample_log_mels(utterances: Sequence[Utterance], scheme: str) -> list[F32x2]:
    pipeline, log_mels, problem = Pipeline(front_end(scheme, BUNDLED / "tiny")), [], None
    for index in np.random.default_rng(0).permutation(len(utterances))[:SAMPLE_UTTERANCES]:
        try:
            log_mels.append(pipeline.process(read_utterance(utterances[index].audio))["clean_log_mel"])
        except RtspeechError as error:
            problem = error
    if not log_mels:
        raise RtspeechError(f"the corpus's recordings cannot be read: {problem}")
    return log_mels


def _run_schedule(shards: list[Shard], n_phones: int, max_columns: int, mapper: Mapper, checkpoint: Path) -> Hmms:
    total = sum(mapper(tasks.global_stats, shards))
    tied = monophones(n_phones, N_STATES)
    flat = estimate(np.tile(total, (n_phones * N_STATES, 1, 1)), np.array(1e-6))
    floor = VARIANCE_FLOOR * flat.variances[0, 0]
    hmms, done = Hmms(tied, np.full(n_phones * N_STATES, FIRST_STAY), flat), 0
    # Silence starts quieter and longer than the rest. Otherwise, in a small corpus, the phones that most often begin
    # a sentence learn the pause before it.
    hmms.stay[:N_STATES] = FIRST_SILENCE_STAY
    flat.means[:N_STATES, :, 0] -= np.sqrt(flat.variances[0, 0, 0])
    if checkpoint.exists():
        with reading_work(checkpoint), np.load(checkpoint) as saved:
            mixtures = StateMixtures(*(saved[name] for name in StateMixtures._fields))
            hmms, done = Hmms(saved["tied"], saved["stay"], mixtures), int(saved["done"])
        log.info("Going on from pass %d of %d", done + 1, len(SCHEDULE))
    bar = tqdm(SCHEDULE[done:], "Training", len(SCHEDULE), initial=done, unit="pass", disable=None)
    last_alignment = max(i for i, step in enumerate(SCHEDULE) if step.realign)
    for index, step in enumerate(bar, done):
        used, stays = shards[: step.n_shards], None
        if step.realign:
            stays, per_frame, failed = _align(used, hmms, mapper)
            bar.set_postfix(log_likelihood=f"{per_frame:.2f}")
            log.debug("Pass %d: log likelihood %.3f a frame, %d not aligned", index + 1, per_frame, len(failed))
            for path in failed if index == last_alignment else ():
                log.warning("Left out: %s does not match its text", path)
        following = SCHEDULE[min(index + 1, len(SCHEDULE) - 1)]
        hmms, frames = (
            _retie(used, hmms, floor, max_columns, mapper) if step.retie else _update(used, hmms, stays, floor, mapper)
        )
        hmms = hmms._replace(mixtures=split(hmms.mixtures, frames, following.n_gaussians))
        with atomic_write(checkpoint) as file:
            np.savez(file, done=index + 1, tied=hmms.tied, stay=hmms.stay, **hmms.mixtures._asdict())
    return hmms


def _align(shards: list[Shard], hmms: Hmms, mapper: Mapper) -> tuple[F64, float, list[Path]]:
    results = list(mapper(functools.partial(tasks.align, hmms=hmms), shards))
    n_frames = sum(result.n_frames for result in results)
    if not n_frames:
        raise RtspeechError("no recording matches its text")
    stays, per_frame = np.sum([r.stays for r in results], axis=0), sum(r.log_likelihood for r in results) / n_frames
    return stays, per_frame, [path for result in results for path in result.failed]


def _update(shards: list[Shard], hmms: Hmms, stays: F64 | None, floor: F64, mapper: Mapper) -> tuple[Hmms, F64]:
    """The M step. Also returns each state's number of frames."""
    stats: Any = sum(mapper(functools.partial(tasks.mixture_stats, hmms=hmms), shards))
    frames = stats[:, :, 0].sum(axis=1)
    stay = hmms.stay if stays is None else np.clip((stays + FIRST_STAY) / (frames + 1), *STAY_RANGE)
    return Hmms(hmms.tied, stay, estimate(stats, floor)), frames


def _retie(shards: list[Shard], hmms: Hmms, floor: F64, max_columns: int, mapper: Mapper) -> tuple[Hmms, F64]:
    """New trees, whose leaves start as one Gaussian each."""
    stats = np.zeros((hmms.tied.size, tasks.N_STATS))
    for seen, sums in mapper(tasks.triphone_stats, shards):
        stats[seen] += sums
    tied = tie_triphones(stats, hmms.tied.shape, floor, max_columns)
    seen = np.flatnonzero(stats[:, 0])
    leaves, stay = np.zeros((tied.max() + 1, 1, tasks.N_STATS)), np.empty(tied.max() + 1)
    np.add.at(leaves[:, 0], tied.ravel()[seen], stats[seen])
    stay[tied.ravel()] = hmms.stay[hmms.tied.ravel()]
    return Hmms(tied, stay, estimate(leaves, floor)), leaves[:, 0, 0]


def _finished(hmms: Hmms, phones: tuple[str, ...], prior: MeanPrior) -> GmmModel:
    log_stay, log_leave = (ACOUSTIC_SCALE * np.log(p).astype(np.float32) for p in (hmms.stay, 1 - hmms.stay))
    weights, means, variances = hmms.mixtures
    topology = Topology(hmms.tied, log_stay, log_leave)
    halves = means.astype(np.float16), np.maximum(variances, np.finfo(np.float16).tiny).astype(np.float16)
    return GmmModel(phones, topology, prior, weights.ravel().astype(np.float16), *halves, ACOUSTIC_SCALE)
