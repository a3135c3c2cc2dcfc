"""What CDCN and VTS know of clean speech: a mixture of Gaussians over log mel frames, and how channels vary.

The components also form a Markov chain, so that each frame's posterior is the next one's prior.
"""

from pathlib import Path

import numpy as np

from rtspeech.dsp.cepstrum import N_CEPSTRA
from rtspeech.dsp.gaussians import GROUP
from rtspeech.dsp.mel import N_MELS, mel_bank
from rtspeech.engine import Struct, store
from rtspeech.engine.structs import F32, F32x2, U16x2
from rtspeech.errors import require

FILE_NAME = "clean.rtm"
PEAK_QUANTILE = 0.9
CERTAIN = 65_535  # a transition's probability of 1


class CleanSpeech(Struct):
    weights: F32
    means: F32x2  # (component, band), at the training speakers' average channel
    variances: F32x2  # (component, band)
    cepstral_variances: F32x2  # (component, cepstrum)
    transitions: U16x2  # (from, to)
    channel_precision: F32x2  # (band, band): the inverse covariance of the training speakers' channels

    @property
    def talker_height(self) -> float:
        """How far the training speech's loud frames stand over digital silence, in the mean of the bands."""
        peaks = np.quantile(self.means, PEAK_QUANTILE, axis=0)
        return float(np.mean(peaks - np.log(mel_bank().floor)))

    def check(self) -> None:
        n = len(self.weights)
        require(n > 0 and n % GROUP == 0, f"the clean-speech mixture's size is not a multiple of {GROUP}")
        shapes = self.means.shape, self.variances.shape, self.cepstral_variances.shape, self.transitions.shape
        require(
            shapes == ((n, N_MELS), (n, N_MELS), (n, N_CEPSTRA), (n, n))
            and self.channel_precision.shape == (N_MELS, N_MELS),
            "an array of the clean-speech mixture has the wrong shape",
        )
        positive = self.weights, self.variances, self.cepstral_variances
        require(
            all(np.isfinite(values).all() for values in (*positive, self.means, self.channel_precision))
            and all((values > 0).all() for values in positive),
            "a number in the clean-speech mixture is out of range",
        )
        require(np.linalg.eigvalsh(self.channel_precision)[0] > 0, "the channel's precision is not positive definite")


def load_clean_speech(folder: Path) -> CleanSpeech:
    """From an acoustic model's folder."""
    return store.load(folder / FILE_NAME, CleanSpeech)
