import numpy as np

from rtspeech.audio.files import read_audio
from rtspeech.dsp.hnm import analyse
from rtspeech.training import singing


def test_sung_speech_is_longer_and_keeps_to_the_scale(data, monkeypatch):
    monkeypatch.setattr(singing, "KEY_HZ", (220, 220))
    monkeypatch.setattr(singing, "MOST_VIBRATO", 0)
    speech = read_audio(sorted((data / "read").glob("*.flac"))[0])
    song = singing.sung(speech, np.random.default_rng(0))
    f0 = analyse(song).f0
    semitones = 12 * np.log2(f0[f0 > 0] / 220)
    assert len(song) > 1.3 * len(speech)
    assert np.mean(np.abs(semitones[:, None] - singing.SCALE).min(axis=1) < 0.2) > 0.7
