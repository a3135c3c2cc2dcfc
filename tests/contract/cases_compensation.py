import functools

from rtspeech.compensation.cdcn import Cdcn
from rtspeech.compensation.clean_speech import load_clean_speech
from rtspeech.compensation.noise import NoiseEstimate
from rtspeech.compensation.schemes import front_end
from rtspeech.compensation.subtraction import Subtraction
from rtspeech.compensation.suppression import Suppressor
from rtspeech.compensation.vts import Vts
from rtspeech.compensation.whnm import Whnm
from rtspeech.dsp.mel import LogMel
from rtspeech.dsp.pitch import PitchTracker
from rtspeech.dsp.spectrum import Spectrum
from rtspeech.engine.contract import Case
from rtspeech.hmm.acoustic import BUNDLED, load_acoustic_model

ANALYSIS = [Spectrum(), LogMel(), NoiseEstimate()]
clean = functools.partial(load_clean_speech, BUNDLED / "tiny")


def up_to(name):
    stages = load_acoustic_model("tiny").processors("model-vts+mllr")
    return stages[: [stage.name for stage in stages].index(name) + 1]


CASES = {
    "NoiseEstimate": lambda: Case(ANALYSIS, onset_tolerance_ticks=None),
    "Subtraction": lambda: Case([*ANALYSIS, Subtraction()]),
    "Whnm": lambda: Case([*ANALYSIS, PitchTracker(), Whnm()]),
    "Cdcn": lambda: Case([*ANALYSIS, Cdcn(clean())]),
    "Vts": lambda: Case([*ANALYSIS, Vts(clean())]),
    "SmoothCorrection": lambda: Case(front_end("subtraction", BUNDLED / "tiny")),
    "Suppressor": lambda: Case([Suppressor()]),
    "Imputer": lambda: Case(front_end("enhance", BUNDLED / "tiny")),
    "ReportingVts": lambda: Case(up_to("ReportingVts"), onset_tolerance_ticks=None),
    "EnvironmentEstimate": lambda: Case(up_to("EnvironmentEstimate"), onset_tolerance_ticks=None),
    "AdaptiveScorer": lambda: Case(up_to("AdaptiveScorer"), onset_tolerance_ticks=18),
}
