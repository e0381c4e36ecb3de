"""Small pieces of English, for messages and sentences."""

from collections.abc import Sequence

_IN_ASCII = {"±": "+/-", "–": "-", "×": "x", "…": "...", "λ": "lambda", "≥": ">=", "≤": "<="}


def plural(noun: str, count: int) -> str:
    """The form of a regular noun that goes with the count."""
    return noun if count == 1 else f"{noun}s"


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "1 node" or "2,708 nodes"."""
    return f"{count:,} {plural(noun, count)}"


def listed(words: Sequence[str]) -> str:
    """One or more words as "a, b and c"."""
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last


def printable(text: str, encoding: str) -> str:
    """The text, with ASCII spellings or escapes for the characters that the encoding lacks."""
    for symbol, spelling in _IN_ASCII.items():
        if symbol in text and not symbol.encode(encoding, "ignore"):
            text = text.replace(symbol, spelling)
    return text.encode(encoding, "backslashreplace").decode(encoding)
