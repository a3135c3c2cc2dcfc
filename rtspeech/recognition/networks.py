"""Compile what a user asks for into a `Language`."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from os import PathLike
from pathlib import Path

import numpy as np

from rtspeech.engine import Struct
from rtspeech.engine.structs import I32, F32x2
from rtspeech.errors import RtspeechError, require
from rtspeech.hmm.network import Network
from rtspeech.hmm.network_builder import WordAutomaton, build_network
from rtspeech.recognition import automata
from rtspeech.recognition.arpa import load_ngram
from rtspeech.recognition.grammar import Grammar, load_grammar
from rtspeech.recognition.language import FILLER, LAST_OF_KEYWORD, LAST_OF_WAKE, WORD, Language
from rtspeech.recognition.language_cache import cached
from rtspeech.recognition.lexicon import ENGLISH_PHONES
from rtspeech.recognition.ngram_tables import MARKERS
from rtspeech.recognition.pronouncer import Pronouncer, UnpronounceableError
from rtspeech.recognition.spelling import split_words

log = logging.getLogger(__name__)

FilePath = str | PathLike[str]
GrammarSource = FilePath | Iterable[str] | Grammar

MAX_KEYWORDS = 1000
BIGRAM_WORDS = 5000  # the commonest words, from which the phone bigram is counted
BIGRAM_FLOOR = 0.03  # the share of a uniform distribution in it, so that names and nonsense can be spelt


class PhoneBigram(Struct):
    log_p: F32x2  # [last phone, next phone]; the row of silence is for the start of a word

    def check(self) -> None:
        require(self.log_p.shape[0] == self.log_p.shape[1], "the phone bigram is not square")


@dataclass(frozen=True)
class _Draft:
    """A language before its network is compiled. The lists are by label."""

    automaton: WordAutomaton
    words: list[str] = field(default_factory=list)
    pronunciations: list[list[tuple[int, ...]]] = field(default_factory=list)
    roles: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class LanguageCompiler:
    """Compiles for an acoustic model with `phones`. The words of the file `lexicon` replace the bundled ones."""

    phones: tuple[str, ...]
    lexicon: FilePath | None = None

    def dictation(self, lm: FilePath | None = None, wake: str | None = None) -> Language:
        """Any words, by the n-gram in the file `lm`, or by the bundled one."""

        def build() -> Language:
            log.info("Compiling the language model for the search (first run only)")
            ngram = load_ngram(None if lm is None else Path(lm))
            pronunciations = self._pronounce_what_can_be(ngram.words[len(MARKERS) :])
            pronunciations[:0] = [[] for _ in MARKERS]
            draft = _Draft(automata.from_ngram(ngram), [*ngram.words], pronunciations, [WORD] * len(ngram.words))
            return replace(self._compile(draft, wake), is_dictation=True)

        return cached(Language, build, (self.phones, wake), [lm, self.lexicon])

    def commands(self, source: GrammarSource, wake: str | None = None) -> Language:
        """The sentences of a JSGF file, a file of one phrase a line, or a list of phrases."""
        grammar = source if isinstance(source, Grammar) else load_grammar(source)
        automaton, word, mark = automata.from_grammar(grammar)
        try:
            pronunciations = [self.pronouncer.phone_ids(spelt) for spelt in grammar.words]
        except UnpronounceableError as error:
            raise UnpronounceableError(f"{source}: {error}" if isinstance(source, str | PathLike) else error) from None
        draft = _Draft(
            automaton, [grammar.words[w] for w in word], [pronunciations[w] for w in word], [WORD] * len(word)
        )
        language = self._compile(draft, wake)
        return replace(
            language,
            mark=_padded(mark, len(language.words), 0),
            slots=grammar.slots,
            mark_first=grammar.mark_first,
            mark_slots=grammar.mark_slots,
            rules=grammar.rules,
            final_rule=_padded(grammar.final_rule, len(language.network.states), -1),
        )

    def keywords(self, phrases: str | Iterable[str]) -> Language:
        """Phrases to spot among any other speech. In a string, commas part them."""
        listed = phrases.split(",") if isinstance(phrases, str) else phrases
        spoken = list(dict.fromkeys(tuple(words) for phrase in listed if (words := split_words(phrase))))
        if not 0 < len(spoken) <= MAX_KEYWORDS:
            raise RtspeechError(f"give 1 to {MAX_KEYWORDS} keywords, not {len(spoken)}")
        return replace(self._compile(self._spotting(_Draft(automata.nothing()), spoken, LAST_OF_KEYWORD)), spots=True)

    def phone_loop(self) -> Network:
        """Any phones, by a bigram."""
        return self._compile(self._spotting(_Draft(automata.nothing()), [], WORD)).network

    def sentence(self, words: Sequence[str]) -> Language:
        """Exactly these words."""
        labels = {word: label for label, word in enumerate(dict.fromkeys(words))}
        automaton = automata.chain(np.array([labels[word] for word in words], np.int32))
        pronunciations = [self.pronouncer.phone_ids(word) for word in labels]
        return self._compile(_Draft(automaton, [*labels], pronunciations, [WORD] * len(labels)))

    @cached_property
    def pronouncer(self) -> Pronouncer:
        return Pronouncer(None if self.lexicon is None else Path(self.lexicon), self.phones)

    def _pronounce_what_can_be(self, words: Sequence[str]) -> list[list[tuple[int, ...]]]:
        pronunciations, left_out = [], []
        for word in words:
            try:
                pronunciations.append(self.pronouncer.phone_ids(word))
            except UnpronounceableError:
                pronunciations.append([])
                left_out.append(word)
        if len(left_out) == len(words):
            raise RtspeechError(
                "no word of the language model can be pronounced; give a lexicon for this model's phones"
            )
        if left_out:
            examples = ", ".join(repr(word[:40]) for word in left_out[:5])
            log.warning("%d words of the language model have no pronunciation, such as %s", len(left_out), examples)
        return pronunciations

    def _spotting(self, draft: _Draft, phrases: Sequence[Sequence[str]], last_role: int) -> _Draft:
        bigram = cached(PhoneBigram, self._count_phone_pairs, self.phones, [self.lexicon]).log_p
        fillers: list[list[tuple[int, ...]]] = [[(phone,)] for phone in range(1, len(self.phones))]
        words = [word for phrase in phrases for word in phrase]
        roles = [role for phrase in phrases for role in [WORD] * (len(phrase) - 1) + [last_role]]
        return _Draft(
            automata.behind_fillers(draft.automaton, len(draft.words), bigram, [len(phrase) for phrase in phrases]),
            [*draft.words, *self.phones[1:], *words],
            [*draft.pronunciations, *fillers, *map(self.pronouncer.phone_ids, words)],
            [*draft.roles, *(FILLER for _ in fillers), *roles],
        )

    def _compile(self, draft: _Draft, wake: str | None = None) -> Language:
        if wake is not None:
            if not split_words(wake):
                raise RtspeechError(f"the wake phrase {wake!r} has no words")
            draft = self._spotting(draft, [split_words(wake)], LAST_OF_WAKE)
        return Language(
            network=build_network(draft.automaton, draft.pronunciations, len(self.phones)),
            words=tuple(draft.words),
            role=np.array(draft.roles, np.uint8),
            mark=np.zeros(len(draft.words), np.int32),
            slots=(),
            mark_first=np.zeros(2, np.int32),
            mark_slots=np.zeros(0, np.int32),
            rules=(),
            final_rule=np.zeros(0, np.int32),
            spots=wake is not None,
        )

    def _count_phone_pairs(self) -> PhoneBigram:
        """Phone pairs of English words in a row, drawn by their unigram; in any other language, all are alike."""
        n_phones = len(self.phones)
        counts = np.full((n_phones, n_phones), 1e-12)
        if set(ENGLISH_PHONES) <= set(self.phones):
            ngram = load_ngram()
            p = np.exp(ngram.arcs()[1][: len(ngram.words)])
            p[: len(MARKERS)] = 0
            for word in np.argsort(-p)[:BIGRAM_WORDS]:
                for pair in pairwise((0, *self.pronouncer.phone_ids(ngram.words[word])[0], 0)):
                    counts[pair] += p[word]
            counts[1:] += counts[1:, :1] * counts[0] / counts[0].sum()
        counts[:, 0] = 0
        p = (1 - BIGRAM_FLOOR) * counts / counts.sum(axis=1, keepdims=True) + BIGRAM_FLOOR / (n_phones - 1)
        return PhoneBigram(np.log(p).astype(np.float32))


@lru_cache(maxsize=4)
def phone_loop(phones: tuple[str, ...]) -> Network:
    """`LanguageCompiler.phone_loop`, shared by all streams."""
    return LanguageCompiler(phones).phone_loop()


def _padded(values: I32, length: int, filling: int) -> I32:
    return np.pad(values, (0, length - len(values)), constant_values=filling)
