"""The feature schemes on real speech, also where the distortion model is wrong."""

import io

import numpy as np
import pytest
import soundfile
from scipy import ndimage, signal

from rtspeech.audio.files import read_audio
from rtspeech.compensation.schemes import FEATURE_SCHEMES, front_end
from rtspeech.compensation.smoothing import ESTIMATE, WEIGHTS, SmoothCorrection
from rtspeech.dsp.cepstrum import dct_matrix
from rtspeech.engine import Pipeline
from rtspeech.engine.contract import synthetic_voice
from rtspeech.errors import RtspeechError
from rtspeech.hmm.acoustic import BUNDLED


def log_mel(scheme, audio):
    return Pipeline(front_end(scheme, BUNDLED / "tiny"), outputs=["clean_log_mel"]).process(audio)["clean_log_mel"]


def distance(scheme, audio, original, frames=...):
    """Between mean-normalised cepstra."""
    difference = (log_mel(scheme, audio) - log_mel("none", original)) @ dct_matrix().T
    return np.sqrt(difference[frames].var(axis=0).sum())


@pytest.fixture(scope="module")
def speech(data):
    return np.concatenate([read_audio(path) for path in sorted((data / "read").glob("*.flac"))[:3]])


def hiss(speech, snr_db=10):
    return np.random.default_rng(0).standard_normal(len(speech)) * speech.std() / 10 ** (snr_db / 20)


def clipped(audio):
    return np.clip(audio * 20, -1, 1)


def reverberant(audio):
    room = np.random.default_rng(1).standard_normal(12_000) * np.exp(-np.arange(12_000) / 1800) / 30
    return signal.fftconvolve(audio, room)[: len(audio)]


def coded(audio):
    file = io.BytesIO()
    soundfile.write(file, audio, 16_000, "OPUS", format="OGG", compression_level=1.0)
    file.seek(0)
    return soundfile.read(file)[0][: len(audio)]


def telephone(audio):
    return signal.sosfilt(signal.butter(6, [300, 3400], "bandpass", fs=16_000, output="sos"), audio)


@pytest.mark.parametrize(
    ("scheme", "bound"), [("subtraction", 0.97), ("whnm", 0.97), ("cdcn", 0.9), ("vts", 0.85), ("enhance", 0.8)]
)
def test_noisy_speech_comes_closer_to_clean(speech, scheme, bound):
    noisy = speech + hiss(speech)
    assert distance(scheme, noisy, speech) < bound * distance("none", noisy, speech)


@pytest.mark.parametrize("scheme", ["cdcn", "vts", "enhance"])
@pytest.mark.parametrize("damage", [clipped, reverberant, coded, telephone])
def test_a_wrong_distortion_model_does_no_harm(speech, scheme, damage):
    damaged = damage(speech + hiss(speech, 20))
    assert distance(scheme, damaged, speech) < 1.05 * distance("none", damaged, speech)


@pytest.mark.parametrize("scheme", ["cdcn", "vts"])
def test_a_burst_of_noise_leaves_no_trace(speech, scheme):
    noisy, time = speech + hiss(speech, 20), np.arange(len(speech)) / 16_000
    burst = noisy + hiss(speech, -5) * ((time > 3) & (time < 6))
    clean, plain, calm = log_mel("none", speech), log_mel("none", burst), log_mel(scheme, noisy)
    cleaned = log_mel(scheme, burst)
    if scheme == "vts":  # CDCN's fixed variances take speech under so much noise for silence
        assert np.abs(cleaned - clean)[300:600].mean() < np.abs(plain - clean)[300:600].mean()
    assert np.abs(cleaned - clean)[800:1100].mean() < 1.15 * np.abs(calm - clean)[800:1100].mean()


@pytest.mark.parametrize("scheme", ["subtraction", "whnm", "cdcn", "vts"])
def test_clean_speech_is_left_alone(speech, scheme):
    assert np.mean(np.abs(log_mel(scheme, speech) - log_mel("none", speech)).max(axis=1) < 1e-3) > 0.9


@pytest.mark.parametrize("scheme", ["vts", "enhance"])
def test_a_quiet_talker_is_cleaned_as_well_as_a_loud_one(speech, scheme):
    """From the second word on. Until somebody talks, faint noise cannot be told from a clean background."""
    noisy, level = speech + hiss(speech), log_mel("none", speech).mean(axis=1)
    talk = (np.arange(len(level)) >= 110) & (level > level.min() + 3)  # the pauses are digital silence at any gain
    assert distance(scheme, noisy / 20, speech, talk) < 1.1 * distance(scheme, noisy, speech, talk)


def test_the_harmonic_weighting_keeps_a_voice_and_turns_noise_down():
    voice, noise = synthetic_voice(), hiss(synthetic_voice())
    assert np.abs(log_mel("whnm-fixed", voice) - log_mel("none", voice))[10:-10, 1:12].mean() < 0.2
    assert (log_mel("whnm-fixed", noise) - log_mel("none", noise)).mean() < -1


@pytest.mark.parametrize("scheme", FEATURE_SCHEMES)
def test_digital_silence_passes_unchanged(scheme):
    assert np.array_equal(log_mel(scheme, np.zeros(8000)), log_mel("none", np.zeros(8000)))


@pytest.mark.parametrize("scheme", ["subtraction", "whnm", "cdcn", "vts", "enhance"])
def test_the_faint_hiss_that_opens_a_clean_recording_is_left_alone(speech, scheme):
    audio = np.pad(speech[:48_000], (8000, 0))
    audio = audio + 5e-4 * np.random.default_rng(0).standard_normal(len(audio))
    np.testing.assert_allclose(log_mel(scheme, audio)[:50], log_mel("none", audio)[:50], atol=1e-3)


def test_the_network_changes_clean_speech_little(speech):
    assert distance("enhance", speech, speech) < 0.2 * distance("none", speech + hiss(speech), speech)


def test_smoothing_averages_the_correction_and_not_the_sound():
    sound, correction = np.random.default_rng(0).standard_normal((2, 50, 24)).astype(np.float32)
    pipeline = Pipeline([SmoothCorrection(0.5)], inputs=["log_mel", ESTIMATE])
    found = pipeline.process({"log_mel": sound, ESTIMATE: sound + correction})["clean_log_mel"]
    expected = sound + 0.5 * ndimage.convolve1d(correction, WEIGHTS, axis=0, mode="nearest")
    np.testing.assert_allclose(found[:-2], expected[:-2], atol=1e-5)


def test_an_unknown_scheme_is_refused_with_the_choices():
    with pytest.raises(RtspeechError, match=r"'wiener'.*cdcn, vts"):
        front_end("wiener", BUNDLED / "tiny")
