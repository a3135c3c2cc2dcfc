import contextlib
import re
import signal

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from rtspeech.audio.files import read_audio
from rtspeech.cli import main
from rtspeech.compensation.enhancer import Enhancer
from rtspeech.dsp.pitch import PitchTracker
from rtspeech.engine import Pipeline
from rtspeech.engine.contract import synthetic_voice
from rtspeech.errors import RtspeechError
from rtspeech.hmm.acoustic import BUNDLED
from rtspeech.services.pipeline_file import load_pipeline
from rtspeech.services.sample import SAMPLE_CLIP, SAMPLE_SENTENCES
from tests.audio.pulse import PATIENCE_SECONDS, pulse_server
from tests.recognition.text_damage import damaged

VALUE = re.compile(r'(?<== )("[^"]*"|[\d.]+)')


def stages(*tables):
    return "".join(f"[[stage]]\n{table}\n" for table in tables)


@pytest.fixture
def run(tmp_path):
    def run(text, *arguments):
        (tmp_path / "p.toml").write_bytes(text.encode())
        return CliRunner().invoke(main, ["-q", "run", str(tmp_path / "p.toml"), *map(str, arguments)])

    return run


def test_renaming_puts_one_stage_behind_another_in_a_file_as_windows_saves_it(run, tmp_path):
    text = "\ufeff" + stages('use = "enhancer" ', '\nUse = "Pitch"\nrename = { audio = "enhanced" }')
    assert run(text.replace("\n", "\r\n"), SAMPLE_CLIP, "-o", tmp_path / "f0.npy").exit_code == 0
    pipeline = Pipeline([*Enhancer().pipeline.processors, PitchTracker(source="enhanced")])
    np.testing.assert_array_equal(np.load(tmp_path / "f0.npy"), pipeline.process(read_audio(SAMPLE_CLIP))["f0"][:, 0])


def test_words_are_printed_and_paths_count_from_the_file(run, tmp_path):
    (tmp_path / "phrases.txt").write_text("\n".join(SAMPLE_SENTENCES))
    result = run(stages('use = "recognizer"\ngrammar = "phrases.txt"\nthreshold = 0'), SAMPLE_CLIP)
    assert result.stdout.splitlines()[0] == "the water has come over the road near the old bridge"


def test_packets_go_to_and_from_rts_files(run, tmp_path):
    assert run(stages('use = "encoder"'), SAMPLE_CLIP, "-o", tmp_path / "a.rts").exit_code == 0
    assert run(stages('use = "decoder"'), tmp_path / "a.rts", "-o", tmp_path / "a.wav").exit_code == 0
    assert CliRunner().invoke(main, ["decode", str(tmp_path / "a.rts"), "-o", str(tmp_path / "b.wav")]).exit_code == 0
    np.testing.assert_array_equal(read_audio(tmp_path / "a.wav"), read_audio(tmp_path / "b.wav"))


