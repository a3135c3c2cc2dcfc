"""A pronunciation for any word: from the user's lexicon, from the bundled one, or worked out."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import chain, islice, product
from pathlib import Path
from typing import TYPE_CHECKING

from rtspeech.errors import RtspeechError, require
from rtspeech.recognition.lexicon import ENGLISH, ENGLISH_PHONES, Pronunciation, read_pronunciations, without_stress
from rtspeech.recognition.lexicon_compiled import CompiledLexicon
from rtspeech.recognition.numerals import NUMERAL, readings
from rtspeech.recognition.spelling import canonical, without_accents

if TYPE_CHECKING:
    from rtspeech.recognition.letter_to_sound import LetterToSound

MAX_WORD_CHARACTERS = 100
MAX_VARIANTS = 24  # of a word that is put together from parts
MAX_INITIALS = 4  # an unlisted word this short may be meant letter by letter

SYMBOLS = {"&": "and", "+": "plus", "%": "percent", "@": "at", "=": "equals", "°": "degrees", "#": "number"}

_PART = re.compile(
    rf"(?P<numeral>{NUMERAL})|(?P<letters>[a-z]+(?:'[a-z]+)*)|(?P<minus>^-(?=\d))|[-_./',:\s]|(?P<sign>.)"
)
# British spellings, and the American ones under which CMUdict lists them.
_RESPELLINGS = (("our", "or"), ("is(?=e|ing|ation)", "iz"), ("(?<=[bt])re(?=s?$)", "er"), ("ence", "ense"), ("ll", "l"))
_HISSING = frozenset(("S", "Z", "SH", "ZH", "CH", "JH"))
_VOICELESS = frozenset(("P", "T", "K", "F", "TH"))


class UnpronounceableError(RtspeechError):
    """A word is in no lexicon, and the rules cannot read it."""


class Pronouncer:
    """Pronounces words with `phones`, by default CMUdict's.

    The words of the file `lexicon` replace the bundled ones. For another language's phones, it is all there is.
    `english` is a folder that `rtspeech train lexicon` wrote.
    """

    def __init__(
        self, lexicon: str | Path | None = None, phones: Sequence[str] | None = None, *, english: Path = ENGLISH
    ) -> None:
        self._english = english
        self._numbers = {phone: number for number, phone in enumerate(ENGLISH_PHONES if phones is None else phones)}
        self._is_english = self._numbers.keys() >= set(ENGLISH_PHONES)
        self.own_words = {} if lexicon is None else read_pronunciations(lexicon, phones=self._numbers)
        if self._is_english:
            stressed = {phone + stress: self._numbers[phone] for phone in ENGLISH_PHONES for stress in "012"}
            self._numbers = stressed | self._numbers

    def pronounce(self, word: str) -> list[Pronunciation]:
        """The ways to say a word, the most usual first, with stress digits."""
        word = canonical(word)
        if listed := self._listed(word):
            return listed
        if not self._is_english:
            raise UnpronounceableError(f"{word[:40]!r} is not in the lexicon; add a line with its phones")
        if len(word) > MAX_WORD_CHARACTERS:
            raise UnpronounceableError(f"{word[:40]!r}… is longer than {MAX_WORD_CHARACTERS} characters")
        plain = without_accents(word).lower()
        return self._listed(plain) or self._listed(f"{plain}.") or self._from_parts(plain)

    def phone_ids(self, word: str) -> list[tuple[int, ...]]:
        """The distinct pronunciations as indices into `phones`."""
        numbers = self._numbers
        variants = (v if all(map(numbers.__contains__, v)) else without_stress(v) for v in self.pronounce(word))
        return list(dict.fromkeys(tuple(map(numbers.__getitem__, variant)) for variant in variants))

    def is_listed(self, word: str) -> bool:
        """Whether a lexicon has the word, so that no rule is needed."""
        return bool(self._listed(canonical(word)))

    def spell(self, letters: str) -> Pronunciation:
        """The names of the letters a to z, one after another."""
        names = [self._listed(f"{letter}.") for letter in letters]
        if not all(names):
            raise UnpronounceableError(f"the lexicon lacks the name of a letter of {letters!r}")
        return tuple(chain.from_iterable(variants[0] for variants in names))

    def _listed(self, word: str) -> list[Pronunciation]:
        return self.own_words.get(word) or (_lexicon(self._english).get(word, []) if self._is_english else [])

    def _from_parts(self, word: str) -> list[Pronunciation]:
        parts = []
        for match in _PART.finditer(word):
            if match["numeral"]:
                parts.append(self._numeral(match[0]))
            elif match["letters"]:
                parts.append(self._letters(match[0]))
            elif match["minus"] or match[0] in SYMBOLS:
                parts.append(self._listed(SYMBOLS.get(match[0], "minus")))
            elif match["sign"]:
                raise UnpronounceableError(f"cannot pronounce {match[0]!r} in {word!r}; add the word to a lexicon")
        if not parts:
            raise UnpronounceableError(f"cannot pronounce {word!r}; add it to a lexicon")
        return _joined(parts)

    def _numeral(self, numeral: str) -> list[Pronunciation]:
        """Each reading in its usual sounds first, so that a cap on variants loses no reading."""
        ways = [_joined([self.pronounce(word) for word in reading.split()]) for reading in readings(numeral)]
        return [variants[rank] for rank in range(MAX_VARIANTS) for variants in ways if rank < len(variants)]

    def _letters(self, word: str) -> list[Pronunciation]:
        if len(word) == 1:
            return [self.spell(word)]
        if listed := self._listed(word):
            return listed
        if word.endswith("'s"):
            return [with_s(stem) for stem in self._letters(word[:-2])]
        for british, american in _RESPELLINGS:
            if len(word) > MAX_INITIALS and (listed := self._listed(re.sub(f"(?<=..){british}", american, word))):
                return listed
        spelt = self.spell(word.replace("'", ""))
        if not re.search("[aeiouy]", word):
            return [spelt]
        from rtspeech.recognition.letter_to_sound import guess

        guessed = guess(_letter_to_sound(self._english), word) or spelt
        return [guessed, spelt] if len(word) <= MAX_INITIALS and guessed != spelt else [guessed]


def with_s(stem: Pronunciation) -> Pronunciation:
    """Add the ending of a plural or a possessive."""
    return stem + (("IH0", "Z") if stem[-1] in _HISSING else ("S",) if stem[-1] in _VOICELESS else ("Z",))


def _joined(parts: Iterable[list[Pronunciation]]) -> list[Pronunciation]:
    return list(dict.fromkeys(tuple(chain.from_iterable(way)) for way in islice(product(*parts), MAX_VARIANTS)))


@cache
def _lexicon(folder: Path) -> Mapping[str, list[Pronunciation]]:
    lexicon = CompiledLexicon(path := folder / "lexicon.rtm")
    require(set(without_stress(lexicon.phones[1:])) <= set(ENGLISH_PHONES), f"{path}: its phones are not CMUdict's")
    return lexicon


@cache
def _letter_to_sound(folder: Path) -> LetterToSound:
    from rtspeech.engine import store
    from rtspeech.recognition.letter_to_sound import LetterToSound

    return store.load(folder / "letter_to_sound.rtm", LetterToSound)
