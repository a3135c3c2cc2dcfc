"""All that touches PortAudio. It is loaded on first use, so file jobs work where it is missing.

sounddevice's public streams call back into Python, and so lose audio whenever another thread holds the GIL. A native
callback needs its private `_StreamBase` and `_ffi`, and leaving a stuck device needs `_exit_handler`.
"""

import atexit
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Literal

from rtspeech.audio.conditioning import AudioError

Direction = Literal["input", "output"]

BUFFER_SECONDS = 0.04  # PortAudio calls back about four times in this
OPEN_SECONDS = 20.0  # the first call probes every device
CLOSE_SECONDS = 2.0


@dataclass(frozen=True)
class Device:
    """A sound device as PortAudio describes it."""

    index: int
    name: str
    host_api: str
    sample_rate: int
    input_channels: int
    output_channels: int
    default_input: bool
    default_output: bool


def list_devices() -> list[Device]:
    """Every device of every host API."""
    library = _library()
    default_input, default_output = library.default.device
    return [
        Device(
            index,
            found["name"],
            library.query_hostapis(found["hostapi"])["name"],
            round(found["default_samplerate"]),
            found["max_input_channels"],
            found["max_output_channels"],
            index == default_input,
            index == default_output,
        )
        for index, found in enumerate(library.query_devices())
    ]


def find_device(wanted: int | str | None, direction: Direction) -> Device:
    """The device with this number, this name or these words in its name; the default one for None."""
    library = _library()
    if isinstance(wanted, str) and wanted.isdecimal():
        wanted = int(wanted)
    try:
        return list_devices()[library.query_devices(wanted, direction)["index"]]
    except (ValueError, OverflowError, library.PortAudioError) as error:
        if wanted is None:
            raise AudioError(f"there is no default {direction} device; see `rtspeech devices`") from None
        problem = "more than one" if "Multiple" in str(error) else "no"
        raise AudioError(f"{problem} {direction} device matches {wanted!r}; see `rtspeech devices`") from None


class NativeStream:
    """A running float32 stream at the device's own rate, whose callback is the C function at `callback_address`.

    `keep_alive` owns the memory at `user_address`, and is held for as long as the callback may run.
    """

    def __init__(
        self,
        device: Device,
        direction: Direction,
        channels: int,
        callback_address: int,
        user_address: int,
        keep_alive: object,
    ) -> None:
        library = _library()
        self._keep_alive = keep_alive

        def start() -> None:
            self._stream = library._StreamBase(
                direction,
                device=device.index,
                samplerate=device.sample_rate,
                channels=channels,
                dtype="float32",
                latency=BUFFER_SECONDS,
                callback=library._ffi.cast("void*", callback_address),
                userdata=library._ffi.cast("void*", user_address),
                wrap_callback=None,
            )
            try:
                self._stream.start()
            except library.PortAudioError:
                self._stream.close()
                raise

        try:
            _within(OPEN_SECONDS, start)
        except library.PortAudioError as error:
            raise AudioError(f"the {direction} device {device.name!r} cannot be opened: {error.args[0]}") from None
        except TimeoutError:
            raise AudioError(f"the {direction} device {device.name!r} does not answer") from None
        self.latency: float = self._stream.latency

    def close(self) -> None:
        """Stop at once. A device that does not answer is left behind."""
        try:
            _within(CLOSE_SECONDS, lambda: self._stream.close())
        except TimeoutError:
            return


def _library() -> Any:
    def load() -> Any:
        import sounddevice

        return sounddevice

    try:
        return _within(OPEN_SECONDS, load)
    except TimeoutError:
        raise AudioError("the sound system does not answer") from None
    except OSError:
        raise AudioError(
            "live audio needs the PortAudio library (Debian and Ubuntu: apt install libportaudio2)"
        ) from None


def _within[T](seconds: float, call: Callable[[], T]) -> T:
    """PortAudio waits for ever on a stuck device, so a thread that can be left behind makes the call."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return outcome.result(seconds)
    except TimeoutError:
        if handler := getattr(sys.modules.get("sounddevice"), "_exit_handler", None):
            atexit.unregister(handler)  # it would wait on the same device as the program exits
        raise
