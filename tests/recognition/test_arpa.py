import contextlib
import gzip
import itertools
import math
import random

import numpy as np
import pytest

from rtspeech.errors import ModelError
from rtspeech.recognition.arpa import load_ngram, read_arpa, save_ngram
from rtspeech.recognition.ngram import COST_STEP, text_log_p
from rtspeech.recognition.text_files import TextError
from tests.recognition.text_damage import damaged

ARPA = """A toolkit's remarks.
\\data\\
ngram 1=5
ngram 2=3

\\1-grams:
-99\t<s>\t-0.5
-1\t</s>
-2\t<unk>\t-0.1
-0.5\tyes\t-0.25
-0.75\tno

\\2-grams:
-0.125\t<s> yes
-0.375\tyes no
-0.2\t<unk> no

\\end\\
"""


def log10_p(lm, sentence):
    tokens = np.array([lm.words.index(word) for word in ("<s>", *sentence, "</s>")], np.int32)
    return text_log_p(lm, tokens) / math.log(10)


def textbook(rows, history, word):
    if (*history, word) in rows:
        return rows[*history, word][0]
    return rows.get(history, (0, 0))[1] + textbook(rows, history[1:], word)


@pytest.mark.parametrize(("seed", "order"), list(enumerate([1, 2, 3, 3, 4, 4])))
def test_the_automaton_follows_the_back_off_rule_even_where_contexts_are_missing(tmp_path, seed, order):
    rng = random.Random(seed)
    rows, header, body = {}, "\\data\\\n", ""
    for n in range(1, order + 1):
        ngrams = [g for g in itertools.product(["<s>", "</s>", *"abc"], repeat=n) if n == 1 or rng.random() < 0.3]
        rng.shuffle(ngrams)
        rows |= {g: (-2 * rng.random(), -rng.random() * (n < order) * rng.randrange(2)) for g in ngrams}
        header += f"ngram {n}={len(ngrams)}\n"
        body += f"\\{n}-grams:\n" + "".join(f"{rows[g][0]} {' '.join(g)} {rows[g][1]}\n" for g in ngrams)
    (tmp_path / "a.arpa").write_text(header + body + "\\end\\\n")
    save_ngram(read_arpa(tmp_path / "a.arpa"), tmp_path / "b.arpa.gz")
    save_ngram(read_arpa(tmp_path / "b.arpa.gz"), tmp_path / "c.rtm")
    lm = load_ngram(tmp_path / "c.rtm")
    for sentence in itertools.product("abc", repeat=4):
        tokens = ("<s>", *sentence, "</s>")
        expected = sum(textbook(rows, tokens[max(i - order + 1, 0) : i], tokens[i]) for i in range(1, 6))
        assert log10_p(lm, sentence) == pytest.approx(expected, abs=5 * COST_STEP / 2 / math.log(10))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.arpa", ARPA.encode()),
        ("windows.lm", ARPA.upper().replace("\t", "  ").replace("\n", " \r\n").encode("utf-8-sig")),
        ("packed.arpa.gz", gzip.compress(ARPA.encode(), mtime=0)),
        ("cased.arpa", ARPA.replace("1=5", "1=6").replace("-0.75\tno", "-3\tYes\t-2\n-0.75\tno").encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_as_they_are_published(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    lm = load_ngram(tmp_path / name)
    assert lm.words == ("</s>", "<s>", "yes", "no")
    assert log10_p(lm, ["yes", "no", "yes"]) == pytest.approx(-0.125 - 0.375 - 0.5 - 0.25 - 1, abs=0.01)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\\data\\", "", "not an ARPA file"),
        ("ngram 2=3", "ngram 3=3", "line 4: expected 'ngram 2=COUNT'"),
        ("ngram 2=3", "ngram 2=4", "line 18: the header declares 4 2-grams, but there are 3"),
        ("ngram 2=3", "ngram 2=2", "line 16: there are more 2-grams"),
        ("ngram 2=3", "ngram 2=999999999", "line 4: .* more than 33,554,432 n-grams"),
        ("\\2-grams", "\\3-grams", r"line 13: expected \\2-grams"),
        ("yes no", "yes maybe", "line 15: the word 'maybe' is not among"),
        ("yes no", "yes", "line 15: expected a log probability, 2 word"),
        ("-0.375", "-0,375", "line 15: expected a number"),
        ("-0.375", "0.375", "line 15: a log probability must be at most 0"),
        ("-0.25", "nan", "line 10: .*back-off weight"),
        ("\\end\\", "", "line 16: the file is cut off"),
        ("</s>", "maybe", "must hold </s>"),
    ],
)
def test_a_broken_file_gets_file_line_and_cause(tmp_path, old, new, message):
    (tmp_path / "lm.arpa").write_text(ARPA.replace(old, new))
    with pytest.raises(TextError, match=f"lm.arpa.*{message}"):
        load_ngram(tmp_path / "lm.arpa")


def test_a_cut_off_archive_and_a_missing_file(tmp_path):
    (tmp_path / "lm.arpa.gz").write_bytes(gzip.compress(ARPA.encode())[:60])
    with pytest.raises(TextError, match=r"lm\.arpa\.gz: .*ended"):
        load_ngram(tmp_path / "lm.arpa.gz")
    with pytest.raises(TextError, match=r"absent\.arpa: No such file"):
        load_ngram(tmp_path / "absent.arpa")


def test_words_from_the_web_keep_their_odd_characters(tmp_path):
    (tmp_path / "lm.arpa").write_text(ARPA.replace("yes", "10\u00a0000").replace("no", "n\ufffd"), "utf-8")
    assert log10_p(load_ngram(tmp_path / "lm.arpa"), ["10\u00a0000", "n\ufffd"]) == pytest.approx(-1.5, abs=0.01)


def test_damaged_text_loads_or_is_refused(tmp_path):
    for variant in damaged(ARPA, 800):
        (tmp_path / "lm.arpa").write_text(variant, "utf-8")
        with contextlib.suppress(TextError):
            load_ngram(tmp_path / "lm.arpa").check()


@pytest.mark.parametrize(
    ("name", "value"), [("arc_next", 99), ("arc_key", 1 << 30), ("backoff_state", 2), ("first_arc", 99)]
)
def test_indices_that_would_mislead_a_kernel_are_refused(tmp_path, name, value):
    (tmp_path / "lm.arpa").write_text(ARPA)
    lm = load_ngram(tmp_path / "lm.arpa")
    getattr(lm, name)[-1] = value
    with pytest.raises(ModelError):
        lm.check()


def test_the_bundled_model_knows_english():
    lm = load_ngram()
    assert len(lm.words) >= 40_000
    assert {"computer", "internet", "waistcoat"} <= set(lm.words)
    sentence = ["she", "went", "out", "of", "the", "room"]
    assert log10_p(lm, sentence) > log10_p(lm, sentence[::-1]) + 5
