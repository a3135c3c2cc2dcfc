import numpy as np
import pytest

from rtspeech.errors import RtspeechError
from rtspeech.recognition.word_publishing import LAG_TICKS
from rtspeech.recognition.word_search import Endpoints
from tests.recognition.jsgf_oracle import parses
from tests.recognition.scripted import COMPILER, FRAME_SECONDS, PERIOD, Stream, phone_track, scores_of

LIGHTS = """#JSGF V1.0;
grammar lights;
public <switch> = turn (on | off) {state} [the] (kitchen | living room) {room} light [please];
public <dial> = dial (one | two | three)+ {digits};
"""


@pytest.fixture
def lights(tmp_path):
    (tmp_path / "lights.gram").write_text(LIGHTS)
    return tmp_path / "lights.gram"


def test_dictation_gives_words_with_their_times():
    [result] = Stream(COMPILER.dictation()).finals(0.3, "she walked", 0.2, "into the garden", 1.0)
    assert result.text == "she walked into the garden"
    assert [(word.start, word.end) for word in result.words[:3]] == [(0.3, 0.46), (0.46, 0.78), (0.98, 1.3)]


def test_partial_results_come_while_the_person_talks():
    said = "the old man opened the door and looked out into the street"
    timed = Stream(COMPILER.dictation()).timed(scores_of(0.2, said, 1.0))
    final = timed[-1][1]
    assert final.text == said
    for n, word in enumerate(final.words, 1):
        first_seen = min(at for at, result in timed if result.text.split()[:n] == said.split()[:n])
        assert first_seen < word.end + 0.35


def test_a_users_ngram_decides_between_words_that_sound_alike(tmp_path):
    def arpa(after_ate):
        unigrams = "".join(f"-1 {word} -2\n" for word in ("<s>", "</s>", "ate", "two", "too"))
        return f"\\data\\\nngram 1=5\nngram 2=1\n\\1-grams:\n{unigrams}\\2-grams:\n-0.1 ate {after_ate}\n\\end\\\n"

    for word in ("two", "too"):
        (tmp_path / f"{word}.arpa").write_text(arpa(word))
        assert Stream(COMPILER.dictation(tmp_path / f"{word}.arpa")).texts("ate two") == [f"ate {word}"]


def test_long_speech_is_cut_between_words_and_loses_none():
    said = " ".join(["the children were playing in the garden when their mother called"] * 12)
    timed = Stream(COMPILER.dictation(), endpoints=Endpoints(longest=4.0)).timed(scores_of(said))
    finals = [(at, result) for at, result in timed if result.final]
    assert " ".join(result.text for _, result in finals) == said
    assert len(finals) > 8
    assert all(result.end - result.start <= 4.0 and at < result.end + 1 + LAG_TICKS / 200 for at, result in finals)


def test_a_grammar_gives_rule_and_slots(lights):
    first, second = Stream(COMPILER.commands(lights)).finals("turn off the living room light", 1, "dial two two one")
    assert (first.rule, first.slots) == ("switch", {"state": "off", "room": "living room"})
    assert (second.rule, second.slots) == ("dial", {"digits": "two two one"})


@pytest.mark.parametrize("pause", [0.3, 0.8])
def test_the_endpoint_comes_after_the_pause_that_was_set(lights, pause):
    timed = Stream(COMPILER.commands(lights), endpoints=Endpoints(pause=pause)).timed(scores_of("dial one", 2.0))
    [(at, result)] = [(at, result) for at, result in timed if result.final]
    assert at - result.end == pytest.approx(pause, abs=FRAME_SECONDS)


def test_a_hesitation_does_not_end_an_unfinished_sentence(lights):
    stream = Stream(COMPILER.commands(lights))
    assert stream.texts("turn on the", 1.0, "kitchen light", 0.1) == ["turn on the kitchen light"]
    assert [result.status for result in stream.finals("turn on the", 2.0)] == ["no_match"]


@pytest.mark.parametrize(
    ("level_db", "reason"), [((-20, -60), "best rival: /"), ((-70, -90), "too quiet"), ((-20, -24), "too noisy")]
)
def test_other_speech_is_rejected_with_a_reason(lights, level_db, reason):
    [result] = Stream(COMPILER.commands(lights)).finals(0.2, "what is the weather", 3.0, level_db=level_db)
    assert (result.status, result.text, result.slots) == ("no_match", "", {})
    assert result.reason.startswith(reason)


