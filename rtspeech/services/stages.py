"""The stages that a pipeline file can name: the package's own, and those that installed packages add.

A stage is a callable whose annotated parameters are its options, and which returns a processor or a list of them.
"""

from collections.abc import Callable, Sequence
from importlib.metadata import entry_points
from pathlib import Path

from rtspeech.compensation.enhancer import Enhancer
from rtspeech.dsp.cepstrum import Cepstrum
from rtspeech.dsp.hnm import HnmAnalyser, HnmSynthesiser
from rtspeech.dsp.mel import LogMel
from rtspeech.dsp.pitch import PitchTracker
from rtspeech.dsp.spectrum import Spectrum
from rtspeech.engine import Processor
from rtspeech.engine.c_plugin import CPlugin, PluginError
from rtspeech.errors import WiringError
from rtspeech.hmm.acoustic import bundled_models
from rtspeech.recognition.recognizer import Recognizer
from rtspeech.vocoder.decoder import Decoder
from rtspeech.vocoder.encoder import Encoder

ENTRY_POINT_GROUP = "rtspeech.processors"

Stage = Callable[..., Processor | Sequence[Processor]]


def _model(path: Path | None) -> Path | None:
    """A folder beside the pipeline file, or else a bundled model of that name."""
    return path if path is None or path.is_dir() else bundled_models().get(path.name, path)


def _recognizer(
    grammar: Path | None = None,
    keywords: str | None = None,
    lm: Path | None = None,
    wake: str | None = None,
    threshold: float | None = None,
    model: Path | None = None,
    compensate: str | None = None,
    lexicon: Path | None = None,
) -> Sequence[Processor]:
    model = _model(model)
    return Recognizer(**locals()).pipeline.processors


def _encoder(
    bit_rate: int = 350, packet_seconds: float | None = None, words: bool = False, model: Path | None = None
) -> Sequence[Processor]:
    return Encoder(bit_rate, packet_seconds, words=words, model=_model(model)).pipeline.processors


def _hnm_synthesis(pitch: float = 1.0, timbre: float = 1.0) -> Processor:
    return HnmSynthesiser(pitch=pitch, timbre=timbre)


BUILT_IN: dict[str, Stage] = {
    "spectrum": lambda: Spectrum(),
    "log_mel": lambda: LogMel(),
    "cepstrum": lambda: Cepstrum(),
    "pitch": lambda: PitchTracker(),
    "hnm_analysis": lambda: HnmAnalyser(),
    "hnm_synthesis": _hnm_synthesis,
    "enhancer": lambda: Enhancer().pipeline.processors,
    "recognizer": _recognizer,
    "encoder": _encoder,
    "decoder": lambda: Decoder().pipeline.processors,
    "c": CPlugin,
}


def find_stage(name: str) -> Stage:
    """Only the plugin that is named gets imported, and none can take the place of a built-in stage."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    installed = entry_points(group=ENTRY_POINT_GROUP)
    if name not in installed.names:
        raise WiringError(
            f"no stage is called {name!r} (there are: {', '.join(sorted({*BUILT_IN, *installed.names}))})"
        )
    try:
        return installed[name].load()
    except Exception as error:  # importing someone else's module may raise anything
        raise PluginError(f"cannot load {installed[name].value}: {type(error).__name__}: {error}") from None
