"""The front end of each scheme that works on features: from "audio" to "clean_log_mel"."""

from pathlib import Path

from rtspeech.compensation.cdcn import Cdcn
from rtspeech.compensation.clean_speech import load_clean_speech
from rtspeech.compensation.imputation import Imputer, imputer_inputs, load_imputation
from rtspeech.compensation.noise import NoiseEstimate
from rtspeech.compensation.smoothing import ESTIMATE, SmoothCorrection
from rtspeech.compensation.subtraction import Subtraction
from rtspeech.compensation.vts import Vts
from rtspeech.compensation.whnm import Whnm
from rtspeech.dsp.mel import LogMel
from rtspeech.dsp.pitch import PitchTracker
from rtspeech.dsp.spectrum import Spectrum
from rtspeech.engine import Processor
from rtspeech.errors import RtspeechError

FEATURE_SCHEMES = ("none", "subtraction", "whnm", "whnm-fixed", "cdcn", "vts", "enhance")
MIXTURE_STRENGTH = 0.9  # the mixture errs toward silence, so a little less than its correction makes fewer word errors


def analysis(folder: Path) -> list[Processor]:
    """From "audio" to "log_mel" and "noise"."""
    return [Spectrum(), LogMel(), NoiseEstimate(talker_height=load_clean_speech(folder).talker_height)]


def front_end(scheme: str, folder: Path) -> list[Processor]:
    """`folder` is the acoustic model's, which holds its mixture of clean speech."""
    match scheme:
        case "none":
            return [Spectrum(), LogMel(target="clean_log_mel")]
        case "subtraction":
            return [*analysis(folder), Subtraction(target=ESTIMATE), SmoothCorrection()]
        case "whnm":
            return [*analysis(folder), PitchTracker(), Whnm(target=ESTIMATE), SmoothCorrection()]
        case "whnm-fixed":
            return [*analysis(folder), PitchTracker(), Whnm(follows_snr=False)]
        case "cdcn":
            return [
                *analysis(folder),
                Cdcn(load_clean_speech(folder), target=ESTIMATE),
                SmoothCorrection(MIXTURE_STRENGTH),
            ]
        case "vts":
            return [
                *analysis(folder),
                Vts(load_clean_speech(folder), target=ESTIMATE),
                SmoothCorrection(MIXTURE_STRENGTH),
            ]
        case "enhance":
            return [*analysis(folder), *imputer_inputs(load_imputation()), Imputer(load_imputation().network)]
    raise RtspeechError(f"there is no compensation scheme {scheme!r} for features: choose {', '.join(FEATURE_SCHEMES)}")
