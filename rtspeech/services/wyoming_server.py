"""Speech to text and text to speech over the Wyoming protocol, which Home Assistant speaks."""

import asyncio
import contextlib
import logging
from typing import cast

from wyoming.asr import Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, Eventable, async_read_event, async_write_event
from wyoming.info import AsrModel, AsrProgram, Attribution, Describe, Info, TtsProgram, TtsVoice
from wyoming.ping import Ping, Pong
from wyoming.tts import Synthesize

from rtspeech import __version__
from rtspeech.audio import SAMPLE_RATE
from rtspeech.audio.conditioning import to_int16
from rtspeech.errors import RtspeechError
from rtspeech.services.client_audio import Listener, accepted
from rtspeech.services.hosting import ClientError, Host
from rtspeech.synthesis.synthesizer import Synthesizer

MAX_TEXT_CHARACTERS = 10_000
CHUNK_SAMPLES = 2_048

_log = logging.getLogger("rtspeech")


async def start_wyoming(host: Host, address: tuple[str, int], *, language: str, voice: str | None) -> asyncio.Server:
    """Listen on `address`. `language` is what clients are told that the recogniser understands."""
    Synthesizer(voice=voice)  # a bad voice is the operator's error, not the first client's
    info = _describe(language)

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        client = _Client(host, info, voice, reader, writer)
        with contextlib.suppress(OSError, asyncio.IncompleteReadError), contextlib.closing(writer):  # it has gone
            try:
                with host.admit():
                    await client.converse()
            except RtspeechError as error:
                _log.warning("Wyoming client refused: %s", error)
                await client.send(Error(text=str(error)))
            except TimeoutError:
                writer.transport.abort()

    return await asyncio.start_server(serve, *address)


def _describe(language: str) -> Info:
    credit = Attribution(name="rtspeech", url="")
    model = AsrModel("rtspeech", credit, True, "Streaming recognition", __version__, [language])
    voice = TtsVoice("rtspeech", credit, True, "HMM voice", __version__, ["en"])
    return Info(
        asr=[AsrProgram("rtspeech", credit, True, "rtspeech speech to text", __version__, [model])],
        tts=[TtsProgram("rtspeech", credit, True, "rtspeech text to speech", __version__, [voice])],
    )


class _BoundedReader:
    """The library reads as many bytes as a header claims. This refuses the claim first."""

    def __init__(self, reader: asyncio.StreamReader, limit: int) -> None:
        self.readline = reader.readline
        self._reader, self._limit = reader, limit

    async def readexactly(self, count: int) -> bytes:
        if count > self._limit:
            raise ClientError(f"a message of {count} bytes is over the limit of {self._limit}")
        return await self._reader.readexactly(count)


class _Client:
    def __init__(
        self, host: Host, info: Info, voice: str | None, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._host, self._info, self._voice, self._writer = host, info, voice, writer
        self._reader = cast(asyncio.StreamReader, _BoundedReader(reader, host.limits.message_bytes))
        self._listener: Listener | None = None
        self._layout = (0, 0, 0)
        self._texts: list[str] = []

    async def send(self, message: Eventable) -> None:
        await self._host.send(async_write_event(message.event(), self._writer))

    async def converse(self) -> None:
        while event := await self._host.receive(self._read):
            await self._handle(event)
            if self._host.stopping and self._listener is None:
                return
        if self._listener is not None:
            await self._finish_transcript()

    async def _read(self) -> Event | None:
        try:
            event = await async_read_event(self._reader)
        except AttributeError, KeyError, TypeError, RecursionError:
            raise ClientError("a message is not a Wyoming event") from None
        if event is not None and not isinstance(event.data, dict):
            raise ClientError("an event's data must be an object")
        return event

    async def _handle(self, event: Event) -> None:
        """The protocol asks that other events be ignored. `transcribe` and `audio-start` add nothing to the chunks."""
        if AudioChunk.is_type(event.type):
            await self._hear(event)
        elif AudioStop.is_type(event.type):
            await self._finish_transcript()
        elif Synthesize.is_type(event.type):
            await self._speak(event.data.get("text"))
        elif Describe.is_type(event.type):
            await self.send(self._info)
        elif Ping.is_type(event.type):
            await self.send(Pong(text=event.data.get("text")))

    async def _hear(self, chunk: Event) -> None:
        layout = cast(tuple[int, int, int], tuple(chunk.data.get(field) for field in ("rate", "width", "channels")))
        if not all(isinstance(number, int) for number in layout):
            raise ClientError("an audio chunk needs a rate, a width and channels")
        if self._listener is None:
            self._listener = Listener(self._host, await self._host.recognizer(layout[0]), *layout)
            self._layout = layout
        if layout != self._layout:
            raise ClientError("the audio format changed within an utterance")
        self._texts += [result.text for result in accepted(await self._listener.push(chunk.payload or b""))]

    async def _finish_transcript(self) -> None:
        if self._listener is not None:
            self._texts += [result.text for result in accepted(await self._listener.flush())]
        await self.send(Transcript(text=" ".join(self._texts)))
        self._listener, self._texts = None, []

    async def _speak(self, text: object) -> None:
        if not isinstance(text, str) or len(text) > MAX_TEXT_CHARACTERS:
            raise ClientError(f"synthesize needs a text of at most {MAX_TEXT_CHARACTERS} characters")
        synthesizer = await asyncio.to_thread(Synthesizer, voice=self._voice)
        blocks = synthesizer.stream(text)
        await self.send(AudioStart(SAMPLE_RATE, width=2, channels=1))
        while (block := await self._host.work(next, blocks, None)) is not None:
            for first in range(0, len(block), CHUNK_SAMPLES):
                await self.send(AudioChunk(SAMPLE_RATE, 2, 1, to_int16(block[first : first + CHUNK_SAMPLES]).tobytes()))
        await self.send(AudioStop())
