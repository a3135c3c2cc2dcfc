"""The WebSocket protocol of vosk-server.

The client may send {"config": {...}}, and then sends 16-bit mono PCM. Every audio message gets exactly one reply:
{"partial": ...}, or {"result": [...], "text": ...} when an utterance has ended. {"reset": 1} forces that ending, and
{"eof": 1} also closes the connection.
"""

import json
from dataclasses import dataclass, field
from typing import Any

from websockets.asyncio.server import ServerConnection

from rtspeech.recognition.results import Result
from rtspeech.recognition.spelling import split_words
from rtspeech.services.client_audio import Listener, accepted
from rtspeech.services.hosting import ClientError, Host

MAX_PHRASE_WORDS = 10_000
LONE_WORD_WEIGHT = 0.1  # beside 1 for a whole phrase
_UNKNOWN_WORD = "[unk]"  # Vosk must be told that other speech exists; here it is always rejected


@dataclass
class _Config:
    sample_rate: int
    words: bool = True
    alternatives: bool = False
    phrases: list[list[str]] = field(default_factory=list)

    def update(self, changes: Any) -> None:
        try:
            self.sample_rate = round(float(changes.get("sample_rate", self.sample_rate)))
            self.words = bool(changes.get("words", self.words))
            self.alternatives = int(changes.get("max_alternatives", self.alternatives)) > 0
            if isinstance(changes.get("phrase_list"), str | dict):
                raise TypeError
            if "phrase_list" in changes:
                phrases = (split_words(phrase.replace(_UNKNOWN_WORD, "")) for phrase in changes["phrase_list"] or [])
                self.phrases = [phrase for phrase in phrases if phrase]
        except AttributeError, TypeError, ValueError, OverflowError:
            raise ClientError(
                "config needs numbers for sample_rate and max_alternatives, texts in phrase_list"
            ) from None
        if sum(map(len, self.phrases)) > MAX_PHRASE_WORDS:
            raise ClientError(f"a phrase list may hold at most {MAX_PHRASE_WORDS} words")


class VoskClient:
    """One connection, from its first message to its last result."""

    def __init__(self, host: Host, connection: ServerConnection, default_rate: int) -> None:
        self._host, self._connection = host, connection
        self._config = _Config(default_rate)
        self._listener: Listener | None = None
        self._partial = ""
        self._origin_seconds = 0.0  # of the recogniser's clock, which restarts at each flush

    async def converse(self) -> bool:
        """Serve the client. True if it ended the stream itself."""
        while (message := await self._host.receive(self._connection.recv)) is not None:
            if isinstance(message, bytes):
                ended = await self._hear(message)
                if ended and self._host.stopping:
                    break
                continue
            command = _parse(message)
            if "config" in command:
                self._config.update(command["config"])
                continue
            await self._send(await self._finish())
            if "eof" in command:
                return True
        await self._send(await self._finish())
        return False

    async def _hear(self, pcm: bytes) -> bool:
        """Reply to one message of audio. True if an utterance ended in it."""
        if self._listener is None:
            rate, phrases = self._config.sample_rate, self._config.phrases
            recognizer = await self._host.recognizer(rate, _loose_grammar(phrases) if phrases else None)
            self._listener = Listener(self._host, recognizer, rate)
        results = await self._listener.push(pcm)
        if results:
            self._partial = "" if results[-1].final else results[-1].text
        ended = any(result.final for result in results)
        await self._send(self._final_reply(results) if ended else {"partial": self._partial})
        return ended

    async def _finish(self) -> dict[str, Any]:
        if self._listener is None:
            return self._final_reply([])
        reply = self._final_reply(await self._listener.flush())
        self._partial, self._origin_seconds = "", self._listener.seconds
        return reply

    def _final_reply(self, results: list[Result]) -> dict[str, Any]:
        """One reply for all the utterances that ended in a message."""
        finals = accepted(results)
        reply: dict[str, Any] = {}
        if self._config.words and finals:
            reply["result"] = [
                {
                    "conf": round(word.confidence, 3),
                    "end": round(self._origin_seconds + word.end, 3),
                    "start": round(self._origin_seconds + word.start, 3),
                    "word": word.word,
                }
                for final in finals
                for word in final.words
            ]
        reply["text"] = " ".join(final.text for final in finals)
        if slots := {name: value for final in finals for name, value in final.slots.items()}:
            reply["slots"] = slots
        if self._config.alternatives:
            return {"alternatives": [{"confidence": min((final.confidence for final in finals), default=0.0), **reply}]}
        return reply

    async def _send(self, reply: dict[str, Any]) -> None:
        await self._host.send(self._connection.send(json.dumps(reply, ensure_ascii=False)))


def _loose_grammar(phrases: list[list[str]]) -> str:
    """As in Vosk, the phrases are preferred but any sequence of their words is heard: clients list digits as one."""
    weights = {(word,): LONE_WORD_WEIGHT for phrase in phrases for word in phrase} | dict.fromkeys(
        map(tuple, phrases), 1
    )
    choices = (
        f"/{weight}/ {' '.join(json.dumps(word, ensure_ascii=False) for word in words)}"
        for words, weight in weights.items()
    )
    return f"#JSGF V1.0; grammar client; public <phrases> = ({' | '.join(choices)})+;"


def _parse(message: str) -> dict[str, Any]:
    try:
        command = json.loads(message)
    except ValueError, RecursionError:
        command = None
    if not isinstance(command, dict) or not command.keys() & {"config", "reset", "eof"}:
        raise ClientError('a text message must be JSON with "config", "reset" or "eof"; send audio as binary')
    return command
