"""The "environment" signal: model VTS's first estimate of noise and channel, which needs no word from the search.

Feature VTS gives the noise. The model was trained on cepstra less their running mean, so the channel that it lacks
is that same running mean, taken over the cleaned cepstra. It is taken off the noisy cepstra and the noise, and not
added to the Gaussians, which are renewed too slowly to follow it. Clean speech is then scored as it was in training.
"""

from dataclasses import dataclass

from rtspeech.compensation.clean_speech import CleanSpeech
from rtspeech.compensation.noise import need
from rtspeech.compensation.noisy_mixture import Compensation, CompensationBus, NoisyMixture
from rtspeech.compensation.vts import Vts, compensate
from rtspeech.dsp.cepstrum import N_CEPSTRA, Cepstrum, CepstrumModel
from rtspeech.dsp.fastmath import add_scaled
from rtspeech.dsp.mel import N_MELS
from rtspeech.dsp.normalisation import MeanNormaliser, MeanPrior
from rtspeech.dsp.spectrum import FRAME_TICKS
from rtspeech.engine import Bus, Port, Processor, Reads, Struct, Writes, copy, f32, kernel
from rtspeech.engine.structs import F32

NOISE, NOISE_VARIANCE, ENVIRONMENT_WIDTH = 0, N_MELS, 2 * N_MELS  # in log mel
CLEAN_DROP = f32(20)  # the model has a clean recording's background in it already, so that is reported as no noise


class ReportBus(CompensationBus):
    report: F32


class EnvironmentBus(Bus):
    report: F32
    mfcc: F32
    clean: F32
    normalised: F32
    centred: F32
    environment: F32


@dataclass(frozen=True)
class ReportingVts(Vts):
    """Feature VTS, which also tells what it has found of the noise."""

    def ports(self) -> dict[str, Port]:
        return {**super().ports(), "report": Writes("vts_noise", ENVIRONMENT_WIDTH)}

    @staticmethod
    @kernel
    def step(state: NoisyMixture, model: Compensation, bus: ReportBus) -> None:  # type: ignore[override]
        compensate(state, model, bus.log_mel, bus.noise, bus.clean)
        cleanness = f32(1) - need(model.fade, bus.noise)
        for band in range(N_MELS):
            bus.report[NOISE + band] = state.environment.noise[band] - CLEAN_DROP * cleanness * cleanness
        copy(state.environment.noise_variance, bus.report[NOISE_VARIANCE:])


@dataclass(frozen=True)
class EnvironmentEstimate(Processor):
    period = FRAME_TICKS

    def ports(self) -> dict[str, Port]:
        return {
            "report": Reads("vts_noise", ENVIRONMENT_WIDTH),
            "mfcc": Reads("mfcc", N_CEPSTRA),
            "clean": Reads("clean_mfcc", N_CEPSTRA),
            "normalised": Reads("normalised", N_CEPSTRA),
            "centred": Writes("centred", N_CEPSTRA),
            "environment": Writes("environment", ENVIRONMENT_WIDTH),
        }

    def model(self) -> CepstrumModel:
        return Cepstrum().model()

    @staticmethod
    @kernel
    def step(state: Struct, model: CepstrumModel, bus: EnvironmentBus) -> None:
        copy(bus.report, bus.environment)
        for i in range(N_CEPSTRA):
            channel = bus.clean[i] - bus.normalised[i]
            bus.centred[i] = bus.mfcc[i] - channel
            add_scaled(-channel, model.dct[i], bus.environment[NOISE:])


def environment_processors(clean: CleanSpeech, prior: MeanPrior) -> list[Processor]:
    """From "log_mel" and "noise" to "environment" and the cepstra "centred"."""
    cepstra = Cepstrum(), Cepstrum("clean_log_mel", "clean_mfcc")
    return [ReportingVts(clean), *cepstra, MeanNormaliser(prior, "clean_mfcc"), EnvironmentEstimate()]
