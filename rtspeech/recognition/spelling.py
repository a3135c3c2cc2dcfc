"""Text as users save it, brought to the one spelling that lexicons, grammars and n-grams share."""

import re
import unicodedata

_APOSTROPHE = re.compile("[’‘ʼ´`]")
_PUNCTUATION = re.compile(r"""[!"();?\[\]{}“”„«»¡¿…—–。，、！？।]|--+|[,:](?!\d)|(?<!\d)[,:]|\.\.+""")
# Latin letters that Unicode does not take apart into a plain letter and an accent.
_LIGATURES = str.maketrans(
    {"æ": "ae", "œ": "oe", "ß": "ss", "ø": "o", "ł": "l", "đ": "d", "ð": "th", "þ": "th", "ı": "i"}
    | {"Æ": "Ae", "Œ": "Oe", "Ø": "O", "Ł": "L", "Đ": "D", "Ð": "Th", "Þ": "Th", "‐": "-"}
)
# What pasting and joining files leave: soft hyphens, empty spaces, marks of direction and of byte order.
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
_PLAIN_WORDS = re.compile(r"[a-z\s]*")


def canonical(text: str) -> str:
    """Lower case, composed accents, straight apostrophes and no invisible marks."""
    return unicodedata.normalize("NFC", straight_apostrophes(_INVISIBLE.sub("", text).lower()))


def straight_apostrophes(text: str) -> str:
    return _APOSTROPHE.sub("'", text)


def without_accents(text: str) -> str:
    """ "Crème brûlée" becomes "Creme brulee". Invisible marks, such as soft hyphens, go too."""
    if text.isascii():
        return text
    letters = unicodedata.normalize("NFKD", text).translate(_LIGATURES)
    return "".join(letter for letter in letters if unicodedata.category(letter) not in ("Mn", "Cf"))


def split_words(text: str) -> list[str]:
    """The canonical words of a phrase, without the punctuation around them. "3.5", "7:30" and "don't" stay whole."""
    if _PLAIN_WORDS.fullmatch(text):
        return text.split()
    words = (word.rstrip(".") for word in _PUNCTUATION.sub(" ", canonical(text)).split())
    return [word for word in words if word.strip("'-")]
