"""What has been served: each deployment's last hour, and the counts by key. Unlike vLLM's metrics, they outlive it."""

from __future__ import annotations

import hmac
import os
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from .._core import account, files, records
from .._core.errors import SparkError
from .._core.layout import Layout
from .store import Deployment

FORMAT = 1
_MINUTES = 60
# vLLM's counters that are kept. The guard adds the requests and their tokens, so the services' own probes are left out.
_DECODED, _ANSWERS, _DECODE_S = (
    "request_generation_tokens_sum",
    "request_generation_tokens_count",
    "request_decode_time_seconds_sum",
)
_FIRST_TOKENS, _FIRST_TOKEN_S = "time_to_first_token_seconds_count", "time_to_first_token_seconds_sum"
_DRAFTED, _ACCEPTED = "spec_decode_num_draft_tokens_total", "spec_decode_num_accepted_tokens_total"
_TIMINGS = (_DECODED, _ANSWERS, _DECODE_S, _FIRST_TOKENS, _FIRST_TOKEN_S, _DRAFTED, _ACCEPTED)


@dataclass(frozen=True)
class Hour:
    """An hour's figures, or None where nothing gave one. `tokens_per_second` is one request's, after its first."""

    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    tokens_per_second: float | None = None
    first_token_seconds: float | None = None
    draft_acceptance: float | None = None


@dataclass(frozen=True)
class _Record:
    """The counts by the minute since 1970, and how many seconds the last start took to load `model`."""

    minutes: dict[str, dict[str, float]] = field(default_factory=dict)
    model: str = ""
    load_seconds: float = 0


def add(deployment: Deployment, counts: Mapping[str, float]) -> None:
    def added(record: _Record) -> _Record:
        minutes, now = _recent(record), str(_minute())
        return replace(record, minutes={**minutes, now: dict(Counter(minutes.get(now, {})) + Counter(counts))})

    _change(deployment, added)


def add_timings(deployment: Deployment, before: Mapping[str, float], after: Mapping[str, float]) -> None:
    """Add the rise between two readings of vLLM's metrics, unless all answers had one token, as our probes do."""
    risen = {name: after.get(name, 0) - before.get(name, 0) for name in (*_TIMINGS, "generation_tokens_total")}
    if before and (risen.pop("generation_tokens_total") > risen[_FIRST_TOKENS] or risen[_DECODED] > risen[_ANSWERS]):
        add(deployment, risen)


def note_start(deployment: Deployment, model: str, load_seconds: float) -> None:
    _change(deployment, lambda record: replace(record, model=model, load_seconds=load_seconds))


def last_load_seconds(deployment: Deployment, model: str) -> float:
    """Return how long the last start took to load, or 0 if it was of another model."""
    with account.as_owner_of(deployment.layout.logs):
        record = _load(deployment)
    return record.load_seconds if record.model == model else 0


def last_hour(deployment: Deployment) -> Hour:
    with account.as_owner_of(deployment.layout.logs):
        minutes = _recent(_load(deployment)).values()

    def total(name: str) -> float:
        return sum(counts.get(name, 0) for counts in minutes)

    def ratio(part: float, whole: float) -> float | None:
        return round(part / whole, 3) if whole else None

    return Hour(
        requests=int(total("requests")),
        prompt_tokens=int(total("prompt_tokens")),
        completion_tokens=int(total("completion_tokens")),
        tokens_per_second=ratio(total(_DECODED) - total(_ANSWERS), total(_DECODE_S)),
        first_token_seconds=ratio(total(_FIRST_TOKEN_S), total(_FIRST_TOKENS)),
        draft_acceptance=ratio(total(_ACCEPTED), total(_DRAFTED)),
    )


def _change(deployment: Deployment, changed: Callable[[_Record], _Record]) -> None:
    """Change the record from any process of the service account. A full disk loses this change, and nothing else."""
    with suppress(OSError, SparkError):
        deployment.logs.mkdir(parents=True, exist_ok=True)
        with files.locked(deployment.logs):
            records.save(_path(deployment), changed(_load(deployment)), FORMAT)


def _minute() -> int:
    return int(time.time() // 60)


def _recent(record: _Record) -> dict[str, dict[str, float]]:
    now = _minute()
    names = (str(now - age) for age in range(_MINUTES))
    return {name: record.minutes[name] for name in names if name in record.minutes}


def _path(deployment: Deployment) -> Path:
    return deployment.logs / "activity.json"


def _load(deployment: Deployment) -> _Record:
    """Return the record. A damaged record counts from zero again."""
    return records.load_untrusted(_path(deployment), _Record, FORMAT) or _Record()


USAGE_FORMAT = 1
UNCOUNTED_HEADER = "X-Spark-Uncounted"
# Far more than a cluster has. The account could write any number of either.
_MOST_FILES, _MOST_KEYS = 512, 4096


@dataclass(frozen=True)
class Usage:
    """Requests and their tokens. Only counts are stored."""

    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.requests + other.requests,
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
        )


@dataclass(frozen=True)
class _UsageRecord:
    keys: dict[str, Usage] = field(default_factory=dict)


def summed(*counts: Mapping[str, Usage]) -> dict[str, Usage]:
    names = sorted({name for part in counts for name in part})
    return {name: sum((part[name] for part in counts if name in part), Usage()) for name in names}


def add_usage(layout: Layout, deployment: str, counts: Mapping[str, Usage]) -> None:
    """Add to a deployment's counts, as the service account. Its API may have several processes."""
    folder = _usage_folder(layout)
    folder.mkdir(parents=True, exist_ok=True)
    with files.locked(folder):
        path = folder / f"{deployment}.json"
        records.save(path, _UsageRecord(summed(_load_usage(path), counts)), USAGE_FORMAT)


def read_usage(layout: Layout) -> dict[str, Usage]:
    """Return the counts by the key's name, summed over this node's deployments, removed ones too."""
    total: dict[str, Usage] = {}
    with suppress(OSError), account.as_owner_of(layout.logs), os.scandir(_usage_folder(layout)) as entries:
        for entry in islice(entries, _MOST_FILES):
            if entry.name.endswith(".json") and len({*total, *(counts := _load_usage(Path(entry.path)))}) <= _MOST_KEYS:
                total = summed(total, counts)
    return total


def uncounted_mark(token: str) -> str:
    """Return the value of UNCOUNTED_HEADER that keeps a request out of the counts. No client has the token for it."""
    return hmac.new(token.encode(), b"spark-uncounted", "sha256").hexdigest() if token else ""


def _usage_folder(layout: Layout) -> Path:
    return layout.logs / "usage"


def _load_usage(path: Path) -> dict[str, Usage]:
    """Return one deployment's counts. A damaged record counts from zero again."""
    return (records.load_untrusted(path, _UsageRecord, USAGE_FORMAT) or _UsageRecord()).keys
