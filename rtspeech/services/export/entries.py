"""The kernels behind the C API. The C code around them checks arguments and formats results."""

from rtspeech.dsp.resample import n_due, resample
from rtspeech.engine import has_event, kernel, peek
from rtspeech.engine.ops import address_of, floats_at, words_at
from rtspeech.engine.rings import (
    read_events_at,
    read_samples,
    samples_waiting,
    write_events_at,
    write_samples,
)
from rtspeech.engine.runner import FINISHED, STARVED, Stream, run
from rtspeech.engine.structs import I64x2, Kind, layout
from rtspeech.recognition.word_events import LANGUAGE
from rtspeech.recognition.word_state import WordModel, WordState
from rtspeech.services.export.image import CHUNK, SEARCH_WORDS, Image, Session

# What a pull returns in place of a count.
NOT_YET, ENDED, FAILED = 0, -1, -2

_MODEL_WORDS = {field.name: field.word for field in layout(WordModel)}
LISTENERS, WANTED = _MODEL_WORDS["listeners"], _MODEL_WORDS["wanted"]
OFFSET_WORDS = tuple(field.word for field in layout(WordModel) if field.kind not in (Kind.SCALAR, Kind.PYTHON))
ACTIVE = next(field.word for field in layout(WordState) if field.name == "active")


@kernel
def _expand(runs: I64x2, address: int) -> None:
    words, start = words_at(address, runs[-1, 0]), 0
    for end, value in runs:
        words[start:end].fill(value)
        start = end


@kernel
def restore(image: Image, session_address: int, stream_address: int) -> None:
    """Make the two blocks those of a stream that has just begun."""
    _expand(image.session_runs, session_address)
    _expand(image.stream_runs, stream_address)


@kernel
def connect(image: Image, session: Session, steps_address: int) -> None:
    """Give each stage the addresses of its step and its model."""
    links = session.links
    for stage, step in enumerate(words_at(steps_address, len(links.steps))):
        links.steps[stage], links.models[stage] = step, address_of(image.models[stage])


@kernel
def push_samples(image: Image, session: Session, stream: Stream, rate: int, address: int, n: int) -> int:
    """Queue as many as fit, and return how many. `rate` is an index. Room is kept for what `end_samples` adds."""
    design, queue, samples, n_taken = image.filters[rate], stream.inputs[0].queue, floats_at(address, n), 0
    while n_taken < n and samples_waiting(queue) + 2 * n_due(design, CHUNK) <= len(queue.data):
        chunk = samples[n_taken : n_taken + CHUNK]
        write_samples(queue, session.resampled[: resample(session.resampler, design, chunk, session.resampled)])
        n_taken += len(chunk)
    return n_taken


@kernel
def end_samples(image: Image, session: Session, stream: Stream, rate: int) -> None:
    design = image.filters[rate]
    n = resample(session.resampler, design, session.silence[: design.phases.shape[1] // 2], session.resampled)
    write_samples(stream.inputs[0].queue, session.resampled[:n])


@kernel
def push_event(stream: Stream, address: int) -> int:
    return write_events_at(stream.event_inputs[0], address, 1)


@kernel
def close(stream: Stream) -> None:
    stream.closed = True


@kernel
def _tick(session: Session, stream: Stream) -> int:
    """1 if the clock moved on, or else why not."""
    status = run(stream, session.links, 1)
    return FAILED if status < 0 else ENDED if status == FINISHED else NOT_YET if status == STARVED else 1


@kernel
def pull_floats(session: Session, stream: Stream, address: int, capacity: int) -> int:
    """Run until `capacity` numbers are out or the input is used up, and return how many."""
    out, n, status = floats_at(address, capacity), 0, 1
    while status > 0:
        room = min(capacity, session.resampler.n_out - session.n_pulled) if session.keeps_length else capacity
        n += read_samples(stream.outputs[0].queue, out[n:room])
        if n == capacity:
            break
        status = _tick(session, stream)
    session.n_pulled += n
    return n if n and status != FAILED else status


@kernel
def pull_event(session: Session, stream: Stream, address: int) -> int:
    """Run until there is a row, and return 1."""
    events, status = stream.event_outputs[0], 1
    while status > 0 and not has_event(events):
        status = _tick(session, stream)
    return read_events_at(events, address, 1) if has_event(events) else status


@kernel
def name_offset(image: Image, kind: int, index: int) -> int:
    """Where a string lies in the image."""
    names = image.names[kind]
    return address_of(names.text) - address_of(image) + names.starts[index]


@kernel
def _own_search_model(session: Session) -> None:
    """Have the search use a copy of its model's top table, since the image is read-only and shared."""
    own, shared = session.search_model, session.links.models[session.search_stage]
    table = words_at(shared, SEARCH_WORDS)
    listeners = shared + table[LISTENERS]
    for word in range(SEARCH_WORDS):
        own[word] = table[word]
    for word in OFFSET_WORDS:
        own[word] += shared - address_of(own)
    own[LISTENERS] = 8 * SEARCH_WORDS
    for place in range(2):
        own[SEARCH_WORDS + place] = listeners + words_at(listeners, 2)[place] - address_of(own[SEARCH_WORDS:])
    session.links.models[session.search_stage] = address_of(own)


@kernel
def set_grammar(grammar: Image, session: Session, stream: Stream) -> int:
    """Put a grammar in the place that the search is not using, and return which; −1 while unread rows refer to it."""
    own, events = session.search_model, stream.event_outputs[0]
    spare = int(words_at(address_of(stream.stages[session.search_stage].state), ACTIVE + 1)[ACTIVE] != 1)
    if has_event(events) and peek(events)[LANGUAGE] == spare:
        return -1
    if session.links.models[session.search_stage] != address_of(own):
        _own_search_model(session)
    own[SEARCH_WORDS + spare] = address_of(grammar.models[spare]) - address_of(own[SEARCH_WORDS:])
    own[WANTED] = spare
    return spare
