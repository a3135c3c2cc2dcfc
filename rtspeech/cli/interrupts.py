"""Ctrl-C or SIGTERM as the end of a stream: the first lets the command drain what it holds; a second stops it."""

import queue
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rtspeech.audio.conditioning import Samples
    from rtspeech.audio.files import AudioReader

_POLL_SECONDS = 0.1
_READ_AHEAD_BLOCKS = 50


@contextmanager
def handling(handler: Callable[..., object], *signals: signal.Signals) -> Iterator[None]:
    """Inside this block `handler` takes the signals. Only the main thread can get any."""
    with ExitStack() as stack:
        for number in signals if threading.current_thread() is threading.main_thread() else ():
            stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


class Interrupt:
    """Remembers a Ctrl-C that came while it was deferred."""

    requested = False

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Inside this block the first Ctrl-C only sets `requested`."""

        def note(*_: object) -> None:
            if self.requested:
                raise KeyboardInterrupt
            self.requested = True

        with handling(note, signal.SIGINT, signal.SIGTERM):
            yield


def until_interrupted(reader: AudioReader, interrupt: Interrupt) -> Iterator[Samples]:
    """The blocks of `reader`, which is closed afterwards, up to an interrupt."""
    if reader.is_pipe:
        yield from _from_thread(reader, interrupt)
        return
    with reader:
        for block in reader:
            yield block
            if interrupt.requested:
                return


def _from_thread(reader: AudioReader, interrupt: Interrupt) -> Iterator[Samples]:
    """libsndfile waits on an idle pipe through any signal, so a thread that can be left behind does the waiting."""
    items: queue.Queue[Samples | Exception | None] = queue.Queue(_READ_AHEAD_BLOCKS)

    def read() -> None:
        try:
            with reader:
                for block in reader:
                    items.put(block)
                    if interrupt.requested:
                        break
            items.put(None)
        except Exception as error:
            items.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        try:
            item = items.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            if interrupt.requested:
                return
            continue
        if item is None:
            return
        if isinstance(item, Exception):
            raise item
        yield item
