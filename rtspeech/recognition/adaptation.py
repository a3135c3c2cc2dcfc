"""Saving what a stream's front end has learnt of the talker, the channel and the noise, and starting from it.

Only floating-point fields are kept, less those that a state names in `transient`. Counters and positions start afresh,
so no file can lead a kernel out of bounds.
"""

import re
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from rtspeech.engine import Pipeline, Processor, Struct, store
from rtspeech.engine.structs import F64, Kind, layout
from rtspeech.errors import ModelError, require

# Fields of earlier releases' files that held nothing learnt, or belong to the first network of `enhance`.
RETIRED = re.compile(r"NeuralScorer\.|FrameCoder\.|Imputer\.|AdaptiveScorer\.(mllr\.no_prior|vts\.no_offsets)")


class Adaptation(Struct):
    fields: tuple[str, ...]  # the name and size of each
    values: F64

    def check(self) -> None:
        require((np.abs(self.values) <= np.finfo(np.float32).max).all(), "the adaptation holds numbers out of range")
        require(sum(map(_size, self.fields)) == len(self.values), "the adaptation's fields and values do not match")

    def parts(self) -> list[tuple[str, F64]]:
        return list(zip(self.fields, np.split(self.values, np.cumsum([*map(_size, self.fields)])), strict=False))

    @staticmethod
    def of(parts: Sequence[tuple[str, Any]]) -> Adaptation:
        values = np.concatenate([[], *(np.ravel(values) for _, values in parts)], dtype=np.float64)
        return Adaptation(tuple(name for name, _ in parts), values)


def _size(field: str) -> int:
    return int(field.rpartition("[")[2].removesuffix("]"))


def _float_fields(live: Any, start: Struct, prefix: str) -> Iterator[tuple[str, Any, str]]:
    kind: Any = type(start)
    for field in layout(kind):
        name = f"{prefix}.{field.name}"
        if field.name in getattr(kind, "transient", ()):
            continue
        if field.kind is Kind.STRUCT:
            yield from _float_fields(getattr(live, field.name), getattr(start, field.name), name)
        elif field.dtype.startswith("float"):
            yield f"{name}[{np.size(getattr(start, field.name))}]", live, field.name


def _fields(pipeline: Pipeline, stages: Sequence[Processor]) -> list[tuple[str, Any, str]]:
    return [each for stage in stages for each in _float_fields(pipeline.state(stage), stage.state(), stage.name)]


def current_adaptation(pipeline: Pipeline, stages: Sequence[Processor]) -> Adaptation:
    return Adaptation.of([(name, getattr(owner, attribute)) for name, owner, attribute in _fields(pipeline, stages)])


def _upgraded(saved: Adaptation, fresh: Adaptation) -> Adaptation:
    """The running means that `enhance` has in place of its FrameCoder start afresh."""
    parts = [part for part in saved.parts() if not RETIRED.match(part[0])]
    if coder := [i for i, name in enumerate(saved.fields) if name.startswith("FrameCoder.")]:
        added = fresh.parts()[coder[0] :][: len(fresh.fields) - len(parts)]
        if not added or not all(name.startswith("MeanNormaliser.") for name, _ in added):
            return saved
        parts[coder[0] : coder[0]] = added
    return Adaptation.of(parts)


def load_adaptation(path: str | PathLike[str], stages: Sequence[Processor]) -> Adaptation:
    fields = [each for stage in stages for each in _float_fields(stage.state(), stage.state(), stage.name)]
    fresh = Adaptation.of([(name, getattr(owner, attribute)) for name, owner, attribute in fields])
    adaptation = _upgraded(store.load(Path(path), Adaptation), fresh)
    if adaptation.fields != fresh.fields:
        raise ModelError(f"{path}: saved with another acoustic model or compensation scheme")
    return adaptation


def apply_adaptation(adaptation: Adaptation, pipeline: Pipeline, stages: Sequence[Processor]) -> None:
    for (_, owner, attribute), (_, values) in zip(_fields(pipeline, stages), adaptation.parts(), strict=True):
        setattr(owner, attribute, values.reshape(np.shape(getattr(owner, attribute)))[()])
