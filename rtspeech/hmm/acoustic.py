"""Acoustic models as their users see them: phones, a topology, and processors from "audio" to "scores"."""

import functools
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rtspeech.dsp.residual_network import STEP_TICKS
from rtspeech.dsp.spectrum import FRAME_TICKS
from rtspeech.engine import Processor, store
from rtspeech.errors import ModelError
from rtspeech.hmm.adaptation.schemes import scheme_processors
from rtspeech.hmm.gmm_model import GmmModel
from rtspeech.hmm.neural_model import NeuralModel
from rtspeech.hmm.topology import Topology

BUNDLED = Path(__file__).parents[1] / "models"
DEFAULT_MODEL = "base"
GMM_FILE = "gmm.rtm"
NEURAL_FILE = "neural.rtm"
SEARCH_FILE = "search.json"


@dataclass(frozen=True, eq=False)
class AcousticModel:
    folder: Path
    scorer: GmmModel | NeuralModel
    period: int  # ticks a frame of scores
    search: dict[str, Any]  # settings of the search that were tuned for this model

    @property
    def phones(self) -> tuple[str, ...]:
        return self.scorer.phones

    @property
    def topology(self) -> Topology:
        return self.scorer.topology

    @property
    def catches_up(self) -> bool:
        """Whether it scores what came just before a gate opened, so that the gate needs no pre-roll."""
        return isinstance(self.scorer, NeuralModel)

    def processors(
        self, compensate: str | None = None, gate: str | None = None, *, feedback: bool = False
    ) -> list[Processor]:
        """`compensate` defaults to the model's best scheme. While the signal `gate` is 0, only silence scores.

        `feedback` says that the search will send its best path back, as "alignment", if a stage reads that.
        """
        if isinstance(self.scorer, GmmModel):
            return scheme_processors(self.scorer, self.folder, compensate, gate, feedback)
        return self.scorer.processors(self.folder, compensate, gate)


def bundled_models() -> dict[str, Path]:
    return {path.parent.name: path.parent for name in (GMM_FILE, NEURAL_FILE) for path in BUNDLED.glob(f"*/{name}")}


def load_acoustic_model(model: str | os.PathLike[str] | None = None) -> AcousticModel:
    """A bundled model by name, or the folder that `rtspeech train` wrote. Callers share one copy of it."""
    bundled = bundled_models()
    folder = bundled.get(str(model or DEFAULT_MODEL)) or Path(model or DEFAULT_MODEL).resolve()
    if not (folder / GMM_FILE).is_file() and not (folder / NEURAL_FILE).is_file():
        raise ModelError(f"{model}: not a folder with an acoustic model, nor one of {', '.join(sorted(bundled))}")
    return _load(folder, max(path.stat().st_mtime_ns for path in folder.glob("[!.]*")))


@functools.lru_cache(maxsize=4)
def _load(folder: Path, changed_ns: int) -> AcousticModel:
    """`changed_ns` is only part of the cache's key, so that a model trained anew is read anew."""
    if (folder / NEURAL_FILE).is_file():
        return AcousticModel(
            folder, store.load(folder / NEURAL_FILE, NeuralModel), STEP_TICKS, _search_settings(folder)
        )
    return AcousticModel(folder, store.load(folder / GMM_FILE, GmmModel), FRAME_TICKS, _search_settings(folder))


def _search_settings(folder: Path) -> dict[str, Any]:
    path = folder / SEARCH_FILE
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (ValueError, TypeError) as error:
        raise ModelError(f"{path}: not a JSON object ({error})") from None