def test_a_command_inside_other_speech_is_rejected():
    stream = Stream(COMPILER.commands(["stop", "go"]))
    assert stream.texts(0.2, "stop", 1.0, "the bus will not stop here any more", 3.0) == ["stop", ""]


def test_silence_gives_nothing(lights):
    for language in (COMPILER.commands(lights), COMPILER.dictation(), COMPILER.keywords("stop")):
        assert Stream(language).timed(scores_of(8.0)) == []


@pytest.mark.parametrize("seed", range(4))
def test_whatever_is_accepted_parses_under_its_grammar(lights, seed):
    rng = np.random.default_rng(seed)
    vocabulary = ["turn on", "turn off the", "kitchen light", "living room", "light", "dial", "one", "two three", "cat"]
    script = [part for _ in range(120) for part in (str(rng.choice(vocabulary)), rng.choice([0, 0, 0.2, 0.7, 2]))]
    scores = scores_of(*script)
    scores += rng.normal(0, 1 + seed / 2, scores.shape)
    stream = Stream(COMPILER.commands(lights), threshold=0.0, endpoints=Endpoints(longest=3.0))
    accepted = [result for _, result in stream.timed(scores) if result.final and result.status == "ok"]
    assert len(accepted) > 3
    for result in accepted:
        assert (result.rule, tuple(sorted(result.slots.items()))) in parses(lights, result.text.split())


def test_keywords_are_spotted_in_speech_with_no_pause():
    script = ("we went to the station and then", "good morning", "said the porter with a", "ticket", "in his hand", 1)
    timed = Stream(COMPILER.keywords("ticket, Good Morning,umbrella")).timed(scores_of(*script))
    assert [result.text for _, result in timed] == ["good morning", "ticket"]
    assert timed[0][1].start == pytest.approx(len(phone_track(script[0])) * FRAME_SECONDS)
    assert all(at < result.end + 0.6 for at, result in timed)


@pytest.mark.parametrize("pause", [0.0, 3.0])
def test_only_what_follows_the_wake_phrase_counts(lights, pause):
    stream = Stream(COMPILER.commands(lights, wake="hey computer"))
    assert stream.texts("dial one", 1.0, "well hey computer", pause, "dial two", 1.0, "dial three", 1.0) == ["dial two"]


def test_a_wake_phrase_opens_dictation(tmp_path):
    unigrams = "".join(f"-0.8 {word}\n" for word in ("<s>", "</s>", "buy", "milk", "bread"))
    (tmp_path / "lm.arpa").write_text(f"\\data\\\nngram 1=5\n\\1-grams:\n{unigrams}\\end\\\n")
    stream = Stream(COMPILER.dictation(tmp_path / "lm.arpa", wake="hey computer"))
    assert stream.texts("buy bread", 1.0, "hey computer", 0.3, "buy milk", 1.0, "bread") == ["buy milk"]


def test_one_phrase_is_found_among_ten_thousand():
    names = [word for word in COMPILER.dictation().words[2::37] if word.isalpha() and len(word) > 6][:100]
    language = COMPILER.commands([f"call {first} {last}" for first in names for last in names])
    assert Stream(language).texts(0.2, f"call {names[71]} {names[13]}") == [f"call {names[71]} {names[13]}"]


def test_waking_times_out(lights):
    [result] = Stream(COMPILER.commands(lights, wake="hey computer")).finals("hey computer", 6.0, "dial two", 1.0)
    assert result.reason == "nothing followed the wake phrase"


def test_the_alignment_names_the_column_of_every_frame():
    script = (0.3, "open the window", 1.0, "thank you", 0.4)
    stream = Stream(COMPILER.dictation(), alignment=True)
    stream.finals(*script)
    column, start, end = np.array(stream.alignment).T
    assert (start[1:] == end[:-1]).all()
    assert np.array_equal(np.repeat(column, (end - start) // PERIOD), phone_track(*script))


@pytest.mark.parametrize(
    "make",
    [
        lambda: COMPILER.keywords(" , "),
        lambda: COMPILER.commands(["go"], wake="?"),
        lambda: Endpoints(pause=float("nan")),
        lambda: Stream(COMPILER.commands(["go"]), threshold=1.5),
    ],
)
def test_bad_settings_are_refused(make):
    with pytest.raises(RtspeechError):
        make()
