"""Exported libraries against the Python classes. This machine is taken to be x86-64; aarch64 runs under qemu."""

import io
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soxr
from click.testing import CliRunner

from rtspeech.audio.conditioning import to_int16
from rtspeech.cli import main
from rtspeech.compensation.enhancer import Enhancer
from rtspeech.dsp.pitch import PitchTracker
from rtspeech.engine import Pipeline
from rtspeech.engine.compiler import EXPORTABLE_SYMBOLS
from rtspeech.recognition.recognizer import Recognizer
from rtspeech.services.pipeline_file import load_pipeline
from rtspeech.services.sample import SAMPLE_SENTENCES
from rtspeech.vocoder import container
from rtspeech.vocoder.decoder import Decoder
from rtspeech.vocoder.encoder import Encoder
from rtspeech.vocoder.text import write_text

FIRST = "the water has come over the road near the old bridge"


def example(folder, data, *options, runner=()):
    done = subprocess.run([*runner, folder / "example", *options], input=bytes(data), capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def snr_db(reference, pcm_bytes):
    error = np.frombuffer(pcm_bytes, "<i2") - to_int16(reference).astype(float)
    return 10 * np.log10(np.sum((32768 * reference) ** 2) / (np.sum(error**2) + 1e-9))


def decoded(file):
    decoder = Decoder()
    packets = container.read_packets(io.BytesIO(file), decoder.tables, "stream")
    speech = np.concatenate([*map(decoder.push, packets), decoder.flush()])
    assert decoder.n_lost == decoder.n_damaged == 0
    return speech


def export(*arguments):
    return CliRunner().invoke(main, ["export", *map(str, arguments)])


def test_the_encoder_gives_pythons_stream(exported, pcm):
    encoder = Encoder(words=False)
    expected = container.pack(encoder.push(pcm) + encoder.flush(), encoder.tables)
    found = example(exported("encoder"), pcm)
    assert found[:30] == expected[:30]  # later on, another rounding may tip a quantiser
    assert len(found) == pytest.approx(len(expected), rel=0.05)


@pytest.mark.parametrize("made_on", ["x86_64", "aarch64"])
def test_a_stream_from_either_cpu_decodes_alike_everywhere(exported, pcm, made_on):
    arm, qemu = ("--target", "aarch64"), ["qemu-aarch64"]
    speech = pcm[:48_000]
    is_arm = made_on == "aarch64"
    file = example(exported("encoder", *arm), speech, runner=qemu) if is_arm else example(exported("encoder"), speech)
    expected = decoded(file)
    assert expected.std() > speech.std() / 32768 / 4
    assert snr_db(expected, example(exported("decoder"), file)) > 40
    assert snr_db(expected, example(exported("decoder", "--target", "x86_64"), file)) > 40
    assert snr_db(expected, example(exported("decoder", *arm), file, runner=qemu)) > 40


@pytest.mark.parametrize("n", [0, 1, 20_001])
def test_the_enhancer_matches_and_keeps_the_length(exported, pcm, n):
    enhancer, speech = Enhancer(), pcm[8000:][:n]
    expected, found = np.concatenate([enhancer.push(speech), enhancer.flush()]), example(exported("enhancer"), speech)
    assert len(found) == 2 * n
    assert n < 2 or snr_db(expected, found) > 40


@pytest.mark.parametrize("rate", [8000, 16_000, 48_000])
def test_the_recognizer_at_each_rate(exported, pcm, rate):
    speech = to_int16(soxr.resample(pcm / 32768, 16_000, rate))
    assert example(exported("recognizer"), speech, "-r", str(rate)).decode().splitlines()[0] == FIRST


def test_a_pipeline_file(exported, pcm, tmp_path):
    (tmp_path / "My pitch.toml").write_text('[[stage]]\nuse = "pitch"')
    found = np.frombuffer(example(exported(tmp_path / "My pitch.toml"), pcm), np.float32)
    np.testing.assert_allclose(found, Pipeline([PitchTracker()]).process(pcm / 32768)["f0"][:, 0], rtol=1e-3)


def test_the_whole_api_under_valgrind_with_a_change_of_grammar(exported, pcm, grammar, tmp_path):
    other = tmp_path / "other.txt"
    other.write_text(SAMPLE_SENTENCES[1])
    assert export("grammar", "--grammar", other, "--threshold", 0, "-o", tmp_path / "other.rtg").exit_code == 0
    folders = [exported(name, "--target", "x86_64") for name in ("encoder", "decoder", "recognizer")]
    flags = [flag for folder in folders for flag in (f"-I{folder}", *folder.glob("*.a"))]
    subprocess.run(
        ["gcc", Path(__file__).with_name("api_check.c"), *flags, "-lm", "-o", tmp_path / "example"], check=True
    )
    valgrind = ["valgrind", "-q", "--error-exitcode=9", "--leak-check=full"]  # far too slow on AVX2's fused products
    assert b"reset" in example(tmp_path, pcm[12_000:36_000], tmp_path / "other.rtg", runner=valgrind)
    found = example(tmp_path, pcm, tmp_path / "other.rtg").decode().splitlines()

    recognizer, expected = Recognizer(grammar=grammar, threshold=0), []
    for _ in range(2):
        for chunk in [*np.array_split(pcm, len(pcm) // 80), None]:
            for result in recognizer.flush() if chunk is None else recognizer.push(chunk):
                if result.final and result.status == "ok":
                    place, start = result.slots.get("place", ""), result.words[1].start
                    expected.append(f"{result.text}|{place}|{result.rule}|{start:.2f}")
                    if len(expected) == 1:
                        recognizer.set_grammar(other)
        expected.append("reset")
    assert found == expected[:-1]
    assert found[0].startswith(f"{FIRST}|old bridge|report|")
    assert found[1].startswith("we are all safe")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:-1], "cut off"),
        (lambda data: data[:20], "cut off"),
        (lambda data: data[:9000] + bytes([data[9000] ^ 1]) + data[9001:], "damaged"),
        (lambda data: b"RIFF" + data[4:], "not an exported model"),
    ],
)
def test_a_bad_model_file_is_refused(exported, tmp_path, spoil, cause):
    folder = exported("enhancer")
    assert len(example(folder, bytes(200), "-m", folder / "enhancer.model")) == 200
    (tmp_path / "bad.model").write_bytes(spoil((folder / "enhancer.model").read_bytes()))
    done = subprocess.run([folder / "example", "-m", tmp_path / "bad.model"], input="", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr


@pytest.mark.parametrize("name", ["encoder", "decoder", "recognizer"])
def test_a_library_has_no_variables_and_needs_only_memory_strings_and_libm(exported, name):
    def symbols(*options):
        lines = subprocess.run(["nm", "-P", *options], capture_output=True, text=True, check=True).stdout.splitlines()
        return [(line.split()[0].partition("@")[0], line.split()[1]) for line in lines if not line.endswith(":")]

    shared = symbols("-D", exported(name) / f"librts_{name}.so")
    allowed = {*EXPORTABLE_SYMBOLS, "lrintf", "memcmp", "strcspn", "strlen", "__stack_chk_fail", "__memcpy_chk"}
    assert {symbol for symbol, kind in shared if kind == "U"} <= allowed
    assert all(symbol.startswith(f"rts_{name}_") for symbol, kind in shared if kind in "TRDB")
    sections = subprocess.check_output(["size", "-A", exported(name) / f"librts_{name}.a"], text=True)
    assert set(re.findall(r"^\.t?(?:data|bss) +(\d+)", sections, re.MULTILINE)) == {"0"}


def test_an_installed_shared_library_is_found_by_pkg_config(exported, tmp_path):
    folder = exported("enhancer")
    subprocess.run(["make", "-s", "install", f"PREFIX={tmp_path}"], cwd=folder, check=True)
    (tmp_path / "main.c").write_bytes((folder / "example.c").read_bytes())
    environment = os.environ | {"PKG_CONFIG_PATH": str(tmp_path / "lib/pkgconfig")}
    command = "gcc main.c $(pkg-config --cflags --libs rts_enhancer) -Wl,-rpath,$PWD/lib -o example"
    subprocess.run(command, shell=True, cwd=tmp_path, env=environment, check=True)
    assert len(example(tmp_path, bytes(200))) == 200


def test_exporting_again_replaces_only_what_it_wrote(tmp_path):
    assert export("enhancer", "-o", tmp_path).exit_code == 0
    assert export("enhancer", "-o", tmp_path, "--name", "quiet").exit_code == 0
    (tmp_path / "example.c").write_text("mine")
    result = export("enhancer", "-o", tmp_path)
    assert (result.exit_code, (tmp_path / "example.c").read_text()) == (1, "mine")
    assert "example.c" in result.stderr


def test_a_compiled_grammar_does_not_replace_its_source(grammar):
    assert export("grammar", "--grammar", grammar, "-o", grammar).exit_code == 1
    assert grammar.read_text().startswith("#JSGF")


def test_dictation_gives_pythons_words(exported, pcm, tmp_path):
    (tmp_path / "dictation.toml").write_text('[[stage]]\nuse = "recognizer"')
    recognizer = Recognizer()
    expected = [result.text for result in recognizer.push(pcm) + recognizer.flush() if result.final and result.text]
    assert len(" ".join(expected).split()) > 15
    assert example(exported(tmp_path / "dictation.toml"), pcm).decode().splitlines() == expected


def test_other_events_come_as_rows(exported, pcm, tmp_path):
    file = tmp_path / "phones.toml"
    file.write_text('output = "phones"\n[[stage]]\nuse = "encoder"')
    found = np.loadtxt(io.BytesIO(example(exported(file), pcm[:32_000])), np.int64)
    np.testing.assert_array_equal(found, load_pipeline(file).pipeline.process(pcm[:32_000] / 32768)["phones"])


def test_the_decoder_passes_over_text_and_survives_garbage(exported, pcm):
    encoder, folder = Encoder(words=False), exported("decoder")
    packets = encoder.push(pcm[:48_000]) + encoder.flush()
    plain = example(folder, container.pack(packets, encoder.tables))
    with_text = [packets[0], *write_text("the water"), *packets[1:], *write_text("has come")]
    assert example(folder, container.pack(with_text, encoder.tables)) == plain
    rng = np.random.default_rng(0)
    garbage = [packets[0][:1] + rng.bytes(rng.integers(60)) for _ in range(30)]
    example(folder, container.pack(garbage, encoder.tables)[:-3])


def test_a_live_pipe_may_pause_in_the_middle_of_a_sample(exported, pcm):
    example, data = exported("enhancer") / "example", pcm[:4000].tobytes()
    with subprocess.Popen([example], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as live:
        live.stdin.write(data[:3001])
        early = live.stdout.read(2)
        rest, _ = live.communicate(data[3001:])
    assert early + rest == subprocess.run([example], input=data, capture_output=True, check=True).stdout
