"""The `enhance` scheme: a small network says which bands the noise has masked, and fills in what the speech was there.

A recogniser of clean speech goes wrong in the masked bands, and a gain alone cannot restore those. Each step of a
residual network gives, for three frames and each mel band, a share m and a guess g, relative to the running mean ȳ:

    x̂ = y + σ(m) · (ȳ + 4·g − y)
"""

import functools
from dataclasses import dataclass, field
from pathlib import Path

from rtspeech.compensation.network import sigmoid
from rtspeech.compensation.noise import AUDIBLE, NOISE_WIDTH, Fade, fade_correction
from rtspeech.compensation.suppression import BUNDLED_NETWORK
from rtspeech.dsp.mel import N_MELS, LogMel
from rtspeech.dsp.normalisation import MeanNormaliser, MeanPrior
from rtspeech.dsp.residual_network import N_MELS as N_FINE_MELS
from rtspeech.dsp.residual_network import STEP_FRAMES, WINDOW_FRAMES, Activations, Network, advance, read_out
from rtspeech.dsp.spectrum import FRAME_TICKS
from rtspeech.engine import Bus, Port, Processor, Reads, Struct, Writes, copy, f32, kernel, store
from rtspeech.engine.structs import F32
from rtspeech.errors import require

BUNDLED_IMPUTATION = BUNDLED_NETWORK.with_name("features.rtm")
GUESS_SCALE = f32(4)  # brings the network's outputs near unit size
N_OUTPUTS = STEP_FRAMES * 2 * N_MELS
FINE, CENTRED = "fine_centred_log_mel", "centred_log_mel"  # the network's input, and y − ȳ


class Imputation(Struct):
    network: Network
    prior: MeanPrior
    fine_prior: MeanPrior

    def check(self) -> None:
        require(len(self.network.output.weights) >= N_OUTPUTS, "the network has too few outputs")
        require((len(self.prior.mean), len(self.fine_prior.mean)) == (N_MELS, N_FINE_MELS), "a prior does not fit")


class ImputerModel(Struct):
    network: Network
    fade: Fade


class ImputerBus(Bus):
    frames: F32
    log_mel: F32
    centred: F32
    noise: F32
    clean: F32


@functools.cache
def load_imputation(path: Path = BUNDLED_IMPUTATION) -> Imputation:
    return store.load(path, Imputation)


def imputer_inputs(imputation: Imputation) -> list[Processor]:
    """From the spectrum and "log_mel" to FINE and CENTRED."""
    return [
        LogMel(n_mels=N_FINE_MELS, target="fine_log_mel"),
        MeanNormaliser(imputation.fine_prior, "fine_log_mel", FINE),
        MeanNormaliser(imputation.prior, "log_mel", CENTRED),
    ]


@dataclass(frozen=True)
class Imputer(Processor):
    network: Network
    fade: Fade = field(default_factory=lambda: Fade(6.0, 7.5))  # later than the others: it harms less
    period = FRAME_TICKS

    @property
    def lookahead(self) -> int:
        return FRAME_TICKS * (STEP_FRAMES * (self.network.lookahead_steps + 1) - 1)

    def ports(self) -> dict[str, Port]:
        window = self.lookahead // FRAME_TICKS + 1
        return {
            "frames": Reads(FINE, N_FINE_MELS, WINDOW_FRAMES),
            "log_mel": Reads("log_mel", N_MELS, window),
            "centred": Reads(CENTRED, N_MELS, window),
            "noise": Reads("noise", NOISE_WIDTH, window),
            "clean": Writes("clean_log_mel", N_MELS),
        }

    def model(self) -> ImputerModel:
        return ImputerModel(self.network, self.fade)

    def state(self) -> Activations:
        return Activations.start(self.network)

    @staticmethod
    @kernel
    def step(state: Activations, model: ImputerModel, bus: ImputerBus) -> None:
        turn = (bus.tick // FRAME_TICKS + 1) % STEP_FRAMES
        if turn == 0:
            advance(model.network, state, bus.frames)
            read_out(model.network, state)
        copy(bus.log_mel[:N_MELS], bus.clean)
        if bus.noise[AUDIBLE]:
            outputs = state.hidden[turn * 2 * N_MELS :]
            for band in range(N_MELS):
                bus.clean[band] += sigmoid(outputs[band]) * (GUESS_SCALE * outputs[N_MELS + band] - bus.centred[band])
            fade_correction(model.fade, bus.noise, bus.log_mel, bus.clean)
