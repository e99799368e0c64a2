"""How a deployment's slots move, and what a switch changes. A run begins one, and the nodes end it.

It ends in the new set-up or in the old one. It stops the removed deployments whose room it needs, and starts them
again if it fails.
"""

from __future__ import annotations

import shlex
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum

from .._core import command_line, systemd
from .._core.safe_text import MASK, is_secret_name, redact, secrets_in
from .._releases import store as releases
from .._schema.deployment import DEFAULT, Failure, Setup, Slots, Switch
from . import trials, units
from .store import Deployment

# A set-up that takes its node down never gets to report a failure.
MOST_LAUNCHES = 4


class Event(str, Enum):
    SERVED = "served"
    RETRY = "retry"  # with one more safer choice
    FAILED = "failed"
    FOLLOW = "follow"  # the leader runs another set-up
    ALONE = "alone"  # a follower has found no leader, and has no set-up of its own to go back to


@dataclass(frozen=True)
class StartReport:
    """What the supervisor of `setup` has found."""

    event: Event
    setup: str
    safer: list[str] = field(default_factory=list)
    is_trial: bool = False
    failure: Failure | None = None
    note: str = ""
    follow: str = ""
    speed: float = 0


def begin(
    deployment: Deployment,
    setup: Setup,
    *,
    fallback: str,
    ray_only: bool,
    is_trial: bool,
    is_rollback: bool = False,
    displaced: Mapping[str, list[str]] | None = None,
) -> None:
    """Begin a switch to `setup`, and remove the set-ups that no slot names.

    A node that is no part of `fallback` is left idle if it fails.
    """
    with deployment.locked():
        old, stored = deployment.slots(), deployment.setups()
        switch = Switch(setup.id, fallback, time.time(), not ray_only, is_trial, displaced=dict(displaced or {}))
        left = old.rolled_back_from if is_rollback or setup.id == old.good else ""
        left = left or (old.good if is_rollback else "")
        slots = replace(old, active=setup.id, ray_only=ray_only, switch=switch, rolled_back_from=left)
        safer = {**old.safer, setup.id: remembered(setup, old, stored)}
        kept = {*slots.in_use, fallback}
        deployment.save_slots(replace(slots, safer={name: safer[name] for name in kept if safer.get(name)}))
        for name in set(deployment.setup_ids()) - kept:
            deployment.setup_path(name).unlink()


def remembered(setup: Setup, slots: Slots, stored: dict[str, Setup]) -> list[str]:
    """Return the safer choices that a set-up has served with, or else those that its model needed on its release."""
    served = [stored[name] for name in (slots.good, slots.previous) if name in stored]
    alike = (other for other in served if (other.release, other.model) == (setup.release, setup.model))
    source = min(alike, key=lambda other: other.id != setup.id, default=None)
    taken = slots.safer.get(source.id, []) if source else []
    return [choice.name for choice in setup.safer_choices if choice.name in taken]


def launched(deployment: Deployment) -> None:
    """Count a start that is about to begin, or give the switch up.

    A trial is not started again once it has served, nor without its tuner.
    """
    with deployment.locked():
        slots = deployment.slots()
        switch = slots.switch
        if slots.is_on_trial and not (switch.is_open and trials.is_tuning(deployment)):
            deployment.save_slots(_without_trial(slots))
        elif slots.can_go_back and switch.launches >= MOST_LAUNCHES:
            reason = f"The start was cut off {switch.launches} times, by a lost node or a reboot."
            deployment.save_slots(_failed(slots, Failure(reason)))
        elif slots.can_go_back and not (switch.displaced and deployment.active().rank):
            # Giving the room back is final, so a follower must not count the starts that its leader asks for.
            deployment.save_slots(replace(slots, switch=replace(switch, launches=switch.launches + 1)))


def end_trial(deployment: Deployment) -> None:
    with deployment.locked():
        if (slots := deployment.slots()).switch.is_trial:
            deployment.save_slots(_without_trial(slots))


def keep_trial(deployment: Deployment, setup_id: str, speed: float) -> bool:
    """Let the trial go on serving, as if a run had switched to it. Return False if it has ended meanwhile."""
    with deployment.locked():
        slots = deployment.slots()
        if is_serving := slots.active == setup_id and slots.is_on_trial and not slots.is_switching:
            report = StartReport(Event.SERVED, setup_id, slots.safer.get(setup_id, []), speed=speed)
            kept = replace(slots, switch=replace(slots.switch, is_trial=False))
            deployment.save_slots(_served(kept, report))
        return is_serving


def _without_trial(slots: Slots) -> Slots:
    """Return the slots as before the trial, whose failure is the tuner's to report, and no failed change."""
    return replace(slots, active=slots.switch.fallback, switch=Switch(began=time.time()))


def record(deployment: Deployment, report: StartReport) -> None:
    """Move the slots as a report asks. One about a set-up that a run has replaced meanwhile counts for nothing."""
    with deployment.locked():
        slots, stored = deployment.slots(), deployment.setups()
        if report.setup != slots.active:
            return
        if report.event is Event.SERVED:
            good, new = stored.get(slots.good), stored[report.setup]
            deployment.save_slots(_served(slots, report, is_upgrade=bool(good and is_upgrade(good, new))))
            if deployment.name == DEFAULT and not report.is_trial:
                releases.make_current(deployment.layout, new.release)
        elif report.event is Event.RETRY:
            switch = replace(slots.switch, launches=0, retries=[*slots.switch.retries, report.note])
            deployment.save_slots(replace(slots, safer={**slots.safer, report.setup: report.safer}, switch=switch))
        elif report.event is Event.FAILED and report.failure and slots.is_switching:
            deployment.save_slots(_failed(slots, report.failure))
        elif report.event is Event.ALONE and slots.is_switching:
            deployment.save_slots(replace(slots, switch=replace(slots.switch, launches=slots.switch.launches + 1)))
        elif report.event is Event.FOLLOW and (report.follow in stored or trials.unpack(deployment, report.follow)):
            deployment.save_slots(slots := replace(slots, active=report.follow, ray_only=False))
            for name in (set(stored) & trials.ids(deployment)) - slots.in_use:
                deployment.setup_path(name).unlink()


