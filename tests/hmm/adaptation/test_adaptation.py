"""The adaptive scorer against numpy, and on frames drawn from the model with a known change."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.special import expit, logsumexp
from scipy.stats import norm

from rtspeech.audio.files import read_audio
from rtspeech.compensation.noise import AUDIBLE, NOISE_WIDTH, SNR
from rtspeech.dsp.cepstrum import dct_matrix
from rtspeech.engine import Pipeline, store
from rtspeech.errors import RtspeechError
from rtspeech.hmm.acoustic import load_acoustic_model
from rtspeech.hmm.adaptation import interpolation
from rtspeech.hmm.adaptation.mllr import Mllr, Transforms, refine_transforms
from rtspeech.hmm.adaptation.profile import save_profile
from rtspeech.hmm.adaptation.schemes import scheme_processors

DCT = dct_matrix().astype(float)


@pytest.fixture(scope="module")
def tiny():
    return load_acoustic_model("tiny")


def parameters(tiny):
    return tiny.scorer.means.astype(float), tiny.scorer.variances.astype(float)


def weights(tiny):
    return tiny.scorer.weights.reshape(-1, 8).astype(float)


def exact_scores(tiny, means, variances, frame):
    densities = norm.logpdf(frame, means, np.sqrt(variances)).sum(axis=2)
    return tiny.scorer.scale * logsumexp(densities, b=weights(tiny), axis=1)


def run(scorer, frames, columns=(), environment=None, snr=0.0):
    """The last frame's scores and the scorer's state. Each frame's column comes back 0.4 s after it."""
    noise = np.zeros(NOISE_WIDTH)
    noise[AUDIBLE], noise[SNR:AUDIBLE] = 1, snr
    steady = {"noise": noise} if environment is None else {"noise": noise, "environment": environment}
    pipeline = Pipeline([scorer], inputs=["features", "alignment", *steady])
    for t, frame in enumerate(frames):
        path = [[columns[t - 40], 2 * (t - 40), 2 * (t - 39)]] if 40 <= t < len(columns) else []
        scores = pipeline.push({"alignment": path, "features": frame, **steady})["scores"]
    return scores[-1], pipeline.state(scorer)


def draw(tiny, means, variances, n_frames):
    rng = np.random.default_rng(0)
    columns = rng.integers(len(means), size=n_frames)
    lanes = (weights(tiny)[columns].cumsum(axis=1)[:, :-1] < 0.999 * rng.random((n_frames, 1))).sum(axis=1)
    return rng.normal(means[columns, lanes], np.sqrt(variances[columns, lanes])), columns


def distorted(tiny, settings, noise, channel, noise_variance):
    """The textbook equations, with the Jacobians as whole matrices."""
    means, variances = (each.reshape(*each.shape[:2], 3, 13) for each in parameters(tiny))
    statics, softness = means[:, :, 0] + DCT @ channel, np.sqrt(1 + np.pi / 8 * settings.spread)
    excess = (DCT @ noise - statics) @ DCT / softness
    jacobian = (DCT * expit(-excess)[:, :, None]) @ DCT.T
    cepstral_variance = settings.first_factors.reshape(3, 13) * (DCT**2 @ noise_variance)
    means = means @ jacobian.swapaxes(2, 3)
    means[:, :, 0] = statics + softness * np.logaddexp(0, excess) @ DCT.T
    variances = cepstral_variance + (variances - cepstral_variance) @ (jacobian**2).swapaxes(2, 3)
    return means.reshape(tiny.scorer.means.shape), variances.reshape(tiny.scorer.means.shape)


def surroundings():
    return np.cos(np.linspace(0, 4, 24)) - 1, np.full(24, 0.3)


def test_model_vts_scores_as_the_equations_say(tiny):
    scorer = tiny.processors("model-vts", feedback=True)[-1]
    noise, variance = surroundings()
    means, variances = distorted(tiny, scorer.adaptation.vts, noise, np.zeros(24), variance)
    frames, _ = draw(tiny, means, variances, 8)
    scores, _ = run(scorer, frames, environment=np.concatenate([noise, variance]))
    np.testing.assert_allclose(scores, exact_scores(tiny, means, variances, frames[-1]), rtol=2e-3, atol=2e-3)


def test_the_path_corrects_a_wrong_noise_and_channel(tiny):
    scorer, (noise, variance) = tiny.processors("model-vts", feedback=True)[-1], surroundings()
    means, variances = distorted(tiny, scorer.adaptation.vts, noise, np.linspace(1, -2, 24), variance)
    frames, columns = draw(tiny, means, variances, 400)
    wrong = np.concatenate([noise + 1, variance])
    truth = exact_scores(tiny, means, variances, frames[-1])
    corrected, uncorrected = (np.abs(run(scorer, frames, path, wrong)[0] - truth).mean() for path in (columns, ()))
    assert corrected < 0.5 * uncorrected


