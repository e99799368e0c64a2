"""Finds phrases in a log of any size, however its lines are prefixed, coloured or wrapped.

No prefix is known by name. A phrase may break at any character, and whatever starts the next line
is skipped. Case, spaces and quotes do not count. In a phrase, ` ... ` stands for a short stretch of
anything, `<n>` for a number such as 12 or 2.28.9, `<name>` for part of a dotted name, and `<a|b>` for
either of two or more wordings.
"""

from __future__ import annotations

import itertools
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial

CHUNK = 1 << 18
KEPT_HITS = 16
_OVERLAP = 1 << 12
_EVIDENCE_MARGIN = 200
_NARROWEST_WRAP = 20
_CONTEXT = 800
_LEVEL_REACH = 300

# The escape character as terminals, JSON, syslog and `cat -v` write it, or lost in a paste.
_COLOUR = re.compile(rb"\x1b\[[0-9;?]{0,24}[A-Za-z]")
_ESCAPE_SPELLINGS = (rb"\u001b[", rb"\x1b[", rb"\033[", b"#033[", b"^[[", "\ufffd[".encode(), "\u241b[".encode())
_BLANKS = tuple(blank.encode() for blank in "\u00a0\u2502\u2503\u2018\u2019\u201c\u201d")
_IGNORED = b'\t"`*\\'
# A single quote becomes a blank of its own, \v, since it ends a name that would otherwise go on in the next line.
_FOLD = bytes.maketrans(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZ\r'" + _IGNORED, b"abcdefghijklmnopqrstuvwxyz\n\v" + b" " * len(_IGNORED)
)
_DIGITS = b"0123456789"

_WRAP = rb"\n+(?:[^\n]{0,240}?[ \v:|>)\]])?"
_BREAK = rb"[ \v]*(?:%b)?" % _WRAP
_GAP = rb"[\s\S]{0,600}?"
_PLACEHOLDERS = {
    b"<n>": rb"(\d+(?:\.\d+)*)",
    b"<name>": rb"[\w.]{0,120}?(?: *%b[\w.]{1,120}?){0,3}?" % _WRAP,
}
_CHOICE = re.compile(r"<([^<>]*\|[^<>]*)>")
# As Python's logging, torch and c10 write a level. NCCL says WARN of its errors.
_LEVEL = re.compile(rb"\b(?:(?P<mild>WARNING|DEBUG|W\d{3,4}(?= \d))|ERROR|CRITICAL|INFO|WARN|[EI]\d{3,4}(?= \d))\b")


@dataclass(frozen=True)
class Query:
    """A phrase, which does not count within a match of one of `except_in`, or perhaps in a warning."""

    phrase: str
    except_in: tuple[str, ...] = ()
    except_in_warnings: bool = False


@dataclass(frozen=True)
class Hit:
    position: int
    numbers: tuple[tuple[int, ...], ...]
    evidence: str


@dataclass(frozen=True)
class Sighting:
    first: Hit
    latest: deque[Hit]


def scan(log: str | Iterable[str], queries: Iterable[Query], followed: frozenset[Query]) -> dict[Query, Sighting]:
    """Return where the log shows each query. Only those in `followed` are looked for again after their first hit."""
    seen: dict[Query, Sighting] = {}
    wanted = set(queries)
    tail, offset = b"", 0
    for chunk in _chunks(log):
        text = tail + _plain(chunk)
        folded = text.translate(_FOLD)
        holds = cache(b" ".join(set(folded.translate(None, _DIGITS).split())).__contains__)
        hit = partial(_hit, text, offset)
        for query in [query for query in wanted if _may_hold(holds, query.phrase)]:
            matches = (
                match
                for match in _pattern(query.phrase).finditer(folded)
                if match.end() > len(tail) and not _is_excepted(query, match, text)
            )
            if query not in seen and (first := next(matches, None)):
                seen[query] = Sighting(hit(first), deque([hit(first)], maxlen=KEPT_HITS))
            if query in seen and query in followed:
                seen[query].latest.extend(map(hit, deque(matches, maxlen=KEPT_HITS)))
            elif query in seen:
                wanted.remove(query)
        tail = text[-_OVERLAP:]
        offset += len(text) - len(tail)
    return seen


def _hit(text: bytes, offset: int, match: re.Match[bytes]) -> Hit:
    numbers = tuple(tuple(int(part[:18]) for part in number.split(b".")) for number in match.groups())
    return Hit(offset + match.start(), numbers, _excerpt(text, *match.span()))


