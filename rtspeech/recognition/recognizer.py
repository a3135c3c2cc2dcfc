"""`Recognizer`: audio in, words out while the person is still talking."""

import copy
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from rtspeech.audio import SAMPLE_RATE
from rtspeech.audio.conditioning import Conditioner
from rtspeech.engine import Pipeline, store
from rtspeech.engine.pipeline import Outputs
from rtspeech.errors import RtspeechError
from rtspeech.hmm.acoustic import AcousticModel, load_acoustic_model
from rtspeech.recognition.adaptation import Adaptation, apply_adaptation, current_adaptation, load_adaptation
from rtspeech.recognition.gate import PRE_ROLL_TICKS, SpeechGate
from rtspeech.recognition.language import Language
from rtspeech.recognition.networks import FilePath, GrammarSource, LanguageCompiler
from rtspeech.recognition.results import Result, ResultReader
from rtspeech.recognition.word_search import Endpoints, WordSearch

COMPENSATED_MODEL = "tiny"  # the schemes assume a model of clean speech
EASY_BACKLOG_SECONDS = 0.25
LEAST_EFFORT = 0.15


class Recognizer:
    """Recognises one stream of audio at a time.

    It listens for the sentences of `grammar` (a JSGF file, a file of phrases, or a list of them), or for `keywords`
    among other speech, or else takes dictation with the n-gram in the file `lm`, by default the bundled one. With
    `wake`, only what follows that phrase counts. An utterance whose confidence is below `threshold` is "no_match".
    `lexicon` is a file of pronunciations in CMUdict's form. With `gate`, the acoustic model rests while nobody talks.
    """

    def __init__(
        self,
        sample_rate: int = SAMPLE_RATE,
        *,
        grammar: GrammarSource | None = None,
        keywords: str | Iterable[str] | None = None,
        lm: FilePath | None = None,
        wake: str | None = None,
        threshold: float | None = None,
        model: FilePath | AcousticModel | None = None,
        compensate: str | None = None,
        lexicon: FilePath | None = None,
        endpoints: Endpoints | None = None,
        gate: bool = True,
    ) -> None:
        if sum(choice is not None for choice in (grammar, keywords, lm)) > 1:
            raise RtspeechError("choose one of a grammar, keywords and a language model")
        if keywords is not None and wake is not None:
            raise RtspeechError("a wake phrase opens a grammar or dictation; keywords need none")
        self._conditioner = Conditioner(sample_rate)
        self._sample_rate, self._wake = sample_rate, wake
        if model is None and compensate not in (None, "none"):
            model = COMPENSATED_MODEL
        self.model = model if isinstance(model, AcousticModel) else load_acoustic_model(os.fspath(model or "") or None)
        self._front_end = self.model.processors(compensate, gate="speech" if gate else None, feedback=True)
        self._compiler = LanguageCompiler(tuple(self.model.phones), lexicon)
        if grammar is not None:
            language = self._compiler.commands(grammar, wake)
        else:
            language = self._compiler.dictation(lm, wake) if keywords is None else self._compiler.keywords(keywords)
        feeds_back = any(port.signal == "alignment" for stage in self._front_end for port in stage.ports().values())
        self.search = WordSearch(self.model, language, threshold, endpoints or Endpoints(), feeds_back)
        speech_gate = SpeechGate(self.model.period, PRE_ROLL_TICKS if gate and not self.model.catches_up else 0)
        self._stages = [*self._front_end, *speech_gate.with_features(), self.search]
        self._listening = self.search.model()
        self._adaptation: Adaptation | None = None
        self._has_ended = False
        self._open()

    def _open(self) -> None:
        self.pipeline = Pipeline(self._stages, outputs=["words"])
        self.pipeline.set_model(self.search, self._listening)
        self.reset()

    @property
    def latency(self) -> float:
        """Seconds from a sound to the search having heard it. A final result waits for its endpoint as well."""
        return self._conditioner.latency + self.pipeline.latency

    @property
    def languages(self) -> list[Language]:
        """The two languages to which the rows of the pipeline's "words" can refer."""
        return [listener.language for listener in self._listening.listeners]

    def push(self, chunk: ArrayLike) -> list[Result]:
        """Take any number of samples, int16 or float within ±1, and return the partial and final results they bring."""
        if self._has_ended:
            self.reset()
        return self._read(self.pipeline.push(self._conditioner.push(chunk)))

    def flush(self) -> list[Result]:
        """End the stream and return what was still to come. The next `push` starts a new one, at time 0."""
        if self._has_ended:
            return []
        results = self._read(self.pipeline.push(self._conditioner.flush())) + self._read(self.pipeline.drain())
        self._has_ended = True
        return results

    def reset(self) -> None:
        """Forget the stream. The grammar, and an adaptation that was loaded, stay."""
        self._conditioner.reset()
        self.pipeline.reset()
        self._reader = ResultReader(self.model.phones)
        self._has_ended = False
        if self._adaptation is not None:
            apply_adaptation(self._adaptation, self.pipeline, self._front_end)

    def rewind(self) -> None:
        """Start a new stream that knows what this one has learnt, for another pass over the same recording."""
        learnt = current_adaptation(self.pipeline, self._front_end)
        self.reset()
        apply_adaptation(learnt, self.pipeline, self._front_end)

    def set_grammar(self, grammar: GrammarSource) -> None:
        """Listen for another grammar from the next utterance on. One that has begun ends under the old grammar."""
        spare = int(self.pipeline.state(self.search).active != 1)
        listeners = list(self._listening.listeners)
        listeners[spare] = self.search.listener(self._compiler.commands(grammar, self._wake), spare)
        self._listening = replace(self._listening, listeners=tuple(listeners), wanted=spare)
        self.pipeline.set_model(self.search, self._listening)

    def keep_up(self, backlog_seconds: float) -> None:
        """Say how far a live stream is behind. Past 0.25 s the search narrows, until it has caught up."""
        effort = max(EASY_BACKLOG_SECONDS / max(backlog_seconds, EASY_BACKLOG_SECONDS), LEAST_EFFORT)
        state = self.pipeline.state(self.search)
        if state.active >= 0:
            listener = self._listening.listeners[state.active]
            state.search.max_active = max(round(effort * listener.max_active), 1)
            state.search.beam = listener.beam * effort**0.25  # a little less beam prunes many more tokens

    def clone(self, sample_rate: int | None = None) -> Recognizer:
        """A recogniser for another stream, which shares this one's models and its compiled grammar."""
        twin = copy.copy(self)
        twin._sample_rate = self._sample_rate if sample_rate is None else sample_rate
        twin._conditioner = Conditioner(twin._sample_rate)
        twin._open()
        return twin

    def save_adaptation(self, path: FilePath) -> None:
        """Write what the front end has learnt from the current stream, or from the one just flushed."""
        store.save(os.fspath(path), current_adaptation(self.pipeline, self._front_end))

    def load_adaptation(self, path: FilePath) -> None:
        """Start a new stream, and every later one, from what `save_adaptation` wrote."""
        self._adaptation = load_adaptation(path, self._front_end)
        self.reset()

    def _read(self, outputs: Outputs) -> list[Result]:
        if not len(outputs["words"]):
            return []
        return self._reader.read(outputs["words"].tolist(), self.languages)


def listen(
    *,
    device: str | int | None = None,
    channel: int | None = None,
    partials: bool = False,
    recognizer: Recognizer | None = None,
    **options: Any,
) -> Iterator[Result]:
    """Yield the utterances that the microphone hears, and with `partials` the words so far as well.

    `options` are `Recognizer`'s. To call `set_grammar` in the loop, give a 16 kHz `recognizer` of your own instead.
    """
    from rtspeech.audio.devices import Microphone

    if recognizer is not None and (options or recognizer._sample_rate != SAMPLE_RATE):
        raise RtspeechError(f"give listen() either options, or a recognizer for {SAMPLE_RATE} Hz")
    recognizer = recognizer or Recognizer(**options)
    with Microphone(device, channel=channel) as microphone:
        for block in microphone:
            recognizer.keep_up(len(block) / SAMPLE_RATE)
            yield from (result for result in recognizer.push(block) if result.final or partials)
