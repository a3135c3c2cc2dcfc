"""Every kind of model file, with each field damaged in turn: it is refused, or it runs within its arrays.

A read out of bounds shows only with RTSPEECH_BOUNDSCHECK=1, which is how CI runs this file.
"""

import copy
import json
import math

import numpy as np
import pytest

from rtspeech import Decoder, Encoder, Pipeline, Recognizer, Synthesizer
from rtspeech.audio.files import read_audio
from rtspeech.compensation.suppression import Suppressor
from rtspeech.dsp.pitch import PitchTracker
from rtspeech.dsp.spectrum import Spectrum
from rtspeech.engine import store
from rtspeech.engine.tables import aligned
from rtspeech.errors import KernelError, RtspeechError
from rtspeech.hmm.acoustic import BUNDLED, load_acoustic_model
from rtspeech.hmm.adaptation.interpolation import Condition, Conditions
from rtspeech.hmm.adaptation.mllr import Transforms
from rtspeech.hmm.adaptation.profile import save_profile
from rtspeech.recognition import language_cache
from rtspeech.recognition.arpa import read_arpa, save_ngram
from rtspeech.recognition.gate import GateNetwork, SpeechGate
from rtspeech.recognition.pronouncer import Pronouncer
from rtspeech.services.sample import SAMPLE_CLIP
from tests.recognition.test_arpa import ARPA
from tests.synthesis.spoken_inventory import spoken_inventory

SPEECH = read_audio(SAMPLE_CLIP)[8_000:20_000]


def places(value, route=()):
    """The route to each field of a header; of a list of structs, to the list and into its last."""
    if isinstance(value, dict):
        for name, member in value.items():
            yield from places(member, (*route, name))
        return
    yield route
    if isinstance(value, list) and value and isinstance(value[-1], dict):
        yield from places(value[-1], (*route, -1))


def is_array(value):
    return isinstance(value, list) and len(value) == 3 and isinstance(value[1], list)


def other_values(value):
    if is_array(value):
        dtype, shape, offset = value
        shapes = ([*shape[:i], n, *shape[i + 1 :]] for i, size in enumerate(shape) for n in {0, max(size - 1, 0)})
        return [[dtype, each, offset] for each in shapes]
    if isinstance(value, list):
        return [[], value[:-1], value + value[-1:], ["?"] * len(value), [0] * len(value)]
    if isinstance(value, float):
        return [0, -1, 1e30, math.inf]
    return [0, -1, value + 1, 2**31] if isinstance(value, int) else [None]


def wild_numbers(dtype):
    if dtype.startswith("float"):
        return [0, -1, np.finfo(dtype).max, np.nan]
    return [0, np.iinfo(dtype).max, np.iinfo(dtype).min]


def joined(header, arrays):
    text = json.dumps(header).encode()
    prefix = store.MAGIC + len(text).to_bytes(8, "little") + text
    return prefix.ljust(aligned(len(prefix))) + arrays


def damaged_files(content):
    """What was done, and the file. Wild numbers replace a seeded half of an array."""
    end = store.PREFIX_BYTES + int.from_bytes(content[len(store.MAGIC) : store.PREFIX_BYTES], "little")
    header, arrays, rng = (
        json.loads(content[store.PREFIX_BYTES : end]),
        content[aligned(end) :],
        np.random.default_rng(0),
    )
    header.pop("checksum", None)  # files need not have one
    content = joined(header, arrays)
    start = len(content) - len(arrays)
    for *route, name in places(copy.deepcopy(header["fields"]), ("fields",)):
        owner, where = header, ".".join(map(str, [*route[1:], name]))
        for step in route:
            owner = owner[step]
        value = owner[name]
        for owner[name] in other_values(value):
            yield f"{where} = {owner[name]!r:.40}", joined(header, arrays)
        owner[name] = value
        for number in wild_numbers(value[0]) if is_array(value) else ():
            changed = bytearray(content)
            array = np.frombuffer(changed, value[0], math.prod(value[1]), start + value[2])
            array[rng.integers(2, size=len(array), dtype=bool)] = number
            yield f"{where} holds {number}", changed


def recognise(adaptation=None, **options):
    recognizer = Recognizer(**options)
    if adaptation:
        recognizer.load_adaptation(adaptation)
    return [result.confidence for result in recognizer.push(SPEECH) + recognizer.flush() if result.final]


