"""Transcribed speech, as corpora are published."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from rtspeech.errors import RtspeechError
from rtspeech.recognition.spelling import canonical
from rtspeech.recognition.text_files import TextError, numbered_lines

AUDIO_SUFFIXES = (".aif", ".aiff", ".au", ".flac", ".mp3", ".ogg", ".opus", ".wav")

_WORD = re.compile(r"[wd]+(?:'[wd]+|(?<=d)[.,]d[wd]*)*")  # over the classes of `_character_class`
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_ARCTIC_LINE = re.compile(r'\(\s*(\S+)\s+"(.*)"\s*\)')


class Utterance(NamedTuple):
    audio: Path
    speaker: str
    text: str

    @property
    def words(self) -> list[str]:
        text = canonical(self.text)
        return [text[slice(*match.span())] for match in _WORD.finditer("".join(map(_character_class, text)))]


def _character_class(character: str) -> str:
    """Unlike a pattern's `\\w`, this counts the marks that many scripts write their vowels with as letters."""
    category = unicodedata.category(character)
    return "w" if category[0] in "LM" else "d" if category == "Nd" else character


def read_corpus(path: str | Path) -> list[Utterance]:
    """Read an index file, or a folder in the layout of LibriSpeech, LJSpeech, Common Voice, ARCTIC or Kaldi.

    An index is tab-separated, with a header that names `audio`, `text` and optionally `speaker`.
    """
    path = Path(path)
    if not path.exists():
        raise RtspeechError(f"{path}: no such corpus")
    if path.is_file():
        utterances = list(_READERS.get(path.name, _index)(path))
    else:
        listing = next((name for name in _READERS if (path / name).is_file()), None)
        utterances = list(_READERS[listing](path / listing) if listing else _librispeech(path))
    if not utterances:
        raise RtspeechError(f"{path}: no transcripts found; expected *.trans.txt or one of {', '.join(_READERS)}")
    return utterances


def read_corpora(paths: Iterable[str | Path]) -> list[Utterance]:
    return [utterance for path in paths for utterance in read_corpus(path)]


def recordings_in(folder: Path) -> list[Path]:
    """The audio files anywhere under a folder, without the hidden twins that macOS leaves."""
    paths = sorted(path for path in folder.rglob("[!.]*") if path.suffix.lower() in AUDIO_SUFFIXES)
    if not paths:
        raise RtspeechError(f"{folder}: no recordings found")
    return paths


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in numbered_lines(path) if line.strip())


def _cells(line: str) -> list[str]:
    """Not the csv module: spreadsheets quote whole cells, but Common Voice has quotes that are never closed."""
    cells = (cell.strip() for cell in line.split("\t"))
    return [cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell for cell in cells]


def _index(path: Path) -> Iterator[Utterance]:
    lines = _lines(path)
    number, header = next(lines, (1, ""))
    columns = _cells(header.lower())
    is_common_voice = {"path", "sentence"} <= set(columns)
    audio, speaker, text = ("path", "client_id", "sentence") if is_common_voice else ("audio", "speaker", "text")
    if audio not in columns or text not in columns:
        raise TextError(path, number, "the header must name the columns audio and text, separated by tabs")
    folder = path.parent / "clips" if is_common_voice else path.parent
    for number, line in lines:
        cells = _cells(line)
        row = dict(zip(columns, cells, strict=False))
        if not row.get(audio) or text not in row or any(cells[len(columns) :]):
            raise TextError(path, number, f"expected {len(columns)} columns, separated by tabs")
        yield Utterance(folder / row[audio], row.get(speaker, ""), row[text])


def _keyed(path: Path) -> dict[str, str]:
    """Lines of a key, white space, and the rest."""
    entries: dict[str, str] = {}
    for number, line in _lines(path):
        key, *rest = line.strip().split(maxsplit=1)
        if entries.setdefault(key, "".join(rest)) != "".join(rest):
            raise TextError(path, number, f"{key[:40]!r} is listed twice")
    return entries


def _librispeech(folder: Path) -> Iterator[Utterance]:
    for listing in sorted(folder.rglob("[!.]*.trans.txt")):  # macOS leaves a hidden twin of each file
        audio = {path.stem: path for path in sorted(listing.parent.iterdir(), reverse=True)}
        for name, text in _keyed(listing).items():
            yield Utterance(audio.get(name, listing.parent / f"{name}.flac"), name.partition("-")[0], text)


def _ljspeech(path: Path) -> Iterator[Utterance]:
    for number, line in _lines(path):
        name, *texts = (cell.strip() for cell in line.strip().rstrip("|").split("|"))
        if not texts:
            raise TextError(path, number, "expected a name, |, and the text")
        name = name.removeprefix("wavs/") + ("" if name.lower().endswith(AUDIO_SUFFIXES) else ".wav")
        yield Utterance(path.parent / "wavs" / name, path.parent.name, texts[-1])


def _arctic(path: Path) -> Iterator[Utterance]:
    for number, line in _lines(path):
        if not (match := _ARCTIC_LINE.fullmatch(line.strip())):
            raise TextError(path, number, 'expected ( name "text" )')
        yield Utterance(path.parents[1] / "wav" / f"{match[1]}.wav", path.parents[1].name, match[2])


def _kaldi(path: Path) -> Iterator[Utterance]:
    """Relative paths count from the working folder, as they do in Kaldi."""
    if path.with_name("segments").exists():
        raise TextError(path.with_name("segments"), None, "segments are not read; cut them into files first")
    audio = _keyed(path)
    speakers = _keyed(path.with_name("utt2spk")) if path.with_name("utt2spk").exists() else {}
    for name, text in _keyed(path.with_name("text")).items():
        if name not in audio or audio[name].endswith("|"):
            raise TextError(path, None, f"{name} needs the path of an audio file; commands are not run")
        yield Utterance(Path(audio[name]), speakers.get(name, ""), text)


_READERS = {
    "index.tsv": _index,
    "validated.tsv": _index,
    "metadata.csv": _ljspeech,
    "etc/txt.done.data": _arctic,
    "wav.scp": _kaldi,
}
