import contextlib

import pytest

from rtspeech.recognition.lexicon import ENGLISH_PHONES, read_pronunciations
from rtspeech.recognition.numerals import cardinal, readings
from rtspeech.recognition.pronouncer import Pronouncer, UnpronounceableError
from rtspeech.recognition.text_files import TextError
from tests.recognition.text_damage import damaged

LEXICON = (
    ";;; remarks\n# more\nTOMATO  T AH0 M EY1 T OW2\n\ntomato(2)\tT AH0 M AA1 T OW2 # British\nO’Neil OW0 N IY1 L \n"
)


def said(word, pronouncer=None):
    return [" ".join(phones) for phones in (pronouncer or Pronouncer()).pronounce(word)]


def test_a_lexicon_as_people_save_it(tmp_path):
    (tmp_path / "my.dict").write_text(LEXICON, "utf-8-sig", newline="\r\n")
    assert read_pronunciations(tmp_path / "my.dict") == {
        "tomato": [("T", "AH0", "M", "EY1", "T", "OW2"), ("T", "AH0", "M", "AA1", "T", "OW2")],
        "o'neil": [("OW0", "N", "IY1", "L")],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a AH0\nword\n", "line 2: 'word' has no phones"),
        (b"a AH0\nb B EE\n", "line 2: 'EE' is not one of the model's phones"),
        (b"a AH0\ncaf\xe9 K\n", "line 2: this is not UTF-8"),
        (b"# nothing\n", "no words"),
    ],
)
def test_a_broken_lexicon_gets_file_line_and_cause(tmp_path, content, message):
    (tmp_path / "my.dict").write_bytes(content)
    with pytest.raises(TextError, match=f"my.dict.*{message}"):
        Pronouncer(tmp_path / "my.dict")


def test_own_pronunciations_replace_the_bundled_ones(tmp_path):
    (tmp_path / "my.dict").write_text("Tomato t ah m aa t ow\n")
    pronouncer = Pronouncer(tmp_path / "my.dict")
    assert said("TOMATO", pronouncer) == ["T AH M AA T OW"]
    assert said("tomato-soup", pronouncer) == ["T AH M AA T OW S UW1 P"]


def test_phone_ids_drop_stress_and_repeats():
    phones = ("SIL", *ENGLISH_PHONES)
    ids = Pronouncer(phones=phones).phone_ids("the")
    assert [[phones[phone] for phone in variant] for variant in ids] == [["DH", "AH"], ["DH", "IY"]]


def test_another_language_uses_its_own_lexicon_alone(tmp_path):
    (tmp_path / "de.dict").write_text("Schön S 2 n\nma m a1\n", "utf-8")
    pronouncer = Pronouncer(tmp_path / "de.dict", ("SIL", "S", "2", "n", "m", "a1", "a2"))
    assert pronouncer.phone_ids("scho\u0308n") == [(1, 2, 3)]
    assert pronouncer.phone_ids("ma") == [(4, 5)]
    with pytest.raises(UnpronounceableError, match="'hello' is not in the lexicon"):
        pronouncer.pronounce("hello")


@pytest.mark.parametrize(
    ("word", "phones"),
    [
        ("Hello", "HH AH0 L OW1"),
        ("naïve", "N AY2 IY1 V"),
        ("blimping", "B L IH1 M P IH0 NG"),
        ("zonk's", "Z AA1 NG K S"),
        ("digitise", "D IH1 JH AH0 T AY2 Z"),
        ("hdmi", "EY1 CH D IY1 EH1 M AY1"),
        ("a4", "EY1 F AO1 R"),
        ("r&d", "AA1 R AH0 N D D IY1"),
        ("12", "T W EH1 L V"),
        ("-5%", "M AY1 N AH0 S F AY1 V P ER0 S EH1 N T"),
        ("1905", "N AY1 N T IY1 N OW1 F AY1 V"),
    ],
)
def test_any_word_has_a_pronunciation(word, phones):
    assert phones in said(word)


@pytest.mark.parametrize(("word", "message"), [("你好", "'你'"), ("-", "'-'"), ("a" * 101, "longer than 100")])
def test_no_word_is_dropped_silently(word, message):
    with pytest.raises(UnpronounceableError, match=message):
        said(word)


@pytest.mark.parametrize(
    ("numeral", "ways"),
    [
        ("101", ["one hundred one", "a hundred and one", "one oh one", "one zero one"]),
        ("1,000,021", ["one million twenty one", "one million and twenty one"]),
        ("007", ["zero zero seven", "oh oh seven"]),
        ("0.05", ["zero point zero five", "point oh five"]),
        ("40th", ["fortieth"]),
        ("1960s", ["nineteen sixties"]),
        ("7:00", ["seven o'clock", "seven"]),
        ("$5.50", ["five dollars and fifty cents", "five fifty"]),
    ],
)
def test_readings_of_numerals(numeral, ways):
    assert readings(numeral)[0] == ways[0]
    assert set(ways) <= set(readings(numeral))


def test_cardinals_add_up_again():
    values = {cardinal(number): number for number in (*range(20), *range(20, 100, 10))}
    for number in (*range(1200), 90_017, 300_000_400, 999_999_999_999_999):
        total = group = 0
        for word in cardinal(number).split():
            if word in values or word == "hundred":
                group = group * 100 if word == "hundred" else group + values[word]
            else:
                total, group = total + group * 1000 ** ["", "thousand", "million", "billion", "trillion"].index(word), 0
        assert total + group == number


def test_probabilities_are_no_phones_but_digits_may_be(tmp_path):
    (tmp_path / "my.dict").write_text("kaldi 1.0 k a\nmfa\t1\t0.04\t1.0\t0.9\tm a\neuf 9 f\n2.5 0.5 2 t\n")
    expected = {"kaldi": [("k", "a")], "mfa": [("m", "a")], "euf": [("9", "f")], "2.5": [("2", "t")]}
    assert read_pronunciations(tmp_path / "my.dict") == expected


def test_damaged_words_and_lexicons_work_or_are_refused(tmp_path):
    pronouncer = Pronouncer()
    for word in damaged("$1,200.50-7:30x21st's", 500):
        with contextlib.suppress(UnpronounceableError):
            assert all(pronouncer.phone_ids(word))
    for text in damaged(LEXICON, 300):
        (tmp_path / "my.dict").write_text(text, "utf-8")
        with contextlib.suppress(TextError):
            own = Pronouncer(tmp_path / "my.dict")
            assert all(own.phone_ids(word) for word in own.own_words)