def with_model(compensate=None):
    return lambda path: recognise(model=path.parent, compensate=compensate, grammar=["the water"])


def speak(method):
    return lambda path: np.concatenate(list(Synthesizer(path.parent, method=method).stream("Oh, fish.")))


def carry(path):
    encoder, decoder = Encoder(tables=path.parent, words=False), Decoder(tables=path.parent)
    return np.concatenate([*map(decoder.push, encoder.push(SPEECH) + encoder.flush()), decoder.flush()])


def pronounce(path):
    return [len(Pronouncer(english=path.parent).phone_ids(word)) for word in ("water", "zonk's", "blimq", "21st")]


def gate(path):
    stages = SpeechGate(network=store.load(path, GateNetwork)).with_features()
    return Pipeline([Spectrum(), *stages]).process(SPEECH)["speech"]


def save_conditions(path):
    model = load_acoustic_model("tiny").scorer
    store.save(path, Conditions(40.0, (Condition(10.0, model.means, model.variances),)))


def save_small_ngram(path):
    path.with_suffix(".arpa").write_text(ARPA)
    save_ngram(read_arpa(path.with_suffix(".arpa")), path)


# The file, in the bundled folder that it needs around it; how to use it; and how to make it if none is bundled.
KINDS = {
    "network": ("base/neural.rtm", with_model(), None),
    "gmm": ("tiny/gmm.rtm", with_model("model-vts+mllr"), None),
    "clean speech": ("tiny/clean.rtm", with_model("vts"), None),
    "speakers": ("tiny/speakers.rtm", with_model("mllr"), None),
    "conditions": ("tiny/conditions.rtm", with_model("interpolate"), save_conditions),
    "profile": (
        "tiny/me.rtm",
        lambda path: recognise(compensate=f"mllr={path}", grammar=["the water"]),
        lambda path: save_profile(path, Transforms.identity(), load_acoustic_model("tiny").scorer, "tiny"),
    ),
    "adaptation": (
        "tiny/room.rtm",
        lambda path: recognise(path, model="tiny", grammar=["the water"]),
        lambda path: Recognizer(model="tiny", grammar=["the water"]).save_adaptation(path),
    ),
    "n-gram": ("english/small.rtm", lambda path: recognise(lm=path), save_small_ngram),
    "lexicon": ("english/lexicon.rtm", pronounce, None),
    "letter-to-sound": ("english/letter_to_sound.rtm", pronounce, None),
    "voice": ("slt/voice.rtm", speak("hmm"), None),
    "units": (
        "slt/units.rtm",
        lambda path: [*speak("units")(path), *speak("hybrid")(path)],
        lambda path: store.save(path, spoken_inventory()),
    ),
    "vocoder": ("vocoder/tables.rtm", carry, None),
    "enhancer": (
        "enhancer/gains.rtm",
        lambda path: Pipeline([Suppressor(network=path)]).process(SPEECH)["enhanced"],
        None,
    ),
    "pitch": ("pitch/scorer.rtm", lambda path: Pipeline([PitchTracker(scorer=path)]).process(SPEECH)["f0"], None),
    "gate": ("gate/gate.rtm", gate, None),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_model_is_refused_or_runs_within_bounds(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(language_cache, "folder", lambda: tmp_path)
    name, use, make = KINDS[kind]
    original = BUNDLED / name
    if make:
        make(made := tmp_path / "made.rtm")

    def attempt(number, content):
        path = tmp_path / str(number) / original.name  # a folder each, since loaded models are remembered by path
        path.parent.mkdir()
        for other in set(original.parent.iterdir()) - {original}:
            path.with_name(other.name).symlink_to(other)
        path.write_bytes(content)
        try:
            use(path)
        finally:
            path.unlink()

    content, faults, n_refused = (made if make else original).read_bytes(), [], 0
    attempt("whole", content)
    for number, (damage, damaged) in enumerate(damaged_files(content)):
        try:
            attempt(number, damaged)
        except Exception as error:
            n_refused += 1
            if isinstance(error, KernelError) or not isinstance(error, RtspeechError):
                faults.append(f"{damage}: {error!r:.100}")
    assert not faults, "\n".join(faults)
    assert n_refused
