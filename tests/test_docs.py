"""The pages' links, commands and size limits agree with the code."""

import functools
import importlib.util
import re
import shlex
from pathlib import Path

import click
import pytest

from rtspeech.cli import main

ROOT = Path(__file__).parents[1]
PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in (ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("rtspeech/models/*/README.md"))
}
# The start of a row of docs/limits.md, and the constant that it states.
LIMITS = {
    "A recording for training": "training.shards:MAX_SECONDS",
    "Its text": "training.transcripts:MAX_WORDS",
    "A note for": "cli.encode:MAX_NOTE_SECONDS",
    "What `plot`": "cli.plot:MAX_SECONDS",
    "One grammar file": "recognition.jsgf_imports:MAX_CHARACTERS",
    "Words, brackets": "recognition.grammar_graph:MAX_ITEMS",
    "Steps to remove": "recognition.grammar_states:MAX_STEPS",
    "Brackets within": "recognition.jsgf:MAX_BRACKET_DEPTH",
    "Brackets, operators": "recognition.grammar_graph:MAX_DEPTH",
    "Keywords": "recognition.networks:MAX_KEYWORDS",
    "A word that no": "recognition.pronouncer:MAX_WORD_CHARACTERS",
    "Pronunciations": "recognition.lexicon:MAX_LISTED_VARIANTS",
    "A line": "recognition.text_files:MAX_LINE_CHARACTERS",
    "Order": "recognition.ngram_tables:MAX_ORDER",
    "Words |": "recognition.ngram_tables:MAX_WORDS",
    "N-grams": "recognition.arpa:MAX_NGRAMS",
    "Phones and word ends": "hmm.network:MAX_SPELLING",
    "Edges": "hmm.network:MAX_EDGES",
    "Phones |": "hmm.topology:MAX_PHONES",
    "A network's layer": "dsp.residual_network:MAX_WIDTH",
    "A pipeline file": "services.pipeline_file:MAX_FILE_BYTES",
    "Its stages": "services.pipeline_file:MAX_STAGES",
    "A plugin's ports": "engine.c_plugin:MAX_PORTS",
    "Its options": "engine.c_plugin:MAX_OPTIONS",
    "A frame": "engine.c_plugin:MAX_WIDTH",
    "A period": "engine.c_plugin:MAX_TICKS",
    "Its state": "engine.c_plugin:MAX_BYTES",
    "Connections": "services.limits:Limits.connections",
    "Time without": "services.limits:Limits.idle_seconds",
    "A message": "services.limits:Limits.message_bytes",
    "Channels": "services.client_audio:MAX_CHANNELS",
    "A client's phrase list": "services.vosk_protocol:MAX_PHRASE_WORDS",
    "A text to speak": "services.wyoming_server:MAX_TEXT_CHARACTERS",
    "A packet |": "vocoder.packet:MAX_PACKET_BYTES",
    "A packet of text": "vocoder.text:MAX_WORDS",
    "A word in it": "vocoder.text:MAX_WORD_BYTES",
    "A serial or KISS": "services.link.framing:MAX_FRAME_BYTES",
    "Speech waiting in": "services.link.jitter_buffer:MAX_WAITING_SECONDS",
    "Speech waiting for": "vocoder.decoder:MAX_QUEUED_SECONDS",
}


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = [
        f"{page.name}: {name}#{anchor}"
        for page, text in PAGES.items()
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text)
        if not (target := page.parent / (name or page.name)).exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def unknown_words(words):
    command, context = main, click.Context(main)
    words = [word for word in words if word != "-q"]
    while isinstance(command, click.Group) and words and words[0].islower() and words[0].isalpha():
        if (command := command.get_command(context, name := words.pop(0))) is None:
            return [name]
    options = {"--help", *(name for each in command.params for name in (*each.opts, *each.secondary_opts))}
    is_option = re.compile(r"--?[a-z]").match
    return [] if isinstance(command, click.Group) else [w for w in words if is_option(w) and w not in options]


def test_commands_and_their_options_exist():
    code = "\n".join(
        piece for text in PAGES.values() for piece in re.findall(r"```sh.*?```|`rtspeech .*?`", text, re.S)
    )
    lines = re.findall(r"\brtspeech ([^`|&#\n]*)", code.replace("\\\n", " "))
    assert len(lines) > 50
    assert {line: wrong for line in lines if (wrong := unknown_words(shlex.split(line)))} == {}


def test_benchmarks_and_scripts_exist():
    named = {
        name
        for text in PAGES.values()
        for name in re.findall(r"python -m ((?:bench|scripts)\.[a-z_0-9.]*[a-z0-9])", text)
    }
    assert [name for name in named if not importlib.util.find_spec(name)] == []


@pytest.mark.parametrize("row", LIMITS)
def test_a_stated_limit_is_the_codes(row):
    module, name = LIMITS[row].split(":")
    value = functools.reduce(getattr, name.split("."), importlib.import_module(f"rtspeech.{module}"))
    (line,) = (line for line in PAGES[ROOT / "docs" / "limits.md"].splitlines() if line.startswith(f"| {row}"))
    assert int(re.search(r"\| ([\d,]+)", line)[1].replace(",", "")) == value
