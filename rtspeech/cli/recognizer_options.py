"""The options that `transcribe` and `listen` share, and how both print an utterance."""

import functools
import json
import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from rtspeech.cli.outputs import check_output

if TYPE_CHECKING:
    from rtspeech.recognition.results import Result

model_option = click.option("--model", metavar="NAME|PATH", help="The acoustic model: tiny, base, or a folder.")
compensate_option = click.option(
    "--compensate", metavar="SCHEME", help="The noise compensation, if not the model's own."
)
lexicon_option = click.option("--lexicon", metavar="FILE", help="Your own pronunciations, in CMUdict's form.")

_OPTIONS = (
    click.option("--grammar", metavar="G.gram", help="Accept only the sentences of a JSGF file, or one phrase a line."),
    click.option("--keywords", metavar='"a,b c"', help="Spot these phrases among other speech."),
    click.option("--lm", metavar="M.arpa", help="Take dictation with this n-gram (.arpa, .arpa.gz or .rtm)."),
    click.option("--wake", metavar="PHRASE", help="Only what follows this phrase counts."),
    click.option("--threshold", type=float, metavar="T", help="Reject an utterance with less confidence, from 0 to 1."),
    model_option,
    compensate_option,
    lexicon_option,
    click.option("--endpoint", type=float, metavar="SECONDS", help="The pause that ends an utterance."),
    click.option("--no-gate", is_flag=True, help="Run the acoustic model even while nobody talks."),
    click.option("--adaptation", metavar="FILE", help="Start from what --save-adaptation wrote."),
    click.option(
        "--save-adaptation", metavar="FILE", help="Keep what the last stream taught about talker and channel."
    ),
)
_PASSED_ON = ("grammar", "keywords", "lm", "wake", "threshold", "model", "compensate", "lexicon")


def recognizer_options(function: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `Recognizer`. It receives the result as one argument, `recognizer`.

    The click context's object becomes the recipe for more of them.
    """

    @functools.wraps(function)
    def with_recognizer(
        endpoint: float | None, no_gate: bool, adaptation: str | None, save_adaptation: str | None, **rest: Any
    ) -> None:
        from rtspeech.engine import store
        from rtspeech.recognition.word_search import Endpoints
        from rtspeech.services.transcription import RecognizerRecipe

        if save_adaptation is not None:
            check_output(save_adaptation, store.MAGIC)
        endpoints = None if endpoint is None else Endpoints(endpoint, endpoint, max(endpoint, Endpoints.hesitation))
        options = {"endpoints": endpoints, "gate": not no_gate} | {name: rest.pop(name) for name in _PASSED_ON}
        recipe = click.get_current_context().obj = RecognizerRecipe(tuple(options.items()), adaptation)
        recognizer = recipe.make()
        function(recognizer=recognizer, **rest)
        if save_adaptation is not None:
            recognizer.save_adaptation(save_adaptation)

    return functools.reduce(lambda command, option: option(command), reversed(_OPTIONS), with_recognizer)


def json_line(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def note_rejection(result: Result, source: str | None = None) -> None:
    where = "" if source is None else f"{source}: "
    logging.getLogger("rtspeech").info("%sno match at %.1f s: %s", where, result.start, result.reason)
