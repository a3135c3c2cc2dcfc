import contextlib
import itertools
import math
import random

import pytest

from rtspeech.engine import store
from rtspeech.errors import ModelError
from rtspeech.recognition import grammar_graph, grammar_states
from rtspeech.recognition.grammar import Grammar, compile_jsgf, load_grammar
from rtspeech.recognition.text_files import TextError
from tests.recognition.jsgf_oracle import parses
from tests.recognition.text_damage import damaged

HEADER = "#JSGF V1.0;\ngrammar test;\n"


def walk(grammar, sentence):
    """What the automaton makes of a sentence, in the oracle's form."""
    paths = {(0, ()): 0.0}
    for word in sentence.split():
        before, paths = paths, {}
        for (state, covered), log_weight in before.items():
            for arc in range(grammar.first_arc[state], grammar.first_arc[state + 1]):
                if grammar.words[grammar.arc_word[arc]] == word:
                    first, end = grammar.mark_first[grammar.arc_mark[arc] :][:2]
                    marked = tuple((grammar.slots[slot], word) for slot in grammar.mark_slots[first:end])
                    key = (grammar.arc_target[arc], covered + marked)
                    paths[key] = max(paths.get(key, -math.inf), log_weight + grammar.arc_log_weight[arc])
    found = {}
    for (state, covered), log_weight in paths.items():
        if grammar.final_rule[state] >= 0:
            slots = tuple((tag, " ".join(w for t, w in covered if t == tag)) for tag in sorted(dict(covered)))
            key = (grammar.rules[grammar.final_rule[state]], slots)
            found[key] = max(found.get(key, -math.inf), log_weight + grammar.final_log_weight[state])
    return found


def random_expansion(rng, depth, rules):
    if depth == 0:
        return rng.choice([*"aabbcc", "a b", "<NULL>", "<VOID>", *rules])
    x, y, z = (random_expansion(rng, rng.randrange(depth), rules) for _ in range(3))
    weighted = f"(/{rng.randint(1, 9)}/ {x} | /{rng.randint(0, 9)}/ {y} | /0.5/ {z})"
    tagged = f"({x}) {{{rng.choice('st')}}}"
    return rng.choice([f"{x} {y}", f"({x} | {y} | {z})", f"[{x}]", f"({x})*", f"({x})+", weighted, tagged])


@pytest.mark.parametrize("merged_words", [0, 32])
@pytest.mark.parametrize("seed", range(60))
def test_sentences_slots_and_weights_match_an_independent_matcher(tmp_path, monkeypatch, seed, merged_words):
    monkeypatch.setattr(grammar_states, "MAX_MERGED_WORDS", merged_words)
    rng = random.Random(seed)
    path = tmp_path / "random.gram"
    path.write_text(
        f"{HEADER}public <top> = c c | {random_expansion(rng, 4, ['<x>', '<y>'])}"
        f" | {random_expansion(rng, 3, ['<x>'])};\n"
        f"<x> = /2/ {random_expansion(rng, 2, [])} | /1/ b {random_expansion(rng, 1, [])} <y> {{t}};\n"
        f"<y> = a [<x> | <y>];\n"
    )
    grammar = load_grammar(path)
    grammar.check()
    assert grammar.arc_log_weight.max() <= 0
    for length in range(5):
        for words in itertools.product("abc", repeat=length):
            assert walk(grammar, " ".join(words)) == pytest.approx(parses(path, words), abs=1e-4)


def test_an_order_gives_its_slots(data):
    grammar = load_grammar(data / "commands" / "coffee.gram")
    slots = (("coffeeDrink", "iced mocha"), ("milkAmount", "a bit of soy milk"), ("size", "twelve ounce"))
    assert walk(grammar, "i'd like a twelve ounce iced mocha with a bit of soy milk") == {("order", slots): 0}
    assert not walk(grammar, "i'd like a twelve ounce")


def test_comments_quotes_escapes_and_weights_in_javas_forms():
    grammar = compile_jsgf(
        "#JSGF V1.0 UTF-8 en;\ngrammar com.acme.test;\n/** A rule.\n * @example no | yes */\n"
        'public <go+1> = /1e1/ "New  York" { a \\} b } {c} /* inside */ | /5f/ "say \\"hi\\"" {} | /0/ never; // end\n'
        "public <other> = <test.word> <com.acme.test.word> public grammar 3.5;\n<word> = Hello,;"
    )
    assert walk(grammar, "new york") == {("go+1", (("a } b", "new york"), ("c", "new york"))): 0}
    assert walk(grammar, "say hi") == pytest.approx({("go+1", ()): math.log(0.5)})
    assert walk(grammar, "hello hello public grammar 3.5") == {("other", ()): 0}
    assert "never" not in grammar.words


