"""The numbers of the search that depend on the acoustic model."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from rtspeech.errors import require
from rtspeech.hmm.viterbi_state import MAX_ACTIVE, Weights
from rtspeech.recognition.confidence import N_PHRASE_TERMS, N_WORD_TERMS

if TYPE_CHECKING:
    from rtspeech.hmm.acoustic import AcousticModel

LARGEST = 1e6


@dataclass(frozen=True)
class SearchSettings:
    """The defaults suit a Gaussian model like `tiny`. A model overrides any of them under "search" in its JSON.

    Beams and bonuses are in nats. The last four are coefficients of the terms in `confidence.py`.
    """

    language_weight: float = 0.8
    word_bonus: float = 0.0
    pause_bonus: float = -0.5
    beam: float = 11.0
    max_active: int = 2500
    word_end_beam: float = 0.6  # shares of the beam, as `viterbi.Weights` describes
    exit_beam: float = 0.75
    grammar_beam: float = 30.0
    grammar_max_active: int = 400
    hesitation_bonus: float = -5.0  # for a pause where a grammar's sentence cannot end
    garbage_cost: float = 18.0  # a second, by which a pause in a grammar falls behind the rival at the most
    phone_beam: float = 8.0
    phone_max_active: int = 200
    dictation_threshold: float = 0.2  # low, since a Gaussian model is unsure of real speech in noise
    dictation_word: tuple[float, ...] = (3.0, 0.5, 0.0, 0.5, 0.5, 0.0, 0.0)
    dictation_phrase: tuple[float, ...] = (4.0, 0.5, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0)
    grammar_word: tuple[float, ...] = (2.0, 1.0, 0.0, 0.5, 0.5, 0.0, 0.0)
    grammar_phrase: tuple[float, ...] = (0.0, 1.0, 0.0, 0.5, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)

    def __post_init__(self) -> None:
        require(0 <= self.dictation_threshold <= 1, "the threshold must be from 0 to 1")
        caps = (self.max_active, self.grammar_max_active, self.phone_max_active)
        require(all(type(cap) is int and 1 <= cap <= MAX_ACTIVE for cap in caps), f"a cap must be 1 to {MAX_ACTIVE}")
        positive = (self.language_weight, self.beam, self.grammar_beam, self.garbage_cost, self.phone_beam)
        require(all(value > 0 for value in positive), "a weight, beam or cost must be positive")
        require(0 < self.word_end_beam <= 1 and 0 < self.exit_beam <= 1, "a share of the beam must be from 0 to 1")
        require(
            len(self.dictation_word) == len(self.grammar_word) == N_WORD_TERMS
            and len(self.dictation_phrase) == len(self.grammar_phrase) == N_PHRASE_TERMS,
            "the model's confidence has the wrong number of coefficients",
        )

    @classmethod
    def of(cls, model: AcousticModel) -> SearchSettings:
        unknown = set(model.search) - {field.name for field in fields(cls)}
        require(not unknown, f"the model has unknown search settings: {', '.join(sorted(unknown))}")
        for name, value in model.search.items():
            is_list = isinstance(getattr(cls, name), tuple)
            numbers: Any = value if is_list and isinstance(value, list | tuple) else [None if is_list else value]
            is_sound = all(type(number) in (int, float) and abs(number) < LARGEST for number in numbers)
            require(is_sound, f"the search setting {name} must be {'a list of numbers' if is_list else 'a number'}")
        return cls(**model.search)

    def weights(self) -> Weights:
        return Weights(self.language_weight, self.word_bonus, self.pause_bonus, 0.0, self.word_end_beam, self.exit_beam)
