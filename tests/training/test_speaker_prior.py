import shutil

import numpy as np

from rtspeech.engine import store
from rtspeech.hmm.acoustic import load_acoustic_model
from rtspeech.hmm.adaptation.mllr import PRIOR_FILE, SpeakerPrior
from rtspeech.training import speaker_prior
from rtspeech.training.corpus import read_corpus
from rtspeech.training.transcripts import pronounce_corpus


def test_the_prior_finds_which_classes_move_together_and_along_what():
    weights = np.random.default_rng(0).normal(size=(300, 10, 39, 14))
    weights[:, 2] = 0.8 * weights[:, 1] + 0.6 * weights[:, 2]
    weights[..., 5] *= 3
    prior = speaker_prior.fit_speaker_prior(weights.astype(np.float32))
    prior.check()
    expected = np.zeros((10, 10))
    expected[1, 2] = expected[2, 1] = 0.8
    np.testing.assert_allclose(prior.regression.mean(axis=0), expected, atol=0.03)
    variances = np.einsum("iaa->ia", np.linalg.inv(prior.precision)) / prior.strength[:, 4, None]
    np.testing.assert_allclose(variances.mean(axis=0), np.where(np.arange(14) == 5, 9, 1), rtol=0.1)


def test_only_a_corpus_with_enough_speakers_gives_a_prior(data, tmp_path, monkeypatch):
    tiny = load_acoustic_model("tiny")
    shutil.copytree(tiny.folder, tmp_path, ignore=shutil.ignore_patterns(PRIOR_FILE), dirs_exist_ok=True)
    pronounced = pronounce_corpus(read_corpus(data / "train" / "mini-librispeech"), tiny.phones)
    speakers = sorted({utterance.speaker for utterance, _ in pronounced})
    monkeypatch.setattr(speaker_prior, "LEAST_SPEAKERS", 3)
    monkeypatch.setattr(speaker_prior, "MOST_SECONDS", speaker_prior.LEAST_SECONDS)
    for n in 2, 3:
        assert not (tmp_path / PRIOR_FILE).exists()
        speaker_prior.train_speaker_prior([each for each in pronounced if each[0].speaker in speakers[:n]], tmp_path)
    assert store.load(tmp_path / PRIOR_FILE, SpeakerPrior).regression[:, 1:-1, 1:-1].mean() > 0.02