def test_a_slash_inside_a_word_is_no_weight():
    grammar = compile_jsgf("public <a> = /2/AC/DC|/1/open 24/7/* always */;")
    assert walk(grammar, "ac/dc") == {("a", ()): 0}
    assert walk(grammar, "open 24/7") == pytest.approx({("a", ()): math.log(0.5)})


def test_phrases_share_their_starts_and_their_ends():
    grammar = load_grammar([f"turn the {thing} {way}" for thing in ("light", "fan", "pump") for way in ("on", "off")])
    assert (len(grammar.final_rule), len(grammar.arc_word)) == (5, 7)
    weighted = compile_jsgf("public <a> = /1/ play some jazz | /4/ play some rock;")
    assert len(weighted.arc_word) == 4


def test_names_that_may_go_on_do_not_copy_the_list_that_follows():
    names = " | ".join(f"w{n} | w{n} junior" for n in range(1000))
    assert len(compile_jsgf(f"public <call> = call (<name>)+; <name> = {names};").arc_word) < 10_000


@pytest.mark.parametrize(
    "text",
    [
        "turn\u200b it\u00a0on\n\ufeff# a second file\n\u200edon't st\u00adop",
        "\ufeffTurn it ON. \r\n\r\n# a comment\r\nDon’t  stop!",
        "turn it on\rdon't stop\r",
        '"Turn it on"\ndon`t stop,',
    ],
)
def test_phrase_files_as_people_save_them(tmp_path, text):
    (tmp_path / "phrases.txt").write_bytes(text.encode())
    grammar = load_grammar(tmp_path / "phrases.txt")
    assert grammar.words == ("don't", "it", "on", "stop", "turn")
    assert walk(grammar, "don't stop") == walk(grammar, "turn it on") == {("phrase", ()): 0}


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "com" / "acme"
    folder.mkdir(parents=True)
    (folder / "polite.gram").write_text("grammar com.acme.polite; public <start> = <word>; <word> = please;")
    (folder / "rude.gram").write_text("import <com.acme.main.*>; public <start> = hey; public <again> = and <go>;")
    return folder / "main.gram"


@pytest.mark.parametrize(
    ("body", "sentence"),
    [
        ("import <com.acme.polite.start>; public <go> = <start> go;", "please go"),
        ("import <polite.*>; public <go> = <start> <word>; <word> = go;", "please go"),
        ("import <com.acme.polite.*>; public <go> = <start> <polite.start>; <start> = own;", "own please"),
        ("public <go> = <com.acme.polite.start> go;", "please go"),
        ("import <polite.*>; import <rude.*>; public <go> = <rude.start> go [<again>];", "hey go and hey go"),
    ],
)
def test_imports(package, body, sentence):
    package.write_text(f"grammar com.acme.main; {body}")
    grammar = load_grammar(package)
    assert walk(grammar, sentence) == {("go", ()): 0}
    assert grammar.rules == ("go",)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("public <a> = x\n<b> = y;", "line 4: expected ';' to end <a>, which starts on line 3"),
        ("public <a> = (x\n| y;", r"line 4: expected '\)' to close the '\(' on line 3"),
        ("public <a> = x | ;", "line 3: expected a word"),
        ('public <a> = x ( y | "?" );', "line 3: '.' is no word"),
        ("public <a> = [];", "line 3: expected a word"),
        ("public <a> = x {tag;", "line 3: this tag is not closed"),
        ("public <a> = x;\n/* note", "line 4: this comment is not closed"),
        ('public <a> = "x;', "line 3: this quotation is not closed"),
        ("public <a> =\n<colour>; <color> = x;", "line 4: <colour> is not defined; did you mean <color>"),
        ("public <a> = x;\n<a> = y;", "line 4: <a> is already defined on line 3"),
        ("public <NULL> = x;", "line 3: a rule cannot be named <NULL>"),
        ("public <a> = /2/ x | y;", "line 3: if one alternative has a weight"),
        ("public <a> = /-1/ x | /nan/ y;", "line 3: a weight must be a number"),
        ("public <a> = /0/ x;", "line 3: at least one weight"),
        ("<a> = x;", "no rule is public"),
        ("public <a> = x <VOID> | <NULL>;", "allows no sentence"),
        ("public <a> = x <a>;", "allows no sentence"),
        ("public <a> = <a> x | y;", "line 3: .*left recursion"),
        ("public <a> = <b> | y;\n<b> = [<a>] z;", "line 4: .*left recursion"),
        ("public <a> = x <a> y | z;", "line 3: .*only as its last item"),
        ("public <a> = (x <a>)*;", "line 3: .*only as its last item"),
        ("import <absent.*>; public <a> = x;", "line 3: cannot find the grammar absent"),
        ("import <polite.word>; public <a> = x;", "line 3: polite.gram has no public rule <word>"),
        ("import <polite.*>; import <rude.*>; public <go> = <start>;", "line 3: <start> is ambiguous"),
        ("import <../polite.*>; public <a> = x;", "line 3: .* is not the name of a grammar"),
        pytest.param("public <a> = " + "(" * 500, "line 3: brackets are nested", id="brackets"),
        pytest.param("public <a> = x" + "+" * 5000 + ";", "line 3: .*nested more than 300", id="operators"),
        pytest.param(
            "public " + "".join(f"<r{n}> = x <r{n + 1}>;" for n in range(900)) + "<r900> = x;", "nested", id="rules"
        ),
    ],
)
def test_a_broken_grammar_gets_file_line_and_cause(package, body, message):
    package.write_text(HEADER + body)
    with pytest.raises(TextError, match=f"main.gram.*{message}"):
        load_grammar(package)


