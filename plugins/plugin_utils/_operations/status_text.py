"""The cluster's state as one screen."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from ...module_utils._core.safe_text import printable
from ...module_utils._deploy.activity import Hour, Usage
from .._core.wording import count, gib, text_table
from .status import FAILED_START, INCIDENT_DAYS, ClusterStatus, DeploymentStatus, NodeStatus

_MOST_INCIDENTS = 3
_LONGEST_REASON = 200


def lines(status: ClusterStatus) -> Iterator[str]:
    """Yield the screen. A newline in what a service has written must not start a line that looks like ours."""
    return (printable(line).replace("\n", "\n    ") for line in _lines(status))


def _lines(status: ClusterStatus) -> Iterator[str]:
    yield f"Health    {_health(status)}"
    if status.url:
        yield f"URL       {status.url}"
    for name, own in status.deployments.items():
        if len(status.deployments) > 1:
            yield f"== {name}{', on ' if own.hosts else ''}{', '.join(own.hosts)}: {_health(own)}"
        yield from _deployment(own)
    for name, used in sorted(status.usage.items()):
        yield f"Key       {name}: {_use(used)}"
    if status.drift:
        yield "Inventory differs from what serves, until site.yml runs:"
        yield from (f"  {one}" for one in status.drift)
    elif status.drift is not None:
        yield "Inventory matches what serves"
    for host, node in status.nodes.items():
        yield from _node(host, node) if node else [f"{host}  does not answer"]


def _health(status: ClusterStatus | DeploymentStatus) -> str:
    return f"{status.health}{', ' if status.detail else ''}{status.detail}"


def _deployment(status: DeploymentStatus) -> Iterator[str]:
    if status.restarts:
        yield f"Model     {status.model or 'none'}"
        yield f"Release   {status.release}, executor {status.executor}"
        yield from (f"Runs      {choice}, since a first start failed otherwise" for choice in status.safer_choices)
        if load := status.load:
            yield f"Load      {load.running:g} running, {load.waiting:g} waiting, KV cache {load.kv_usage:.0%}"
        if status.last_hour:
            yield f"Last hour {_hour(status.last_hour)}"
        last = f"; the last: {status.restarts.reason}" if status.restarts.reason and not status.incidents else ""
        yield f"Restarts  {status.restarts.total}{last}"
    yield from (f"Warning   {warning}" for warning in status.warning.splitlines())
    if status.failed_change:
        yield f"Change    {status.failed_change}"
    if status.incidents:
        yield from _incidents(status)


def _hour(hour: Hour) -> str:
    if not hour.requests:
        return "no requests"
    figures = {
        "{:.1f} tokens/s a request": hour.tokens_per_second,
        "first token in {:.2f} s": hour.first_token_seconds,
        "{:.0%} of drafts accepted": hour.draft_acceptance,
    }
    known = (text.format(value) for text, value in figures.items() if value is not None)
    return "; ".join([_use(hour), *known])


def _use(used: Hour | Usage) -> str:
    tokens = f"{used.prompt_tokens} tokens in, {used.completion_tokens} out"
    return f"{count(used.requests, 'request')}, {tokens}"


def _incidents(status: DeploymentStatus) -> Iterator[str]:
    starts = sum(one.kind == FAILED_START for one in status.incidents)
    counts = f"{count(starts, 'failed start')}, {len(status.incidents) - starts} while serving"
    yield f"Incidents in {INCIDENT_DAYS} days: {counts}. --tags logs shows more."
    for one in status.incidents[:_MOST_INCIDENTS]:
        is_told = one.log and one.log == status.failed_change_log
        reason = "the change above" if is_told else textwrap.shorten(one.reason, _LONGEST_REASON, placeholder="...")
        log = f" ({one.log} on {one.host})" if one.log and not is_told and one is status.incidents[0] else ""
        yield f"  {one.age} ago, {one.kind.replace('_', ' ')}: {reason}{log}"


def _node(host: str, node: NodeStatus) -> Iterator[str]:
    services = ", ".join(f"{name} {phase}" for name, phase in node.services.items())
    yield f"{host}  {node.address}, {gib(node.memory_available)} of {gib(node.memory_total)} free, {services}"
    rails = [
        (rail.netdev, ", ".join(rail.ipv4) or "no address", f"up, MTU {rail.mtu}" if rail.carrier else "NO LINK")
        for rail in node.rails
    ]
    yield from (f"  {line}" for line in text_table(rails, least=(15, 19), gap=" "))
    if node.peers_answer is False:
        yield "  the rails are not as they were proven: run --tags doctor"
    yield from (f"  {problem}" for problem in node.problems)