def _is_excepted(query: Query, match: re.Match[bytes], text: bytes) -> bool:
    start, end = match.span()
    if query.except_in_warnings and _is_warning(text, start, end):
        return True
    return any(
        outer.start() < end and outer.end() > start
        for phrase in query.except_in
        for outer in _pattern(phrase).finditer(match.string, max(0, start - _CONTEXT), end + _CONTEXT)
    )


def _is_warning(text: bytes, start: int, end: int) -> bool:
    """Return whether the nearest level before a match is that of a warning.

    A level on an earlier line holds for a wrapped message, but not for an error.
    """
    levels = list(_LEVEL.finditer(text, max(0, start - _LEVEL_REACH), start))
    if not (levels and levels[-1]["mild"]):
        return False
    since = text[levels[-1].end() : end].translate(_FOLD)
    return b"\n" not in since[: start - levels[-1].end()] or b"error" not in since


def _chunks(log: str | Iterable[str]) -> Iterator[str]:
    """Yield pieces of bounded size that end with a line where they can, so that no colour code is cut."""
    held: list[str] = []
    size = 0
    for part in [log] if isinstance(log, str) else log:
        for start in range(0, len(part), CHUNK):
            held.append(part[start : start + CHUNK])
            size += len(held[-1])
            if size >= CHUNK:
                text = "".join(held)
                cut = text.rfind("\n", -_OVERLAP) + 1 or len(text)
                yield text[:cut]
                held, size = [text[cut:]], len(text) - cut
    yield "".join(held)


def _plain(chunk: str) -> bytes:
    text = chunk.encode("utf-8", "replace")
    for spelling in _ESCAPE_SPELLINGS:
        if spelling[:1] in text:
            text = text.replace(spelling, b"\x1b[")
    if b"\x1b" in text:
        text = _COLOUR.sub(b"", text)
    if b"\\" in text:
        text = text.replace(rb"\r\n", b"\n").replace(rb"\n", b"\n")
    if not text.isascii():
        for blank in _BLANKS:
            text = text.replace(blank, b" ")
    return text


def _may_hold(holds: Callable[[bytes], bool], phrase: str) -> bool:
    """Return False if a chunk's distinct words, which are few, rule the phrase out. Each wrap can spoil one piece."""
    for spare, pieces in _wordings(phrase):
        missing = itertools.filterfalse(holds, pieces)
        if next(itertools.islice(missing, spare, None), None) is None:
            return True
    return False


@cache
def _wordings(phrase: str) -> tuple[tuple[int, tuple[bytes, ...]], ...]:
    """Return, for each way through the phrase's choices, how many wraps it can have, and its pieces."""
    parts = (part.split("|") if at % 2 else [part] for at, part in enumerate(_CHOICE.split(phrase)))
    wordings = map("".join, itertools.product(*parts))
    return tuple((1 + len(wording) // _NARROWEST_WRAP, _pieces(wording)) for wording in wordings)


def _pieces(wording: str) -> tuple[bytes, ...]:
    words = re.sub(r"\.\.\.|<n>|<name>", " ", wording).encode().translate(_FOLD, _DIGITS).split()
    return tuple(word[start : start + 5] for word in words for start in range(0, len(word), 5))


@cache
def _pattern(phrase: str) -> re.Pattern[bytes]:
    stretches = map(_stretch, phrase.encode().translate(_FOLD).split(b" ... "))
    return re.compile(_GAP.join(stretches) + (rb"(?!\d)" if phrase[-1].isdigit() else b""))


def _stretch(words: bytes) -> bytes:
    return _BREAK.join(map(_atom, re.findall(rb"<[^<>]+>|\S", words)))


def _atom(atom: bytes) -> bytes:
    if len(atom) == 1:
        return re.escape(atom)
    return _PLACEHOLDERS.get(atom) or b"(?:%b)" % b"|".join(map(_stretch, atom[1:-1].split(b"|")))


def _excerpt(text: bytes, start: int, end: int) -> str:
    """Return the lines that hold a match, as one line."""
    before = text[max(0, start - _EVIDENCE_MARGIN) : start]
    after = text[end : end + _EVIDENCE_MARGIN]
    lines = re.split(rb"[\r\n]", before)[-1] + text[start:end] + re.split(rb"[\r\n]", after)[0]
    printable = re.sub(rb"[\x00-\x1f\x7f]", b" ", lines)
    return " ".join(printable.decode("utf-8", "replace").split())
