"""Reading and writing audio files and pipes, a block at a time. libsndfile does all decoding."""

import os
import re
import select
import shlex
import stat
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np
import soundfile

from rtspeech.audio import SAMPLE_RATE
from rtspeech.audio.conditioning import AudioError, Conditioner, Samples, check_channel, check_rate, to_int16, to_mono
from rtspeech.files import atomic_write

STANDARD_STREAM = "-"
FILE_BLOCK_SECONDS = 1.0
PIPE_BLOCK_SECONDS = 0.02  # a read waits for its whole block, and a pipe may be live

# A program that writes a header before it knows the length claims about 2 or 4 GB.
_UNKNOWN_LENGTH_BYTES = 0x7E00_0000
_UNKNOWN_LENGTH_FRAMES = 2**60
# libsndfile opens a cut-off file without complaint, and mentions the damage only in its log.
_SHORT_DATA_CHUNK = re.compile(
    r"^\s*(?:data|SSND|Data Size|riff|Riff size)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE
)
_SHORT_OGG_STREAM = "lacks an end-of-stream bit"
_ESTIMATED_MP3_LENGTH = "bitrate mode   : constant"  # what an MP3 is taken for when no header gives its length
_SAMPLE_BYTES = {"PCM_U8": 1, "ULAW": 1, "ALAW": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
_RAW_SUFFIXES = (".raw", ".pcm")
_COMPRESSED_FORMATS = {".flac": ("FLAC", "PCM_16"), ".ogg": ("OGG", "VORBIS"), ".opus": ("OGG", "OPUS")}


class _ForwardOnly(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after every read of a seekable file, which makes the MP3 decoder lose its bit reservoir."""

    def seekable(self) -> bool:
        return False


class AudioReader:
    """A file, a named pipe or `-` for standard input. Iterate over it for blocks of 16 kHz mono float32.

    Channels are averaged unless `channel`, counted from 1, picks one. With `raw_rate` the source is bare 16-bit
    little-endian mono PCM. Memory does not depend on the length. A cut-off file yields its audio and then raises.
    """

    def __init__(self, source: str | Path, *, channel: int | None = None, raw_rate: int | None = None) -> None:
        self._source = str(source)
        self.name = "standard input" if self._source == STANDARD_STREAM else self._source
        self._channel = channel
        with ExitStack() as stack, self._naming_errors():
            stream = sys.stdin if self._source == STANDARD_STREAM else stack.enter_context(open(source, "rb"))
            self._descriptor = stream.fileno()
            status = os.fstat(self._descriptor)
            self.is_pipe = not stat.S_ISREG(status.st_mode)
            if not self.is_pipe and status.st_size == 0:
                raise AudioError("the file is empty")
            if stream.isatty():
                raise AudioError("it is a terminal; pipe audio in, or name a file")
            if self.is_pipe and os.name == "posix":
                select.select([stream], [], [])  # Ctrl-C can end this wait, but not libsndfile's
            self._file = stack.enter_context(self._open(self._descriptor, raw_rate))
            if self.is_pipe and (layout := _open_ended_layout(self._file)):
                self._file = stack.enter_context(_ForwardOnly(os.dup(self._descriptor), **layout))
            self._conditioner = Conditioner(self._file.samplerate)
            check_channel(channel, self._file.channels)
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @property
    def seconds(self) -> float | None:
        """The length that the header gives, or None where it cannot be known."""
        if self.is_pipe or self._file.frames >= _UNKNOWN_LENGTH_FRAMES:
            return None
        return self._file.frames / self._file.samplerate

    def __iter__(self) -> Iterator[Samples]:
        frames_read = 0
        with self._naming_errors():
            try:
                while len(block := self._file.read(self._block_frames(), dtype="float32", always_2d=True)):
                    frames_read += len(block)
                    yield self._conditioner.push(to_mono(block, self._channel))
                damaged = self._is_cut_off(frames_read)
            except soundfile.LibsndfileError:
                damaged = True
            if len(rest := self._conditioner.flush()):
                yield rest
            if damaged:
                raise AudioError(f"the audio is cut off or damaged after {frames_read / self._file.samplerate:.2f} s")
            if frames_read == 0:
                raise AudioError("it holds no audio")

    def _open(self, descriptor: int, raw_rate: int | None) -> _ForwardOnly:
        if raw_rate is not None:
            check_rate(raw_rate)
            return _ForwardOnly(os.dup(descriptor), **_bare_layout(raw_rate))
        try:
            # libsndfile closes the descriptor when it fails, whatever it is told, so it gets one of its own.
            return _ForwardOnly(os.dup(descriptor))
        except soundfile.LibsndfileError as error:
            raise AudioError(
                f"not audio that libsndfile reads{' from a pipe' if self.is_pipe else ''}"
                f" ({error.error_string.rstrip('.')}); for other formats use"
                f" `ffmpeg -i {shlex.quote(self._source)} -f wav - | rtspeech COMMAND -`, and for bare PCM --raw"
            ) from None

    def _block_frames(self) -> int:
        """From a pipe, all that is known to be waiting, so that a fast one is not read in crumbs."""
        if not self.is_pipe:
            return int(self._file.samplerate * FILE_BLOCK_SECONDS)
        frame_bytes = self._file.channels * _SAMPLE_BYTES.get(self._file.subtype, 8)
        return max(int(self._file.samplerate * PIPE_BLOCK_SECONDS), _waiting_bytes(self._descriptor) // frame_bytes)

    def _is_cut_off(self, frames_read: int) -> bool:
        if self.is_pipe:
            return False
        log = self._file.extra_info
        # A missing pad byte after an odd-sized chunk is a common slip that loses no audio.
        if any(
            int(found) + 1 < int(claimed) < _UNKNOWN_LENGTH_BYTES for claimed, found in _SHORT_DATA_CHUNK.findall(log)
        ):
            return True
        length_is_exact = self.seconds is not None and _ESTIMATED_MP3_LENGTH not in log
        return _SHORT_OGG_STREAM in log or (length_is_exact and frames_read < self._file.frames)

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except AudioError as error:
            raise AudioError(f"{self.name}: {error}") from None
        except OSError as error:
            raise AudioError(f"{self.name}: {error.strerror}") from None


def _waiting_bytes(descriptor: int) -> int:
    """0 where the system cannot tell."""
    try:
        import fcntl
        import termios

        return struct.unpack("i", fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)))[0]
    except ImportError, OSError:
        return 0


def _open_ended_layout(file: _ForwardOnly) -> dict[str, object] | None:
    """For a WAV whose length is a stand-in, the layout of its samples as bare PCM, which has no end but the pipe's."""
    sample_bytes = _SAMPLE_BYTES.get(file.subtype)
    if file.format not in ("WAV", "WAVEX") or sample_bytes is None or file.endian == "BIG":
        return None
    if 0 < file.frames * file.channels * sample_bytes < _UNKNOWN_LENGTH_BYTES:
        return None
    return _bare_layout(file.samplerate, file.channels, file.subtype)


def _bare_layout(rate: int, channels: int = 1, subtype: str = "PCM_16") -> dict[str, object]:
    return {"format": "RAW", "endian": "LITTLE", "samplerate": rate, "channels": channels, "subtype": subtype}


def read_audio(source: str | Path, *, channel: int | None = None, raw_rate: int | None = None) -> Samples:
    """All of a recording as 16 kHz mono float32. The options are those of `AudioReader`."""
    with AudioReader(source, channel=channel, raw_rate=raw_rate) as reader:
        return np.concatenate(list(reader))


@contextmanager
def open_output(target: str | Path) -> Iterator[BinaryIO]:
    """A binary file that appears whole or not at all, or standard output for `-`."""
    if str(target) == STANDARD_STREAM:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with atomic_write(target) as file:
            yield file


@contextmanager
def audio_writer(target: str | Path, *, raw: bool = False) -> Iterator[Callable[[Samples], None]]:
    """A function that appends 16 kHz mono float samples to `target`, which appears only if the block succeeds.

    The format is 16-bit WAV, unless the name ends in .flac, .ogg or .opus, or in .raw or .pcm for bare PCM, which
    `raw` also asks for. `-` is standard output.
    """
    suffix = Path(target).suffix.lower()
    with open_output(target) as file:
        if suffix in _COMPRESSED_FORMATS and not raw:
            container, subtype = _COMPRESSED_FORMATS[suffix]
            try:
                with soundfile.SoundFile(
                    os.dup(file.fileno()), "w", SAMPLE_RATE, 1, subtype, format=container
                ) as sound:
                    yield lambda samples: sound.write(to_int16(samples))
            except soundfile.LibsndfileError as error:
                _check_room(file)
                raise AudioError(f"{target}: cannot be written ({error.error_string.rstrip('.')})") from None
            _check_room(file)
            return

        def write(samples: Samples) -> None:
            file.write(to_int16(samples).tobytes())
            file.flush()  # a player may be waiting at the other end

        has_header = not raw and suffix not in _RAW_SUFFIXES
        start = file.tell() if file.seekable() else None
        if has_header:
            file.write(_wav_header(None))
        yield write
        if has_header and start is not None and "a" not in getattr(file, "mode", ""):
            end = file.tell()
            file.seek(start)
            file.write(_wav_header(end - start - len(_wav_header(None))))
            file.seek(end)


def _check_room(file: BinaryIO) -> None:
    """libsndfile hides a write that fails as it closes a file. One more byte then fails too, and says why."""
    descriptor = file.fileno()
    if stat.S_ISREG(os.fstat(descriptor).st_mode):
        size = os.lseek(descriptor, 0, os.SEEK_END)
        os.write(descriptor, b"\0")
        os.ftruncate(descriptor, size)


def write_audio(target: str | Path, samples: Samples) -> None:
    """Write a whole 16 kHz mono recording, in the formats of `audio_writer`."""
    with audio_writer(target) as write:
        write(samples)


def _wav_header(data_bytes: int | None) -> bytes:
    """libsndfile refuses to write WAV to a pipe. Readers take the largest length as "until the end"."""
    largest = 0xFFFF_FFFF
    size = largest if data_bytes is None else min(data_bytes, largest)
    layout = struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, 1, SAMPLE_RATE, 2 * SAMPLE_RATE, 2, 16)
    return b"RIFF" + struct.pack("<I", min(size + 36, largest)) + b"WAVE" + layout + b"data" + struct.pack("<I", size)
