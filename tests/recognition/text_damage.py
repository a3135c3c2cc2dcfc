"""Seeded damage to texts, for fuzzing parsers."""

import random

_INSERTS = [*"<>()[]{}|*+/;=\"\\#.,:$-' \t\n0919eé²٣\u200b", "nan", "inf", "1e999", "/*", "//", "\\end\\", "9" * 30]
_INSERTS += ["\ufeff", "\u00a0", "\u2028", "\x0c", "\r", "\0"]


def damaged(text, count, seed=0):
    """`count` copies of a text, each with a few pieces cut, repeated or put in."""
    rng = random.Random(seed)
    for _ in range(count):
        variant = text
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(variant) + 1)
            end = start + rng.choice((0, 1, 1, 3, 12))
            variant = variant[:start] + rng.choice(("", variant[start:end] * 2, rng.choice(_INSERTS))) + variant[end:]
        yield variant
