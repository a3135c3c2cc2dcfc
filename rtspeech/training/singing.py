"""Speech made into singing, since the music that is free to train on has hardly any."""

import numpy as np
import scipy.ndimage

from rtspeech.dsp.hnm import HnmFrames, analyse, synthesise
from rtspeech.engine import TICK_SECONDS
from rtspeech.engine.structs import F32

SYLLABLE_TICKS = 45  # of voiced speech that one note takes, at the most
STRETCHES = (1.5, 2, 2, 3, 3, 4, 6)  # of a note against the speech
KEY_HZ, SCALE = (130, 330), (0, 2, 4, 5, 7, 9, 12)  # the scale is in semitones
GLIDE_TICKS, VIBRATO_HZ, MOST_VIBRATO = 9, (4.5, 6.5), 0.5  # semitones


def sung(speech: F32, rng: np.random.Generator) -> F32:
    """Each syllable's voiced part is held on a note."""
    f0, mel_cepstrum, voicing = analyse(speech)
    ticks = np.arange(len(f0))
    voiced_for = ticks - np.maximum.accumulate(np.where(f0 > 0, 0, ticks))
    note = np.cumsum(voiced_for % SYLLABLE_TICKS == 1)
    stretch = np.where(f0 > 0, rng.choice(STRETCHES, note[-1] + 1)[note], 1)
    held = np.repeat(ticks, np.diff(np.cumsum(stretch).astype(int), prepend=0))
    melody = scipy.ndimage.uniform_filter1d(rng.choice(SCALE, note[-1] + 1)[note[held]].astype(float), GLIDE_TICKS)
    phase = 2 * np.pi * rng.uniform(*VIBRATO_HZ) * TICK_SECONDS * np.arange(len(held))
    pitch = rng.uniform(*KEY_HZ) * 2 ** ((melody + rng.uniform(0, MOST_VIBRATO) * np.sin(phase)) / 12)
    return synthesise(HnmFrames(np.where(f0[held] > 0, pitch, 0).astype(np.float32), mel_cepstrum[held], voicing[held]))
