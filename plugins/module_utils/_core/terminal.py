"""Text from elsewhere, on its way to an owner's terminal."""

from __future__ import annotations


def printable(text: str) -> str:
    """Return the text with every control character but newline and tab spelt out, as Python would write it."""
    if text.isprintable():
        return text
    return "".join(one if one.isprintable() or one in "\n\t" else ascii(one)[1:-1] for one in text)
