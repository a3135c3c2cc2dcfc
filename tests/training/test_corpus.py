import contextlib
from pathlib import Path

import numpy as np
import pytest
import soundfile

from rtspeech.errors import RtspeechError
from rtspeech.training.corpus import Utterance, read_corpus
from rtspeech.training.shards import read_utterance
from rtspeech.training.transcripts import phone_set, pronounce_corpus
from tests.recognition.text_damage import damaged

LAYOUTS = {
    "index": ({"index.tsv": "Audio\tSpeaker\tText\n\na b.wav\t7\tIt’s 2.5 “feet”. \n"}, "a b.wav"),
    "index with quotes": ({"index.tsv": '"audio"\t"text"\t\n"a.wav"\t"It\'s 2.5 ""feet"""\t\t\n'}, "a.wav"),
    "LJSpeech by hand": ({"metadata.csv": "wavs/a.wav | It's 2.5 feet|\n"}, "wavs/a.wav"),
    "LibriSpeech": ({"7/1/7-1.trans.txt": "7-1-0 IT'S 2.5 FEET\n", "7/1/7-1-0.flac": ""}, "7/1/7-1-0.flac"),
    "LJSpeech": ({"metadata.csv": 'LJ1|"x|It\'s 2.5 "feet"\n'}, "wavs/LJ1.wav"),
    "Common Voice": (
        {"validated.tsv": "client_id\tpath\tsentence\tage\n7\ta.mp3\t\"It's 2.5 feet!\t\n"},
        "clips/a.mp3",
    ),
    "ARCTIC": ({"etc/txt.done.data": '( a1 "It\'s 2.5 feet." )\n'}, "wav/a1.wav"),
    "Kaldi": ({"wav.scp": "u1 {folder}/x y.wav\n", "text": "u1 it's 2.5 feet\n", "utt2spk": "u1 7\n"}, "x y.wav"),
}


def write(folder, files, **how):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.format(folder=folder), **how)


@pytest.mark.parametrize("how", [{"encoding": "utf-8"}, {"encoding": "utf-8-sig", "newline": "\r\n"}])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_recording_and_its_words(tmp_path, layout, how):
    files, audio = LAYOUTS[layout]
    write(tmp_path, files, **how)
    (utterance,) = read_corpus(tmp_path)
    assert (utterance.audio, utterance.words) == (tmp_path / audio, ["it's", "2.5", "feet"])


def test_words_of_other_scripts_stay_whole():
    assert Utterance(Path(), "", "नमस्ते, दुनिया। Année-lumière").words == ["नमस्ते", "दुनिया", "année", "lumière"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no transcripts found"),
        ({"index.tsv": "audio,text\na.wav,hello\n"}, "line 1: the header"),
        ({"index.tsv": "audio\ttext\na.wav hello\n"}, "line 2: expected 2 columns"),
        ({"index.tsv": "audio\ttext\na.wav\thello\tthere\n"}, "line 2: expected 2 columns"),
        ({"wav.scp": "u1 a.wav\nu1 b.wav\n", "text": "u1 hello\n"}, "line 2: 'u1' is listed twice"),
        ({"wav.scp": "u1 sox a.wav - |\n", "text": "u1 hello\n"}, "commands are not run"),
    ],
)
def test_a_broken_corpus_is_refused_with_the_cause(tmp_path, files, message):
    write(tmp_path, files)
    with pytest.raises(RtspeechError, match=message):
        read_corpus(tmp_path)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_damaged_lists_are_read_or_refused(tmp_path, layout):
    files, n_read = LAYOUTS[layout][0], 0
    for name, text in files.items():
        write(tmp_path, files)
        for variant in damaged(text, 150):
            (tmp_path / name).write_text(variant, "utf-8")
            with contextlib.suppress(RtspeechError):
                n_read += len(pronounce_corpus(read_corpus(tmp_path), phone_set(None)))
    assert n_read > 20


@pytest.mark.parametrize(("text", "cause"), [("…", "no words"), ("yes " * 601, "more than 600")], ids=["none", "book"])
def test_a_text_that_cannot_be_its_recordings_is_left_out(caplog, text, cause):
    utterances = [Utterance(Path("a.wav"), "", text), Utterance(Path("b.wav"), "", "yes")]
    assert [each for each, _ in pronounce_corpus(utterances, phone_set(None))] == utterances[1:]
    assert f"a.wav is left out: its text has {cause}" in caplog.text


def test_a_long_recording_is_refused_before_its_end_is_read(tmp_path):
    soundfile.write(tmp_path / "long.wav", np.append(np.zeros(63 * 16_000), np.nan), 16_000, "FLOAT")
    with pytest.raises(RtspeechError, match="longer than 60 s"):
        read_utterance(tmp_path / "long.wav")
