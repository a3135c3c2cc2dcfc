"""Supervised MLLR: a speaker's profile from a few recordings and their text, by the stream's own kernels."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np

from rtspeech.dsp.spectrum import FRAME_TICKS
from rtspeech.engine import TICK_SECONDS, Pipeline, kernel
from rtspeech.engine.structs import I32, F32x2
from rtspeech.errors import RtspeechError
from rtspeech.hmm.acoustic import AcousticModel
from rtspeech.hmm.adaptation.blocks import N_FEATURES
from rtspeech.hmm.adaptation.mllr import Transforms, refine_transforms
from rtspeech.hmm.adaptation.profile import save_profile
from rtspeech.hmm.adaptation.scorer import Adaptation, AdaptedGaussians, AdaptiveScorer, learn
from rtspeech.hmm.gmm_model import GmmModel
from rtspeech.training.alignment import Aligner
from rtspeech.training.corpus import Utterance
from rtspeech.training.shards import read_utterance
from rtspeech.training.state_graph import Pronunciations
from rtspeech.training.transcripts import pronounce_corpus

log = logging.getLogger(__name__)

SCHEME = "vts+mllr"  # so that the profile learns the speaker, and not the noise of the day


@kernel
def _learn_frames(state: AdaptedGaussians, model: Adaptation, columns: I32, features: F32x2) -> None:
    for t in range(len(features)):
        learn(state, model, columns[t], features[t], features[t])  # plain MLLR reads no condition
        refine_transforms(state.mllr, model.mllr, t % N_FEATURES)
    for i in range(N_FEATURES):
        refine_transforms(state.mllr, model.mllr, i)


class Learner:
    def __init__(self, model: AcousticModel) -> None:
        *front_end, scorer = model.processors(SCHEME, feedback=True)
        self.scorer, self._tied = cast(AdaptiveScorer, scorer), model.topology.tied.ravel()
        self._aligner, self._pipeline = Aligner(model), Pipeline(front_end)

    def learn(
        self, pronounced: Sequence[tuple[Utterance, Sequence[Pronunciations]]], most_seconds: float = np.inf
    ) -> tuple[Transforms, float]:
        """One speaker's transforms, and the seconds of audio that they come from."""
        state, seconds = self.scorer.state(), 0.0
        for utterance, words in pronounced:
            try:
                features = self._pipeline.process(read_utterance(utterance.audio))["features"]
            except RtspeechError as error:
                log.warning("Left out: %s", error)
                continue
            if not (alignment := self._aligner.align(features, words)):
                log.warning("Left out: %s does not match its text", utterance.audio)
                continue
            columns = self._tied[alignment.triphone_state].astype(np.int32)
            _learn_frames(state, self.scorer.adaptation, columns, features)
            if (seconds := seconds + len(features) * FRAME_TICKS * TICK_SECONDS) > most_seconds:
                break
        return state.mllr.transforms, seconds


def adapt(utterances: Sequence[Utterance], model: AcousticModel, path: Path, lexicon: Path | None = None) -> float:
    """Write a profile for `--compensate mllr=PATH`, and return the seconds of audio that it learnt from."""
    if not isinstance(model.scorer, GmmModel):
        raise RtspeechError(f"{model.folder.name} has no Gaussians to adapt: choose a GMM-HMM, such as tiny")
    transforms, seconds = Learner(model).learn(pronounce_corpus(utterances, model.phones, lexicon))
    if not seconds:
        raise RtspeechError("no recording matches its text, so there is no profile")
    save_profile(path, transforms, model.scorer, model.folder.name)
    return seconds
