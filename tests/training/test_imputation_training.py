import numpy as np
import pytest

from rtspeech.compensation.imputation import CENTRED, FINE, N_OUTPUTS, Imputer, imputer_inputs, load_imputation
from rtspeech.compensation.noise import Fade, NoiseEstimate
from rtspeech.dsp.mel import LogMel
from rtspeech.dsp.spectrum import Spectrum
from rtspeech.engine import Pipeline
from rtspeech.engine.contract import synthetic_voice
from rtspeech.hmm.acoustic import load_acoustic_model
from rtspeech.hmm.gmm_model import feature_processors

torch = pytest.importorskip("torch")
listener = pytest.importorskip("rtspeech.training.listener")
neural_torch = pytest.importorskip("rtspeech.training.neural_torch")
imputation = pytest.importorskip("rtspeech.training.imputation")


@pytest.fixture(scope="module")
def tiny():
    return load_acoustic_model("tiny").scorer


@pytest.fixture(scope="module")
def voice():
    bursts = synthetic_voice() * (np.arange(40_000) // 5000 % 2)
    return (bursts + 0.003 * np.random.default_rng(0).standard_normal(40_000)).astype(np.float32)


def test_a_network_grown_from_another_starts_with_its_layers():
    base = load_acoustic_model("base").scorer.weights
    grown = neural_torch.TorchNetwork.grown_from(base, 4, 8).quantised()
    for ours, theirs in (grown.patches, base.patches), (grown.blocks[3].down, base.blocks[3].down):
        np.testing.assert_array_equal(ours.weights, theirs.weights)
        np.testing.assert_allclose([ours.scale, ours.bias], [theirs.scale, theirs.bias], rtol=1e-5)
    np.testing.assert_array_equal(grown.blocks[1].taps, base.blocks[1].taps)


def test_the_kernels_give_the_estimate_that_torch_gives(voice):
    torch.manual_seed(0)
    network = neural_torch.TorchNetwork(N_OUTPUTS, 64, 96, 4)
    torch.nn.init.normal_(network.output.weight, std=0.1)
    stages = [Spectrum(), LogMel(), NoiseEstimate(), *imputer_inputs(load_imputation())]
    stages.append(Imputer(network.quantised(), Fade(99.0, 100.0)))
    found = Pipeline(stages, outputs=[FINE, CENTRED, "log_mel", "clean_log_mel"]).process(voice[: 240 * 160])
    signals = (torch.tensor(found[name])[:, None] for name in (FINE, CENTRED, "log_mel"))
    estimate = imputation.estimate_clean(network, *signals)[:, 0].detach().numpy()
    error, correction = (found[name][: len(estimate)] - estimate for name in ("clean_log_mel", "log_mel"))
    assert error.std() < 0.02 * correction.std()


def test_the_loss_sees_the_features_that_the_recogniser_sees(tiny, voice):
    stages = [Spectrum(), LogMel(), *feature_processors(tiny.prior, "log_mel")]
    found = Pipeline(stages, outputs=["log_mel", "features"]).process(voice)
    speech = [listener.Aligned(voice, np.zeros(1, np.int32))]
    features = listener.Listener(tiny, speech).features(torch.tensor(found["log_mel"])[:, None])
    np.testing.assert_allclose(features[:, 0], found["features"][4:-4], atol=1e-2)


def test_training_lowers_the_loss(tmp_path, monkeypatch, tiny, voice):
    monkeypatch.setattr(imputation, "BATCH", 2)
    monkeypatch.setattr(imputation, "CLIP_FRAMES", 99)
    monkeypatch.setattr("rtspeech.training.augment.MADE_SECONDS", 5)
    columns = np.where(np.arange(250) * 160 // 5000 % 2, 700, 0).astype(np.int32)
    speech, base = [listener.Aligned(voice, columns)], load_acoustic_model("base").scorer
    losses = imputation.train_imputation(speech, tiny, base, None, tmp_path / "new.rtm", 40)
    assert len(load_imputation(tmp_path / "new.rtm").network.blocks) == imputation.N_BLOCKS
    assert np.mean(losses[-10:]) < 0.7 * np.mean(losses[:10])
