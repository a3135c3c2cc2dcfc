"""Two outside recognisers whose word errors stand in for intelligibility. They are models, not listeners."""

import functools
from collections.abc import Sequence
from typing import Any

from rtspeech.audio import SAMPLE_RATE
from rtspeech.audio.conditioning import Samples

WHISPER_BATCH = 10
WHISPER_MAX_TOKENS = 64


@functools.cache
def _pretrained(name: str, processor_class: str, model_class: str) -> tuple[Any, Any]:
    import transformers

    processor = getattr(transformers, processor_class).from_pretrained(name)
    return processor, getattr(transformers, model_class).from_pretrained(name).eval().requires_grad_(False)


def wav2vec2(recordings: Sequence[Samples]) -> list[str]:
    """What wav2vec2-base-960h hears in each recording, decoded greedily."""
    processor, model = _pretrained("facebook/wav2vec2-base-960h", "Wav2Vec2Processor", "Wav2Vec2ForCTC")
    texts = []
    for recording in recordings:
        logits = model(processor(recording, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_values).logits
        texts.append(processor.decode(logits[0].argmax(dim=-1)))
    return texts


def whisper(recordings: Sequence[Samples], size: str = "base", language: str = "en") -> list[str]:
    """What Whisper hears in each recording."""
    processor, model = _pretrained(f"openai/whisper-{size}", "WhisperProcessor", "WhisperForConditionalGeneration")
    texts = []
    for first in range(0, len(recordings), WHISPER_BATCH):
        batch = processor(
            list(recordings[first : first + WHISPER_BATCH]), sampling_rate=SAMPLE_RATE, return_tensors="pt"
        )
        tokens = model.generate(
            batch.input_features, language=language, task="transcribe", max_new_tokens=WHISPER_MAX_TOKENS
        )
        texts += processor.batch_decode(tokens, skip_special_tokens=True)
    return texts


JUDGES = {"wav2vec2": wav2vec2, "whisper": whisper}
