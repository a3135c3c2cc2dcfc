"""When to send: a key that is toggled, or a voice that is heard."""

import os
import threading
from collections.abc import Callable
from typing import Protocol

from rtspeech.audio.conditioning import Samples
from rtspeech.dsp.spectrum import Spectrum
from rtspeech.engine import TICK_SECONDS, Pipeline
from rtspeech.recognition.gate import LOG_ODDS, SpeechGate

PRE_ROLL_SECONDS = 0.3  # a soft onset comes before the gate hears it
HANG_SECONDS = 0.95  # so that a breath does not end the talk
SETTLING_SECONDS = 0.45  # while the gate learns the room
KEYING_LOG_ODDS = -2.5  # stricter than a recogniser's gate, since a false start takes the channel


class Keying(Protocol):
    pre_roll_seconds: float  # of audio from before a talk begins, which is sent with it
    yields: bool  # in half duplex, it waits until the other end has finished

    def wants_to_send(self, block: Samples) -> bool: ...


class Always:
    pre_roll_seconds = 0.0
    yields = False

    def wants_to_send(self, block: Samples) -> bool:
        return True


class PushToTalk:
    """Each line on a file descriptor presses the key or lets it go, for a terminal reports no key's release."""

    pre_roll_seconds = 0.0
    yields = False

    def __init__(self, descriptor: int = 0) -> None:
        self._is_down = False
        threading.Thread(target=self._follow, args=[descriptor], daemon=True).start()

    def wants_to_send(self, block: Samples) -> bool:
        return self._is_down

    def _follow(self, descriptor: int) -> None:
        try:
            while typed := os.read(descriptor, 256):
                self._is_down ^= typed.count(b"\n") % 2 == 1
        finally:
            self._is_down = False  # a key that nobody can reach must not stay down


class VoiceActivation:
    pre_roll_seconds = PRE_ROLL_SECONDS
    yields = True

    def __init__(self) -> None:
        gate = SpeechGate(pre_roll=0)
        self._pipeline = Pipeline([Spectrum(), *gate.with_features()], outputs=["level"])
        self._step_seconds = gate.period * TICK_SECONDS
        self._n_unsure = round(SETTLING_SECONDS / self._step_seconds)
        self._hang_seconds = 0.0

    def wants_to_send(self, block: Samples) -> bool:
        for log_odds in self._pipeline.push(block)["level"][:, LOG_ODDS]:
            self._hang_seconds -= self._step_seconds
            if self._n_unsure:
                self._n_unsure -= 1
            elif log_odds > KEYING_LOG_ODDS:
                self._hang_seconds = HANG_SECONDS
        return self._hang_seconds > 0


BY_NAME: dict[str, Callable[[], Keying]] = {"voice": VoiceActivation, "key": PushToTalk, "always": Always}
