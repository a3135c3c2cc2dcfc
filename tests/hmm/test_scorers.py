import numpy as np
import pytest
import scipy.special
import scipy.stats

from rtspeech.dsp.residual_network import N_MELS
from rtspeech.engine import Pipeline
from rtspeech.errors import ModelError
from rtspeech.hmm.acoustic import load_acoustic_model
from rtspeech.hmm.gmm import GmmScorer
from rtspeech.hmm.neural import NeuralScorer, Weights


def test_mixture_scores_match_scipy_and_rest_behind_a_shut_gate():
    model = load_acoustic_model("tiny").scorer
    means, deviations = model.means.astype(float), np.sqrt(model.variances.astype(float))
    x = means[100, 0] + deviations[100, 0]
    densities = scipy.stats.norm.logpdf(x, means, deviations).sum(axis=2)
    expected = scipy.special.logsumexp(densities, axis=1, b=model.weights.reshape(densities.shape).astype(float))
    pipeline = Pipeline([GmmScorer(model.mixtures, gate="gate")], inputs=["features", "gate"])
    scored, rested = pipeline.process({"features": [x, x], "gate": [1, 0]})["scores"]
    np.testing.assert_allclose(scored, model.scale * expected, rtol=1e-4)
    assert set(np.flatnonzero(rested == rested.max())) == set(model.topology.silence_columns)


def test_the_integer_network_agrees_with_pytorch():
    torch = pytest.importorskip("torch")
    from rtspeech.training.neural_torch import LOOKAHEAD_STEPS, TorchNetwork

    torch.manual_seed(0)
    network = TorchNetwork(n_columns=50, width=64, hidden=96, n_blocks=4)
    torch.nn.init.normal_(network.output.weight, std=0.3)
    frames = 3 * torch.randn(1, 120, N_MELS)
    expected = network(frames, torch.ones(1, 40))[0].detach().numpy()
    scorer = NeuralScorer(Weights(**vars(network.quantised()), silence_columns=np.zeros(1, np.int32)), n_columns=50)
    scores = Pipeline([scorer], inputs=["normalised"]).process(frames.numpy())["scores"][:-LOOKAHEAD_STEPS]
    error = scores - (expected - expected.max(axis=1, keepdims=True))
    assert error.std() < 0.025 * expected.std()


def test_the_network_makes_up_the_steps_that_a_shut_gate_made_it_miss():
    stored = load_acoustic_model("base").scorer
    pipeline = Pipeline([NeuralScorer(stored.weights, 640, "gate")], inputs=["normalised", "gate"])
    frames, steps = np.random.default_rng(0).normal(0, 2, (120, N_MELS)), np.arange(40)
    always, rested = (
        pipeline.process({"normalised": frames, "gate": g})["scores"] for g in (steps >= 0, steps // 5 != 4)
    )
    assert not np.array_equal(rested[17:22], always[17:22])
    np.testing.assert_array_equal(rested[22:35], always[22:35])


def test_an_unknown_model_is_refused_with_the_choices(tmp_path):
    for model in ("huge", tmp_path):
        with pytest.raises(ModelError, match="tiny"):
            load_acoustic_model(model)
