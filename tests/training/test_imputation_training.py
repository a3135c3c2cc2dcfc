import numpy as np
import pytest

from rtspeech.compensation.imputation import FrameCoder, Imputer
from rtspeech.compensation.noise import Fade, NoiseEstimate
from rtspeech.dsp.mel import LogMel
from rtspeech.dsp.spectrum import Spectrum
from rtspeech.engine import Pipeline, store
from rtspeech.engine.contract import synthetic_voice
from rtspeech.hmm.acoustic import load_acoustic_model
from rtspeech.hmm.gmm_model import feature_processors

torch = pytest.importorskip("torch")
enhancer = pytest.importorskip("rtspeech.training.enhancer")
imputation = pytest.importorskip("rtspeech.training.imputation")


@pytest.fixture(scope="module")
def tiny():
    return load_acoustic_model("tiny").scorer


@pytest.fixture(scope="module")
def voice():
    bursts = synthetic_voice() * (np.arange(40_000) // 5000 % 2)
    return (bursts + 0.003 * np.random.default_rng(0).standard_normal(40_000)).astype(np.float32)


def test_the_kernels_give_the_estimate_that_torch_gives(tmp_path, voice):
    torch.manual_seed(0)
    network, path = imputation.ImputationNetwork(), tmp_path / "features.rtm"
    store.save(path, network.stored())
    stages = [Spectrum(), LogMel(), NoiseEstimate(), FrameCoder(path), Imputer(path, Fade(99.0, 100.0))]
    found = Pipeline(stages, outputs=["log_mel", "clean_log_mel"]).process(voice)
    _, features, level = (part[1:] for part in enhancer.analyse(voice))
    estimate = network(*(torch.tensor(part)[:, None] for part in (features, level, found["log_mel"][:-1])))
    np.testing.assert_allclose(found["clean_log_mel"][100:240], estimate[100:240, 0].detach().numpy(), atol=0.05)


def test_the_loss_sees_the_features_that_the_recogniser_sees(tiny, voice):
    stages = [Spectrum(), LogMel(), *feature_processors(tiny.prior, "log_mel")]
    found = Pipeline(stages, outputs=["log_mel", "features"]).process(voice)
    log_mel, weights = (
        torch.tensor(part)[:, None] for part in (found["log_mel"], imputation.mean_weights(found["log_mel"]))
    )
    features = imputation.Listener(tiny, np.zeros(1, np.int32)).features(log_mel, weights)
    np.testing.assert_allclose(features[:, 0], found["features"][4:-4], atol=1e-2)


def test_training_lowers_the_loss(tmp_path, monkeypatch, tiny, voice):
    monkeypatch.setattr(imputation, "BATCH", 2)
    monkeypatch.setattr(imputation, "CLIP_FRAMES", 100)
    monkeypatch.setattr("rtspeech.training.augment.MADE_SECONDS", 5)
    columns = np.where(np.arange(250) * 160 // 5000 % 2, 700, 0).astype(np.int32)
    losses = imputation.train_imputation([imputation.Aligned(voice, columns)], tiny, None, tmp_path / "new.rtm", 120)
    assert np.mean(losses[-10:]) < 0.7 * np.mean(losses[:10])
