"""The model file of an exported library: one relocatable block, which the C program maps or links in.

It holds each stage's model and the memory of a stream that has just begun. The library checks the header and then
trusts the rest, which `check` methods have seen before it was written.
"""

import hashlib
from collections.abc import Sequence

import numpy as np

from rtspeech.dsp.resample import RATES, Resampler, ResamplingFilter
from rtspeech.engine import Struct
from rtspeech.engine.fingerprint import fingerprint
from rtspeech.engine.runner import Links, Stream
from rtspeech.engine.structs import F32, I32, I64, U8, I64x2, layout, layout_text
from rtspeech.engine.tables import Block
from rtspeech.recognition.language import Language
from rtspeech.recognition.settings import SearchSettings
from rtspeech.recognition.word_search import WordSearch
from rtspeech.recognition.word_state import WordModel
from rtspeech.services.application import Application, Content

MAGIC = int.from_bytes(b"RTSIMAGE", "little")
HEADER_WORDS = 4
CHUNK = 256  # input samples that are resampled at a time
SEARCH_WORDS = sum(field.n_words for field in layout(WordModel))
WORD_NAMES, SLOT_NAMES, RULE_NAMES = range(3)


class Names(Struct):
    text: U8  # UTF-8 strings, each ended by a zero
    starts: I32


class Image(Struct):
    # The C code reads these first six words.
    magic: int
    build: int  # changes with the code that reads the file
    n_bytes: int
    checksum: int
    session_bytes: int
    stream_bytes: int
    session_runs: I64x2  # (end, value): the words of each block at the start of a stream
    stream_runs: I64x2
    models: tuple[Struct, ...]  # by stage; in a grammar file, its listener for either place in the search's model
    filters: tuple[ResamplingFilter, ...]
    names: tuple[Names, ...]  # of words and their slots by label, and of rules


class Session(Struct):
    """What a C stream has beside the pipeline's own memory."""

    links: Links
    resampler: Resampler
    resampled: F32
    silence: F32
    search_model: I64  # a copy of the search's top table and its list of listeners, which a new grammar changes
    search_stage: int
    keeps_length: bool  # whether the output is audio that must be as long as the input
    n_pulled: int = 0


def _digest(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr((layout_text(Image), parts)).encode()).digest()[:7], "little")


def build_id(application: Application) -> int:
    """The same for every target, so one model file serves them all."""
    steps = [fingerprint(processor.step) for processor in application.pipeline.processors]
    layouts = layout_text(Stream), layout_text(Session)
    return _digest(steps, layouts, application.takes.name, application.gives.name, application.output.width)


def grammar_id(search: WordSearch) -> int:
    room = SearchSettings.of(search.acoustic).grammar_max_active
    return _digest(fingerprint(search.step), tuple(search.acoustic.phones), search.period, room)


def _runs(memory: U8) -> I64x2:
    words = memory.view(np.int64)
    ends = np.append(np.flatnonzero(words[1:] != words[:-1]) + 1, len(words))
    return np.stack([ends, words[ends - 1]], axis=1)


def _strings(texts: Sequence[str]) -> Names:
    starts, text = {}, bytearray()
    for each in dict.fromkeys(texts):
        starts[each] = len(text)
        text += each.encode() + b"\0"
    return Names(np.frombuffer(text, np.uint8), np.array([starts[each] for each in texts], np.int32))


def _names(language: Language) -> tuple[Names, ...]:
    slots = ["\t".join(language.slots_of(label)) for label in range(len(language.words))]
    return _strings(language.words), _strings(slots), _strings(language.rules)


def _sealed(image: Image) -> U8:
    """The checksum is Σ (2i + 1)·word[i] mod 2⁶⁴ past the header: any change of one word shows."""
    memory = Block(image, copy=True).memory
    words = memory.view(np.uint64)
    body = words[HEADER_WORDS:]
    words[2:HEADER_WORDS] = len(memory), body @ np.arange(1, 2 * len(body), 2, dtype=np.uint64)
    return memory


def model_image(application: Application) -> tuple[U8, int]:
    """The file's bytes, and the bytes that a stream's two blocks take."""
    pipeline, gives_words = application.pipeline, application.gives is Content.WORDS
    pipeline_memory = pipeline.block.memory
    steps, models, total_ns, worst_ns = np.zeros((4, len(pipeline.processors)), np.int64)
    session = Session(
        Links(steps, models, 0, 0, np.zeros(2, np.int64), total_ns, worst_ns, np.zeros((0, len(steps)), np.int32)),
        Resampler.allocate(),
        np.zeros(2 * CHUNK, np.float32),
        np.zeros(CHUNK, np.float32),
        np.zeros(SEARCH_WORDS + 2, np.int64),
        [each is application.search for each in pipeline.processors].index(True) if gives_words else -1,
        application.takes is application.gives is Content.AUDIO,
    )
    session_memory = Block(session, copy=True).memory
    image = Image(
        MAGIC,
        build_id(application),
        0,
        0,
        len(session_memory),
        len(pipeline_memory),
        _runs(session_memory),
        _runs(pipeline_memory),
        tuple(pipeline.models),
        tuple(map(ResamplingFilter.design, RATES)) if application.takes is Content.AUDIO else (),
        _names(application.search.language) if gives_words else (),
    )
    return _sealed(image), len(session_memory) + len(pipeline_memory)


def grammar_image(search: WordSearch) -> U8:
    """A file that an exported recogniser with the same acoustic model can switch to."""
    listeners, no_runs = tuple(search.listener(search.language, n) for n in (0, 1)), np.zeros((0, 2), np.int64)
    return _sealed(
        Image(MAGIC, grammar_id(search), 0, 0, 0, 0, no_runs, no_runs, listeners, (), _names(search.language))
    )
