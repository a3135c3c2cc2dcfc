"""From a corpus's text to phones."""

import functools
import logging
from collections.abc import Sequence
from pathlib import Path

from rtspeech.errors import RtspeechError
from rtspeech.hmm.topology import MAX_PHONES, SILENCE_NAME
from rtspeech.recognition.lexicon import ENGLISH_PHONES, read_pronunciations, without_stress
from rtspeech.recognition.pronouncer import Pronouncer, UnpronounceableError
from rtspeech.training.corpus import Utterance
from rtspeech.training.state_graph import Pronunciations

log = logging.getLogger(__name__)

MAX_WORDS = 600  # more than anyone says in the longest recording; the trellis grows with them


def phone_set(lexicon: Path | None) -> tuple[str, ...]:
    """Silence and then English's phones, unless the lexicon uses others: then it defines the language."""
    entries = read_pronunciations(lexicon).values() if lexicon else ()
    used = {phone for variants in entries for phones in variants for phone in without_stress(phones)} - {SILENCE_NAME}
    if len(used) >= MAX_PHONES:
        raise RtspeechError(f"{lexicon}: it has {len(used)} phones, and a model holds at most {MAX_PHONES - 1}")
    return (SILENCE_NAME, *(ENGLISH_PHONES if used <= set(ENGLISH_PHONES) else sorted(used)))


def pronounce_corpus(
    utterances: Sequence[Utterance], phones: Sequence[str], lexicon: Path | None = None
) -> list[tuple[Utterance, list[Pronunciations]]]:
    """Each utterance with its words' pronunciations. One with a word that has none is named and left out."""
    phone_ids = functools.cache(Pronouncer(lexicon, phones).phone_ids)
    pronounced: list[tuple[Utterance, list[Pronunciations]]] = []
    for utterance in utterances:
        try:
            if not (words := utterance.words):
                raise UnpronounceableError("its text has no words")
            if len(words) > MAX_WORDS:
                raise UnpronounceableError(f"its text has more than {MAX_WORDS} words")
            pronounced.append((utterance, [phone_ids(word) for word in words]))
        except UnpronounceableError as error:
            log.warning("%s is left out: %s", utterance.audio, error)
    if not pronounced:
        raise RtspeechError("no transcript can be pronounced; give a lexicon that has the corpus's words")
    return pronounced
