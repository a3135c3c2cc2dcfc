"""From the name of a scheme, as `--compensate` takes it, to a GMM-HMM's processors.

SCHEME = BASE | BASE+mllr | BASE+mllr=PROFILE,    and `mllr` alone stands for `none+mllr`
"""

import functools
import re
from pathlib import Path

import numpy as np

from rtspeech.compensation.clean_speech import load_clean_speech
from rtspeech.compensation.noise import NOISE_WIDTH, NoiseEstimate
from rtspeech.compensation.schemes import FEATURE_SCHEMES, analysis, front_end
from rtspeech.dsp.deltas import Deltas
from rtspeech.engine import Processor, Reads, store
from rtspeech.engine.structs import F32, F32x4
from rtspeech.errors import RtspeechError, require
from rtspeech.hmm.adaptation import interpolation
from rtspeech.hmm.adaptation.blocks import Blocks, arrange, block_rows
from rtspeech.hmm.adaptation.environment import ENVIRONMENT_WIDTH, environment_processors
from rtspeech.hmm.adaptation.mllr import mllr_settings
from rtspeech.hmm.adaptation.model_vts import VtsSettings
from rtspeech.hmm.adaptation.profile import load_profile
from rtspeech.hmm.adaptation.scorer import Adaptation, AdaptiveScorer
from rtspeech.hmm.gmm import GmmScorer
from rtspeech.hmm.gmm_model import GmmModel, feature_processors

DEFAULT_SCHEME = "enhance"
DEFAULT_FILE = "default-scheme.txt"  # in the folder of a model that was trained for another
_SCHEME = re.compile(r"(?:(?P<base>[\w-]+)\+)?mllr(?:=(?P<profile>.+))?", re.IGNORECASE)


def usable_schemes(folder: Path) -> tuple[str, ...]:
    """Those that the model in `folder` can use, each with or without "+mllr"."""
    return (*FEATURE_SCHEMES, "model-vts", *(["interpolate"] * (folder / interpolation.FILE_NAME).exists()))


def default_scheme(folder: Path) -> str:
    path = folder / DEFAULT_FILE
    return path.read_text("utf-8-sig", "replace").strip() if path.exists() else DEFAULT_SCHEME


def scheme_processors(
    model: GmmModel, folder: Path, scheme: str | None, gate: str | None = None, feedback: bool = False
) -> list[Processor]:
    """From "audio" to "scores". With `feedback`, the caller's search must write the events "alignment"."""
    scheme = scheme or default_scheme(folder)
    mllr = _SCHEME.fullmatch(scheme)
    base = ((mllr["base"] or "none") if mllr else scheme).lower()
    if base not in usable_schemes(folder):
        reason = "it was trained without --conditions" if base == "interpolate" else "there is no such scheme"
        raise RtspeechError(
            f"{folder.name} cannot compensate with {scheme!r}: {reason}; "
            f"choose {', '.join(usable_schemes(folder))}, mllr, or SCHEME+mllr"
        )
    stages = _features(model, folder, base)
    if base in FEATURE_SCHEMES and not mllr:
        return [*stages, GmmScorer(model.mixtures, gate)]
    if not any(isinstance(stage, NoiseEstimate) for stage in stages):
        stages.append(NoiseEstimate("clean_log_mel"))
    blocks, models, snrs = _arranged(model, folder if base == "interpolate" else None)
    settings = mllr_settings(models[0], folder), VtsSettings.standard()
    adaptation = Adaptation(model.mixtures, blocks, models, snrs, *settings, bool(mllr), base == "model-vts", feedback)
    condition = Reads("environment", ENVIRONMENT_WIDTH) if base == "model-vts" else Reads("noise", NOISE_WIDTH)
    transforms = load_profile(Path(mllr["profile"]), model, folder.name) if mllr and mllr["profile"] else None
    return [*stages, AdaptiveScorer(adaptation, condition, gate, transforms)]


def _features(model: GmmModel, folder: Path, base: str) -> list[Processor]:
    if base == "model-vts":
        environment = environment_processors(load_clean_speech(folder), model.prior)
        return [*analysis(folder), *environment, Deltas("centred")]
    front = front_end("none" if base == "interpolate" else base, folder)
    return [*front, *feature_processors(model.prior, "clean_log_mel")]


@functools.lru_cache(maxsize=2)
def _arranged(model: GmmModel, conditions_folder: Path | None) -> tuple[Blocks, F32x4, F32]:
    """The blocks, each condition's Gaussians in them, and its SNR: one copy for all streams."""
    weights = model.weights.reshape(model.means.shape[:2]).astype(np.float32)
    blocks = arrange(weights, model.means, model.topology.silence_columns)
    clean = block_rows(blocks, weights, model.means, model.variances)
    if conditions_folder is None:
        return blocks, clean[None], np.zeros(1, np.float32)
    path = conditions_folder / interpolation.FILE_NAME
    conditions = store.load(path, interpolation.Conditions)
    fits = all(each.means.shape == each.variances.shape == model.means.shape for each in conditions.noisy)
    require(fits, f"{path}: the conditions belong to another model")
    noisy = [block_rows(blocks, weights, each.means, each.variances) for each in conditions.noisy]
    return blocks, np.stack([clean, *noisy]), conditions.snrs
