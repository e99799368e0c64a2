"""Why a start failed: the first error where it happened, and what is known of its kind."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ...module_utils._ops.deployment_log import Logged
from ...module_utils._runtime import log_errors
from ...module_utils._schema.deployment import Failure
from .._knowledge import failures
from .._knowledge.failures import explain

_MOST_KINDS = 2
_MOST_WAITS = 1
_AFTER_A_CHANGE = "Correct or undo what this run changed, and run again."
_OTHERWISE = "--tags doctor looks for the cause on every node."


@dataclass(frozen=True)
class Account:
    """`cause` ends the run, and is short enough for one screen. `evidence` is printed as soon as it is known."""

    evidence: str
    cause: str


def describe(
    failure: Failure, leader: str, logs: Mapping[str, Logged], hosts_by_address: Mapping[str, str], *, is_change: bool
) -> Account:
    known = list(_known_kinds(failure, logs, hosts_by_address))
    waits = [f"{host} is {wait}" for host, log in logs.items() for wait in log.waits if wait not in failure.reason]
    evidence = [*waits[_MOST_WAITS:], *known[_MOST_KINDS:]]
    if failure.lines:
        evidence += [
            f"vLLM's {'own' if failure.error else 'last'} lines on {failure.host}:",
            textwrap.indent(failure.lines, "    "),
        ]
    cause = [f"{failure.host}: {failure.error}"] if failure.error else []
    cause += [failure.reason, *waits[:_MOST_WAITS], *known[:_MOST_KINDS]]
    if is_change or not known:
        cause.append(_AFTER_A_CHANGE if is_change else _OTHERWISE)
    whole = f" The whole log is in {failure.incident} on {leader}." if failure.incident else ""
    return Account("\n".join(evidence), "\n".join([*cause, f"--tags logs shows what every node logged.{whole}"]))


def _known_kinds(failure: Failure, logs: Mapping[str, Logged], hosts_by_address: Mapping[str, str]) -> Iterator[str]:
    by_host: dict[str, list[str]] = {host: [] for host in logs}
    for host, log in logs.items():
        for line in log.text.splitlines(keepends=True):
            if not line.startswith("spark: "):  # ours only repeat a rank's
                by_host.setdefault(hosts_by_address.get(log_errors.remote_address(line), host), []).append(line)
    found: dict[str, str] = {}
    for host, text in ((failure.host, [failure.lines] if failure.error else []), *by_host.items()):
        for kind in explain(text):
            is_told = failure.error and failure.error in kind["evidence"]
            lines = [*([] if is_told else [kind["evidence"]]), kind["cause"], kind["fix"]]
            found.setdefault(kind["id"], f"[{kind['id']}] {host}: " + "\n    ".join(lines))
    # One node's symptom is often another's cause.
    ranks = {kind.id: failures.RANKS.index(kind.rank) for kind in failures.kinds()}
    yield from (found[name] for name in sorted(found, key=ranks.__getitem__))