def _failed(slots: Slots, failure: Failure) -> Slots:
    switch = replace(slots.switch, is_open=False, failure=failure)
    return replace(slots, active=switch.fallback or slots.active, switch=switch)


def _served(slots: Slots, report: StartReport, *, is_upgrade: bool = False) -> Slots:
    """Return the slots once the set-up has served. An upgrade of the collection alone keeps the rollback's target."""
    failure = None if slots.switch.setup == report.setup else slots.switch.failure
    safer = {name: taken for name, taken in {**slots.safer, report.setup: report.safer}.items() if taken}
    slots = replace(slots, safer=safer, switch=replace(slots.switch, is_open=False, failure=failure, displaced={}))
    if report.is_trial:
        return slots
    slots = replace(slots, speed=report.speed)
    if slots.good == report.setup:
        return slots
    if not is_upgrade or slots.previous == report.setup:
        slots = replace(slots, previous=slots.good, previous_served_at=slots.served_at)
    elif not slots.previous:
        # With no time, so that a target which only other nodes know comes first.
        slots = replace(slots, previous=slots.good, previous_served_at=0)
    return replace(slots, good=report.setup, served_at=time.time())


def settle_displaced(deployment: Deployment) -> bool:
    """Bring this node's units in line with the switch. Return whether the deployment is to run here.

    The launcher does this before every start, so it needs no controller, and goes on after a reboot.
    """
    slots = deployment.slots()
    if not (switch := slots.switch).displaced:
        return True
    host = next((setup.host for setup in deployment.setups().values()), "")
    others = (Deployment(deployment.layout, name) for name, hosts in switch.displaced.items() if host in hosts)
    theirs = [unit for other in others if other.setup_ids() for unit in other.units]
    if slots.is_switching:
        if theirs:
            units.stop(*theirs)
        return True
    print(f"spark: going back to {', '.join(switch.displaced)}, which had made room", flush=True)
    if theirs:
        systemd.ctl("enable", "--now", "--no-block", *theirs)
    has_fallback = slots.active != switch.setup and slots.active in deployment.setup_ids()
    if not has_fallback:
        systemd.ctl("disable", *deployment.units)
    forget_displaced(deployment, switch.began)
    if not has_fallback:
        systemd.ctl("stop", "--no-block", *deployment.units)
    return has_fallback


def forget_displaced(deployment: Deployment, began: float) -> None:
    """Let the switch that began then start and stop no other deployment any more."""
    with deployment.locked():
        if (slots := deployment.slots()).switch.began == began:
            deployment.save_slots(replace(slots, switch=replace(slots.switch, displaced={})))


_LONGEST_VALUE = 100


def describe(setup: Setup | None) -> str:
    """Return a set-up as --diff shows it, without its secrets."""
    if not setup:
        return ""
    variables = "".join(f"{name}={value}\n" for name, value in sorted(setup.env.items()))
    command = shlex.join(["vllm", "serve", *setup.arguments]).replace(" --", "\n  --")
    text = f"release {setup.release}, executor {setup.executor.value}, port {setup.api_port}\n{variables}{command}\n"
    return redact(text, secrets_in(setup.env))


def differences(old: Setup, new: Setup) -> Iterator[str]:
    """Yield one line for each difference, the weightiest first."""
    before, after = _outline(old), _outline(new)
    secrets = [*secrets_in(old.env), *secrets_in(new.env)]

    def shown(name: str, value: str | None) -> str:
        text = "unset" if value is None else MASK if is_secret_name(name) else " ".join(redact(value, secrets).split())
        return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."

    for name in {**after, **before}:
        if before.get(name) != after.get(name):
            yield f"{name}: {shown(name, before.get(name))} -> {shown(name, after.get(name))}"
    if old.services_digest != new.services_digest:
        yield "the collection's code on the nodes"


def is_upgrade(old: Setup, new: Setup) -> bool:
    """Return whether they differ by the version of the collection, and by nothing that the owner has asked for."""
    is_other_version = (old.runtime, old.planner_digest) != (new.runtime, new.planner_digest)
    if not is_other_version or (old.hosts, old.model_folders) != (new.hosts, new.model_folders):
        return False
    if old.fingerprints and old.fingerprints == new.fingerprints:
        return True
    # Another version can also take other fingerprints of the same settings. Format 1 has none, and fewer variables.
    env = new.env if old.fingerprints else {name: new.env.get(name, value) for name, value in old.env.items()}
    return (old.release, old.executor, old.arguments, old.env) == (new.release, new.executor, new.arguments, env)


def _outline(setup: Setup) -> dict[str, str]:
    return {
        "model": setup.model,
        "release": setup.release,
        "nodes": ", ".join(setup.hosts),
        "executor": setup.executor.value,
        "back end": f"{setup.api_host}:{setup.api_port}",
        **{name or "model files": value or "on" for name, value in command_line.values(setup.arguments).items()},
        **dict(sorted(setup.env.items())),
    }
