"""The network model as it is stored, and the processors that turn audio into its scores."""

from pathlib import Path

from rtspeech.dsp.mel import LogMel
from rtspeech.dsp.normalisation import MeanNormaliser, MeanPrior
from rtspeech.dsp.residual_network import N_MELS
from rtspeech.dsp.spectrum import Spectrum
from rtspeech.engine import Processor, Struct
from rtspeech.errors import RtspeechError, require
from rtspeech.hmm.neural import NeuralScorer, Weights
from rtspeech.hmm.topology import Topology


class NeuralModel(Struct):
    phones: tuple[str, ...]
    topology: Topology
    prior: MeanPrior
    weights: Weights

    def check(self) -> None:
        require(len(self.phones) == len(self.topology.tied), "the phones do not match the topology")
        require(len(self.prior.mean) == N_MELS, "the prior mean has the wrong length")
        require(len(self.weights.output.weights) >= self.topology.n_columns, "the network does not match the topology")
        silence = self.weights.silence_columns.tolist()
        require(silence == self.topology.silence_columns.tolist(), "the silence states do not match the topology")

    def processors(self, folder: Path, compensate: str | None, gate: str | None) -> list[Processor]:
        if compensate not in (None, "none"):
            raise RtspeechError(
                f"{folder.name} is a network that was trained in noise, so its one compensation scheme is none; "
                f"use --model tiny for {compensate!r}"
            )
        scorer = NeuralScorer(self.weights, self.topology.n_columns, gate)
        return [Spectrum(), LogMel(n_mels=N_MELS), MeanNormaliser(self.prior, "log_mel"), scorer]