def test_mllr_that_has_heard_nothing_scores_as_the_plain_model(tiny):
    frames, _ = draw(tiny, *parameters(tiny), 8)
    scores, _ = run(tiny.processors("mllr", feedback=True)[-1], frames)
    np.testing.assert_allclose(scores, exact_scores(tiny, *parameters(tiny), frames[-1]), rtol=1e-3)


def test_mllr_learns_an_affine_change_of_the_means(tiny):
    means, variances = parameters(tiny)
    spread, rng = means.std(axis=(0, 1)), np.random.default_rng(1)
    mixing = np.eye(39) + np.kron(np.eye(3), rng.normal(0, 0.15, (13, 13)))
    moved = (means / spread @ mixing + rng.normal(0, 0.3, 39)) * spread
    frames, columns = draw(tiny, moved, variances, 2000)
    scores, _ = run(tiny.processors("mllr", feedback=True)[-1], frames, columns)
    truth, unadapted = (exact_scores(tiny, each, variances, frames[-1]) for each in (moved, means))
    assert np.abs(scores - truth).mean() < 0.4 * np.abs(unadapted - truth).mean()


def test_a_column_out_of_range_is_passed_over(tiny):
    frames, _ = draw(tiny, *parameters(tiny), 60)
    _, state = run(tiny.processors("mllr", feedback=True)[-1], frames, [-1, 10**6] * 30)
    assert not state.mllr.transforms.n_frames.any()


@pytest.mark.parametrize(("snr", "shift"), [(12, 0), (7.5, 0.25), (3, 2), (-1, 3)])
def test_conditions_are_interpolated_by_the_snr(tiny, tmp_path, snr, shift):
    means, variances = parameters(tiny)
    noisy = (
        interpolation.Condition(at, (means + by / 10).astype(np.float16), (variances * (1 + by)).astype(np.float16))
        for at, by in [(3.5, 1.5), (2, 3)]
    )
    store.save(tmp_path / interpolation.FILE_NAME, interpolation.Conditions(8.3, tuple(noisy)))
    frames, _ = draw(tiny, means, variances, 8)
    scores, _ = run(scheme_processors(tiny.scorer, tmp_path, "interpolate", feedback=True)[-1], frames, snr=snr)
    expected = exact_scores(tiny, means + shift / 10, variances * (1 + shift), frames[-1])
    np.testing.assert_allclose(scores, expected, rtol=5e-3)


@pytest.mark.parametrize(
    ("scheme", "reason"), [("interpolate", "without --conditions"), ("vst", "no such"), ("mllr+vts", "no such")]
)
def test_an_unusable_scheme_is_refused_with_the_reason_and_the_choices(tiny, scheme, reason):
    with pytest.raises(RtspeechError, match=f"{reason}.*model-vts, mllr"):
        tiny.processors(scheme)


def test_a_profile_for_another_model_is_refused(tiny, tmp_path):
    other = replace(tiny.scorer, means=tiny.scorer.means * np.float16(2))
    save_profile(tmp_path / "me.rtm", Transforms.identity(), other, "other")
    with pytest.raises(RtspeechError, match=r"another model \(other"):
        tiny.processors(f"vts+mllr={tmp_path / 'me.rtm'}")


def test_model_vts_normalises_clean_speech_as_training_did(tiny, data):
    speech = read_audio(sorted((data / "read").glob("*.flac"))[0])
    ours, plain = (Pipeline(tiny.processors(each)[:-1]).process(speech)["features"] for each in ("model-vts", "none"))
    assert np.median(np.abs(ours - plain)[:, :13]) < 0.05


@pytest.mark.parametrize("is_trained", [True, False])
def test_one_class_moves_the_others_as_the_prior_says(tiny, tmp_path, is_trained):
    folder = tiny.folder if is_trained else tmp_path
    settings = scheme_processors(tiny.scorer, folder, "mllr")[-1].adaptation.mllr
    mllr, prior, i = Mllr.starting_from(Transforms.identity()), settings.prior, 2
    terms = np.random.default_rng(0).normal(size=(200, 14))
    moments, targets = mllr.transforms.moments[:, i], mllr.transforms.targets[:, i]
    moments[[3, -1]], targets[[3, -1]] = terms.T @ terms, terms.T @ terms.sum(axis=1)
    for _ in range(50):
        refine_transforms(mllr, settings, i)
    between = prior.strength[i, :, None] * (np.eye(10) - prior.regression[i])
    exact = np.linalg.solve(block_diag(*moments) + np.kron(between, prior.precision[i]), targets.ravel())
    weights = mllr.transforms.weights[:, i]
    np.testing.assert_allclose(weights.ravel(), exact, atol=1e-3)
    assert 0.05 < weights[5].mean() < weights[3].mean()
    assert not weights[0].any()
    assert prior.regression[i, 5, 3] > 0 if is_trained else prior.regression[i, 5, -1] == 1
