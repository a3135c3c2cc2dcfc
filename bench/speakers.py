"""Who is talking, according to an outside speaker-embedding model: Resemblyzer's GE2E encoder."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from rtspeech.audio.conditioning import Samples


@functools.cache
def _encoder() -> Any:
    from resemblyzer import VoiceEncoder

    return VoiceEncoder("cpu", verbose=False)


def embed(recordings: Sequence[Samples]) -> np.ndarray:
    """A unit vector for each recording."""
    from resemblyzer import preprocess_wav

    return np.stack([_encoder().embed_utterance(preprocess_wav(recording)) for recording in recordings])


def identify(speakers: Sequence[str], originals: np.ndarray, heard: np.ndarray) -> tuple[float, float]:
    """The percentage of `heard` that is nearest to the right speaker, and its mean cosine with that speaker.

    Each speaker is known by the mean of their `originals`, less the very recording that is being judged.
    """
    names, own = np.unique(speakers, return_inverse=True)
    members = own == np.arange(len(names))[:, None]
    known = (members @ originals)[None] - members.T[:, :, None] * originals[:, None]
    cosines = np.einsum("rsd,rd->rs", known, heard) / np.linalg.norm(known, axis=2)
    return 100 * float(np.mean(cosines.argmax(axis=1) == own)), float(cosines[np.arange(len(own)), own].mean())
