"""Why a start failed: the first error where it happened, what is known of its kind, and what serves now."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping

from ...module_utils._ops.start import Logged
from ...module_utils._runtime import process
from ...module_utils._schema.deployment import Failure
from .._deployments.history import SwitchPlan
from .._deployments.rollout import Step
from .._knowledge import failures
from .._knowledge.failures import explain

_MOST_KINDS = 2
_MOST_WAITS = 1
_AFTER_A_CHANGE = "Correct or undo what this run changed, and run again."
_OTHERWISE = "--tags doctor looks for the cause on every node."


def evidence(failure: Failure, logs: Mapping[str, Logged], hosts_by_address: Mapping[str, str]) -> str:
    """Return what `cause` has no room for, and vLLM's own lines."""
    lines = [*_waits(logs)[_MOST_WAITS:], *_known_kinds(failure, logs, hosts_by_address)[_MOST_KINDS:]]
    if failure.lines:
        lines.append(f"vLLM's {'own' if failure.error else 'last'} lines on {failure.host}:")
        lines.append(textwrap.indent(failure.lines, "    "))
    return "\n".join(lines)


def cause(
    failure: Failure, switch: SwitchPlan, logs: Mapping[str, Logged], hosts_by_address: Mapping[str, str]
) -> list[str]:
    """Return why the start failed and what to do. It ends the run, and so is short enough for one screen."""
    assert switch.target
    known, is_change = _known_kinds(failure, logs, hosts_by_address), switch.is_planned and goes_back(switch)
    lines = [f"{failure.host}: {failure.error}"] if failure.error else []
    lines += [failure.reason, *_waits(logs)[:_MOST_WAITS], *known[:_MOST_KINDS]]
    if is_change or not known:
        lines.append(_AFTER_A_CHANGE if is_change else _OTHERWISE)
    whole = f" The whole log is in {failure.incident} on {switch.target.leader}." if failure.incident else ""
    return [*lines, f"--tags logs shows what every node logged.{whole}"]


def goes_back(switch: SwitchPlan) -> bool:
    """Return whether another set-up takes over if this switch fails."""
    return bool(switch.fallback and switch.target and switch.fallback.id != switch.target.id)


def aftermath(step: Step, relapses: Mapping[str, Failure]) -> Iterator[str]:
    """Yield what became of the services. `relapses` has, by deployment, how a set-up that was to return has failed."""
    switch = step.switch
    if not switch.fallback:
        yield f"{switch.no_way_back} {'Its' if step.displaced else 'The'} services are stopped.".lstrip()
    elif not goes_back(switch):
        yield "This set-up has served before, so the services go on trying. --tags status shows how they fare."
    elif relapse := relapses.get(step.name):
        yield f"The last set-up did not come back either. {relapse.reason} {relapse.error}".rstrip()
    else:
        yield "The last set-up serves again."
    for name in (one.name for one in step.displaced):
        if relapse := relapses.get(name):
            yield f"{name}, which had made room for it, did not come back. {relapse.reason} {relapse.error}".rstrip()
        else:
            yield f"{name}, which had made room for it, serves again."


def _waits(logs: Mapping[str, Logged]) -> list[str]:
    return [f"{host} is {wait}" for host, log in logs.items() for wait in log.waits]


def _known_kinds(failure: Failure, logs: Mapping[str, Logged], hosts_by_address: Mapping[str, str]) -> list[str]:
    """Return a paragraph for each failure kind in the logs, with causes before symptoms."""
    by_host: dict[str, list[str]] = {host: [] for host in logs}
    for host, log in logs.items():
        for line in log.text.splitlines(keepends=True):
            if not line.startswith("spark: "):  # ours only repeat a rank's
                by_host.setdefault(hosts_by_address.get(process.remote_address(line), host), []).append(line)
    found: dict[str, str] = {}
    for host, text in ((failure.host, [failure.lines] if failure.error else []), *by_host.items()):
        for kind in explain(text):
            is_told = failure.error and failure.error in kind["evidence"]
            lines = [*([] if is_told else [kind["evidence"]]), kind["cause"], kind["fix"]]
            found.setdefault(kind["id"], f"[{kind['id']}] {host}: " + "\n    ".join(lines))
    # One node's symptom is often another's cause.
    ranks = {kind.id: failures.RANKS.index(kind.rank) for kind in failures.kinds()}
    return [found[name] for name in sorted(found, key=ranks.__getitem__)]
