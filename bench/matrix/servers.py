"""A server's share of a core for one dictation stream that is sent as fast as it is taken."""

import asyncio
import time
from pathlib import Path

from wyoming.asr import Transcript
from wyoming.audio import AudioChunk, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.tts import Synthesize

from bench import server
from bench.matrix.common import CHUNKS, SECONDS, heading, minute, pieces, row, sentences
from rtspeech.audio import SAMPLE_RATE
from rtspeech.audio.conditioning import to_int16


async def websocket(port: int, messages: list[bytes]) -> None:
    await server.client(port, messages, time.monotonic(), 0)


async def wyoming(port: int, messages: list[bytes]) -> None:
    async with AsyncTcpClient("127.0.0.1", port) as client:
        for message in messages:
            await client.write_event(AudioChunk(SAMPLE_RATE, 2, 1, message).event())
        await client.write_event(AudioStop().event())
        assert Transcript.is_type((await client.read_event()).type)


async def spoken_seconds(port: int, text: str) -> float:
    async with AsyncTcpClient("127.0.0.1", port) as client:
        await client.write_event(Synthesize(text).event())
        n_bytes = 0
        while not AudioStop.is_type((event := await client.read_event()).type):
            n_bytes += len(event.payload or b"")
        return n_bytes / 2 / SAMPLE_RATE


def measure(folder: Path) -> None:
    heading("Server, of a core", "Audio", "Messages of 80 samples", "Of 10 s")
    for talk in (websocket, wyoming):
        with server.serving(f"--{talk.__name__}") as (port, pid):
            asyncio.run(talk(port, [to_int16(minute("read")[: CHUNKS[-1]]).tobytes()]))
            for condition in ("clean", "babble"):
                pcm, shares = to_int16(minute("read", condition == "babble")).tobytes(), []
                for size in CHUNKS:
                    before = server.cpu_seconds(pid)
                    asyncio.run(talk(port, pieces(pcm, 2 * size)))
                    shares.append((server.cpu_seconds(pid) - before) / SECONDS)
                row(talk.__name__, condition, *shares)
            if talk is wyoming:
                asyncio.run(spoken_seconds(port, "Warming up."))
                before = server.cpu_seconds(pid)
                seconds = asyncio.run(spoken_seconds(port, ". ".join(sentences() * 5)))
                row("wyoming, speaking", None, None, (server.cpu_seconds(pid) - before) / seconds)
