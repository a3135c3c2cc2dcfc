"""What the servers share: limits, worker threads, and an orderly stop."""

import asyncio
import functools
import os
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from rtspeech.errors import RtspeechError
from rtspeech.recognition.grammar import compile_jsgf
from rtspeech.recognition.recognizer import Recognizer
from rtspeech.services.limits import Limits

KEPT_GRAMMARS = 8  # of clients, which tend to send the same one with every connection
# Once the server is stopping, a client that pauses for longer than this is taken to have finished.
STOPPING_IDLE_SECONDS = 0.5


class ClientError(RtspeechError):
    """A client broke the protocol or a limit. It is told why and disconnected."""


class Host:
    """The state of one server process, whichever protocols it speaks. Every stream is a clone of `template`."""

    def __init__(self, template: Recognizer, limits: Limits) -> None:
        self.limits = limits
        self._template = template
        self._template_for = functools.lru_cache(KEPT_GRAMMARS)(self._compile)
        self._compiler = ThreadPoolExecutor(1, "rtspeech-compiler")  # a large grammar keeps no worker from its audio
        self._workers = ThreadPoolExecutor(os.cpu_count(), "rtspeech-worker")  # pipelines run without the GIL
        self._clients = 0
        self._waits: set[asyncio.Timeout] = set()
        self._stop_by: float | None = None

    @property
    def stopping(self) -> bool:
        return self._stop_by is not None

    @contextmanager
    def admit(self) -> Iterator[None]:
        """Count a client for as long as it is served, or refuse it."""
        if self._clients >= self.limits.connections:
            raise ClientError(f"the server is full, at {self.limits.connections} connections")
        self._clients += 1
        try:
            yield
        finally:
            self._clients -= 1

    async def recognizer(self, sample_rate: int, jsgf: str | None = None) -> Recognizer:
        """A stream that shares the server's models, and listens for the server's language or the client's grammar."""
        template = self._template
        if jsgf is not None:
            template = await asyncio.get_running_loop().run_in_executor(self._compiler, self._template_for, jsgf)
        return await self.work(template.clone, sample_rate)

    def _compile(self, jsgf: str) -> Recognizer:
        template = self._template.clone()
        template.set_grammar(compile_jsgf(jsgf))
        return template

    async def work[T](self, function: Callable[..., T], *arguments: Any) -> T:
        """Run a short call on a worker thread."""
        return await asyncio.get_running_loop().run_in_executor(self._workers, function, *arguments)

    async def receive[T](self, read: Callable[[], Awaitable[T]]) -> T | None:
        """The client's next message, or None if it has been idle too long or the server cannot wait any more."""
        now = asyncio.get_running_loop().time()
        if self._stop_by is not None and now >= self._stop_by:
            return None
        try:
            async with asyncio.timeout(STOPPING_IDLE_SECONDS if self.stopping else self.limits.idle_seconds) as wait:
                self._waits.add(wait)
                try:
                    return await read()
                finally:
                    self._waits.discard(wait)
        except TimeoutError:
            return None

    async def send(self, sending: Awaitable[None]) -> None:
        """Wait for a write. A client that reads nothing for the idle time raises `TimeoutError`."""
        async with asyncio.timeout(self.limits.idle_seconds):
            await sending

    async def stop(self) -> None:
        """Have every client's open utterance finished, and wait for that for a bounded time."""
        loop = asyncio.get_running_loop()
        self._stop_by = loop.time() + self.limits.grace_seconds
        for wait in self._waits:
            if not wait.expired():
                wait.reschedule(loop.time() + STOPPING_IDLE_SECONDS)
        while self._clients and loop.time() < self._stop_by + self.limits.grace_seconds / 2:
            await asyncio.sleep(0.02)