def test_the_graph_has_each_stages_latency_and_cost(run):
    lines = run(stages('use = "pitch"', 'use = "hnm_analysis"', 'use = "hnm_synthesis"'), "--graph").stdout.splitlines()
    rows = [line.split() for line in lines[1:5]]
    assert [row[:2] for row in rows] == [
        ["PitchTracker", "40"], ["HnmAnalyser", "40"], ["HnmSynthesiser", "45"], ["all", "45"]
    ]  # fmt: skip
    assert all(float(row[3].rstrip("%")) > 0 for row in rows)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "[[stage]]"),
        ("[stage]\nuse = 'pitch'", "[[stage]]"),
        ("[[stage]\n", "line 1"),
        ("stages = 1", "unknown key 'stages'"),
        (stages("pitch = 1"), "needs a name"),
        (stages('use = "pitch"', 'use = "pich"'), "stage 2: no stage is called 'pich'"),
        (stages('use = "pitch"\nbias = 1'), "unknown option 'bias'"),
        (stages('use = "hnm_synthesis"\npitch = "high"'), "pitch must be a number"),
        (stages('use = "hnm_synthesis"\npitch = nan'), "pitch must be from"),
        (stages('use = "c"'), "'library' is missing"),
        (stages('use = "c"\nlibrary = "none.so"'), "no such file"),
        (stages('use = "pitch"\nrename = { sound = "x" }'), "audio, f0"),
        (stages('use = "log_mel"'), "nothing writes"),
        ('output = "x"\n' + stages('use = "pitch"'), "'x' cannot be an output"),
        (stages('use = "pitch"', 'use = "pitch"'), "written twice"),
        (stages('use = "pitch"', 'use = "enhancer"\nrename = { audio = "f0" }'), "but it carries frames of 1"),
        (stages('use = "log_mel"\nrename = { power = "audio" }'), "must be read as audio"),
        (
            stages('use = "pitch"', 'use = "hnm_analysis"', 'use = "hnm_synthesis"\nrename = { speech = "audio" }'),
            "cycle",
        ),
        pytest.param("a = " + "[" * 5000, "not TOML", id="deep"),
        pytest.param("#" * (1 << 21), "at most", id="long"),
    ],
)
def test_a_bad_file_gets_one_line_before_any_audio(run, tmp_path, text, cause):
    result = run(text, SAMPLE_CLIP, "-o", tmp_path / "out")
    assert result.exit_code == 1
    assert cause in result.stderr
    assert "p.toml" in result.stderr
    assert result.stderr.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_a_model_counts_from_the_file_or_is_a_bundled_one(tmp_path):
    (tmp_path / "mine").symlink_to(BUNDLED / "tiny")
    (tmp_path / "yes.txt").write_text("yes")
    for name in ("mine", "tiny"):
        (tmp_path / "p.toml").write_text(stages(f'use = "recognizer"\ngrammar = "yes.txt"\nmodel = "{name}"'))
        assert load_pipeline(tmp_path / "p.toml").search.acoustic.folder.samefile(BUNDLED / "tiny")


def test_damaged_files_load_or_are_refused(tmp_path):
    (tmp_path / "yes.txt").write_text("yes")
    tables = [
        'use = "pitch"\nrename = { f0 = "hz" }',
        'use = "hnm_synthesis"\npitch = 1.5\ntimbre = 1',
        'use = "recognizer"\ngrammar = "yes.txt"\nthreshold = 0.5\nmodel = "base"\nwake = "hi"\ncompensate = "none"',
        'use = "encoder"\nbit_rate = 200\npacket_seconds = 1.5',
    ]
    wild = ["0", "-1", "1e300", "1e-300", "nan", "-inf", "9" * 18, '""', '"/"', f'"{"x" * 5000}"', "[]", "{}", "true"]
    texts = list(damaged('output = "hz"\n' + stages(tables[0]), 300))
    for table in tables:
        texts += [stages(table[: m.start()] + x + table[m.end() :]) for m in VALUE.finditer(table) for x in wild]
    for text in texts:
        (tmp_path / "p.toml").write_text(text, "utf-8")
        with contextlib.suppress(RtspeechError, OSError):
            load_pipeline(tmp_path / "p.toml")


def test_live_until_ctrl_c(tmp_path):
    (tmp_path / "p.toml").write_text(stages('use = "pitch"'))
    soundfile.write(tmp_path / "voice.wav", np.pad(synthetic_voice(), 8000), 16_000)
    with pulse_server() as pulse:
        process = pulse.python("-m", "rtspeech", "run", tmp_path / "p.toml", "--live", "--device", "pulse")
        pulse.wait_for_recorder(process)
        pulse.play_into_microphone(tmp_path / "voice.wav")
        process.send_signal(signal.SIGINT)
        f0_hz = np.array(process.communicate(timeout=PATIENCE_SECONDS)[0].split(), float)
    assert np.count_nonzero((f0_hz > 100) & (f0_hz < 160)) > 400