def test_grammars_that_explode_are_refused(monkeypatch):
    monkeypatch.setattr(grammar_graph, "MAX_ITEMS", 10_000)
    monkeypatch.setattr(grammar_states, "MAX_STEPS", 10_000)
    with pytest.raises(TextError, match="passes 10,000 items"):
        compile_jsgf("public " + "".join(f"<r{n}> = <r{n + 1}> <r{n + 1}>;" for n in range(60)) + "<r60> = x;")
    with pytest.raises(TextError, match="more than 10,000 steps"):
        compile_jsgf("public <a> = (x | y)* x" + " (x | y)" * 60 + ";")


def test_text_with_no_path_reads_no_file(package, monkeypatch):
    monkeypatch.chdir(package.parent)
    with pytest.raises(TextError, match="only a grammar in a file"):
        compile_jsgf("public <a> = <polite.start>;")


@pytest.mark.parametrize(("phrases", "message"), [([" "], "no phrases"), (["a", "b | c"], "line 2"), ([3], "string")])
def test_bad_phrase_lists(phrases, message):
    with pytest.raises(TextError, match=message):
        load_grammar(phrases)


def test_damaged_text_compiles_or_is_refused():
    text = HEADER + 'public <a> = /2/ x [<b>] {t} | /1/ "y z"+ /* c */; <b> = (u | <NULL>)* v <a>;'
    for variant in damaged(text, 1500):
        with contextlib.suppress(TextError):
            compile_jsgf(variant).check()


def test_damaged_phrase_lists_compile_or_are_refused(tmp_path):
    for variant in damaged("# lights\nTurn it on.\ndon't stop at 7:30\n", 500):
        (tmp_path / "phrases.txt").write_text(variant, "utf-8")
        with contextlib.suppress(TextError):
            grammar = load_grammar(tmp_path / "phrases.txt")
            grammar.check()
            assert all(word.isprintable() and " " not in word for word in grammar.words)


def test_a_compiled_grammar_is_stored_and_checked(tmp_path):
    grammar = compile_jsgf("public <a> = x y {t};")
    store.save(tmp_path / "g.rtm", grammar)
    assert walk(store.load(tmp_path / "g.rtm", Grammar), "x y") == {("a", (("t", "y"),)): 0}
    grammar.arc_target[0] = 99
    with pytest.raises(ModelError, match="out of range"):
        grammar.check()


def test_rules_may_end_in_one_another_with_no_word_between():
    grammar = compile_jsgf(HEADER + "public <x> = something | <y>; <y> = another | <x>;")
    assert [bool(walk(grammar, text)) for text in ("something", "another", "another something")] == [True, True, False]
