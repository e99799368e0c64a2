"""The failure kinds of failures.yml, and which of them a log of vLLM, Ray, NCCL or a build shows."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

from . import data
from .log_scan import Hit, Query, Sighting, scan

RANKS = ("cause", "suspect", "symptom")


@dataclass(frozen=True)
class Sign:
    """One way in which a kind shows in a log. The head of failures.yml says what the fields mean."""

    phrase: str
    also: tuple[str, ...] = ()
    times: int = 1
    cleared_by: tuple[str, ...] = ()
    below: str = ""
    rising: bool = False
    with_kind: str = ""
    without: tuple[str, ...] = ()
    except_in: tuple[str, ...] = ()
    except_in_warnings: bool = False
    is_fallback: bool = False


@dataclass(frozen=True)
class FailureKind:
    id: str
    cause: str
    fix: str
    rank: str = "cause"
    follows: tuple[str, ...] = ()
    signs: tuple[Sign, ...] = ()
    prevented: str = ""
    detected: str = ""
    needs_hardware: str = ""


@cache
def kinds() -> tuple[FailureKind, ...]:
    entries = data.load("failures")
    return tuple(
        FailureKind(**_frozen({**entry, "signs": list(map(_sign, entry.get("signs", ())))})) for entry in entries
    )


def _sign(entry: str | dict[str, Any]) -> Sign:
    return Sign(entry) if isinstance(entry, str) else Sign(**_frozen(entry))


def _frozen(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()}


def explain(text: str | Iterable[str]) -> list[dict[str, str]]:
    """Return `{id, cause, fix, evidence}` for each kind that the log shows, likeliest first.

    The log is one string, or its consecutive pieces with their line ends, such as an open file.
    Causes come before suspects and symptoms, and within each the one that showed first leads.
    """
    signs = [sign for kind in kinds() for sign in kind.signs]
    context = {Query(phrase) for sign in signs for phrase in (*sign.also, *sign.without, *sign.cleared_by)}
    counted = [sign for sign in signs if sign.times > 1 or sign.cleared_by or sign.below or sign.rising]
    followed = {*map(_query, counted), *(Query(phrase) for sign in counted for phrase in sign.cleared_by)}
    seen = scan(text, {*map(_query, signs), *context}, frozenset(followed))

    shown = [(kind, sign, hit) for kind in kinds() for sign in kind.signs if (hit := _first_hit(sign, seen))]
    ids = {kind.id for kind, _, _ in shown}
    has_cause = any(kind.rank == "cause" and not sign.is_fallback for kind, sign, _ in shown)
    found: dict[FailureKind, Hit] = {}
    for kind, sign, hit in sorted(shown, key=lambda each: (RANKS.index(each[0].rank), each[2].position)):
        is_explained = (sign.is_fallback and has_cause) or any(above.id in kind.follows for above in found)
        if (not sign.with_kind or sign.with_kind in ids) and not is_explained:
            found.setdefault(kind, hit)
    return [
        {"id": kind.id, "cause": kind.cause, "fix": kind.fix, "evidence": hit.evidence} for kind, hit in found.items()
    ]


def _query(sign: Sign) -> Query:
    return Query(sign.phrase, sign.except_in, sign.except_in_warnings)


def _first_hit(sign: Sign, seen: dict[Query, Sighting]) -> Hit | None:
    """Return the earliest hit that counts, if the sign holds."""
    sighting = seen.get(_query(sign))
    if not sighting or any(Query(phrase) in seen for phrase in sign.without):
        return None
    if sign.also and not any(Query(phrase) in seen for phrase in sign.also):
        return None
    ends = (seen[query].latest[-1].position for query in map(Query, sign.cleared_by) if query in seen)
    cleared = max(ends, default=-1)
    hits = dict.fromkeys((sighting.first, *sighting.latest))
    counting = [hit for hit in hits if hit.position > cleared and _numbers_fit(sign, hit)]
    return counting[0] if len(counting) >= sign.times else None


def _numbers_fit(sign: Sign, hit: Hit) -> bool:
    if sign.below:
        limit = tuple(int(part) for part in sign.below.split("."))
        # A version that a wrap has cut short must not pass for an old one.
        return len(hit.numbers[0]) >= len(limit) and hit.numbers[0] < limit
    return not sign.rising or hit.numbers[0] < hit.numbers[1]
