"""How a deployment's slots move. A run begins a switch, and the nodes end it in the new set-up or in the old one."""

from __future__ import annotations

import time
from dataclasses import dataclass, field, replace
from enum import Enum

from .._releases import store as releases
from .._schema.deployment import DEFAULT, Failure, Setup, Slots, Switch
from . import trials
from .store import Deployment

# A set-up that takes its node down never gets to report a failure.
MOST_LAUNCHES = 4


class Event(str, Enum):
    SERVED = "served"
    RETRY = "retry"  # with one more safer choice
    FAILED = "failed"
    FOLLOW = "follow"  # the leader runs another set-up


@dataclass(frozen=True)
class Report:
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
    deployment: Deployment, setup: Setup, *, fallback: str, ray_only: bool, is_trial: bool, is_rollback: bool = False
) -> None:
    """A node that is no part of `fallback` is left idle if the switch fails. Set-ups that no slot names go."""
    with deployment.locked():
        old, stored = deployment.slots(), deployment.setups()
        switch = Switch(setup.id, fallback, time.time(), not ray_only, is_trial)
        left = old.rolled_back_from if is_rollback or setup.id == old.good else ""
        left = left or (old.good if is_rollback else "")
        slots = replace(old, active=setup.id, ray_only=ray_only, switch=switch, rolled_back_from=left)
        safer = {**old.safer, setup.id: remembered(setup, old, stored)}
        kept = {*slots.in_use, fallback}
        deployment.save_slots(replace(slots, safer={name: safer[name] for name in kept if safer.get(name)}))
        for name in set(deployment.setup_ids()) - kept:
            (deployment.setups_folder / f"{name}.json").unlink()


def remembered(setup: Setup, slots: Slots, stored: dict[str, Setup]) -> list[str]:
    """The safer choices that it has served with, or else those that the same model needed on the same release."""
    served = [stored[name] for name in (slots.good, slots.previous) if name in stored]
    alike = (other for other in served if (other.release, other.model) == (setup.release, setup.model))
    source = min(alike, key=lambda other: other.id != setup.id, default=None)
    taken = slots.safer.get(source.id, []) if source else []
    return [choice.name for choice in setup.safer_choices if choice.name in taken]


def launched(deployment: Deployment) -> None:
    """The supervisor is about to start. A trial is not started again once it has served, nor without its tuner."""
    with deployment.locked():
        slots = deployment.slots()
        switch = slots.switch
        if slots.is_on_trial and not (switch.is_open and trials.is_tuning(deployment)):
            deployment.save_slots(_without_trial(slots))
        elif slots.can_go_back and switch.launches >= MOST_LAUNCHES:
            reason = f"The start was cut off {switch.launches} times, by a lost node or a reboot."
            deployment.save_slots(_failed(slots, Failure(reason)))
        elif slots.can_go_back:
            deployment.save_slots(replace(slots, switch=replace(switch, launches=switch.launches + 1)))


def end_trial(deployment: Deployment) -> None:
    with deployment.locked():
        if (slots := deployment.slots()).switch.is_trial:
            deployment.save_slots(_without_trial(slots))


def keep_trial(deployment: Deployment, setup_id: str, speed: float) -> bool:
    """The trial goes on serving, as if a run had switched to it. False if it has ended meanwhile."""
    with deployment.locked():
        slots = deployment.slots()
        if is_serving := slots.active == setup_id and slots.is_on_trial and not slots.is_switching:
            report = Report(Event.SERVED, setup_id, slots.safer.get(setup_id, []), speed=speed)
            kept = replace(slots, switch=replace(slots.switch, is_trial=False))
            deployment.save_slots(_served(kept, report, deployment.setups()))
        return is_serving


def _without_trial(slots: Slots) -> Slots:
    """A trial's failure is the tuner's to report, and no failed change."""
    return replace(slots, active=slots.switch.fallback, switch=Switch(began=time.time()))


def record(deployment: Deployment, report: Report) -> None:
    """A report about a set-up that a run has replaced meanwhile counts for nothing."""
    with deployment.locked():
        slots, stored = deployment.slots(), deployment.setups()
        if report.setup != slots.active:
            return
        if report.event is Event.SERVED:
            deployment.save_slots(_served(slots, report, stored))
            if deployment.name == DEFAULT and not report.is_trial:
                releases.make_current(deployment.layout, stored[report.setup].release)
        elif report.event is Event.RETRY:
            switch = replace(slots.switch, launches=0, retries=[*slots.switch.retries, report.note])
            deployment.save_slots(replace(slots, safer={**slots.safer, report.setup: report.safer}, switch=switch))
        elif report.event is Event.FAILED and report.failure and slots.is_switching:
            deployment.save_slots(_failed(slots, report.failure))
        elif report.event is Event.FOLLOW and (report.follow in stored or trials.unpack(deployment, report.follow)):
            deployment.save_slots(slots := replace(slots, active=report.follow, ray_only=False))
            for name in (set(stored) & trials.ids(deployment)) - slots.in_use:
                (deployment.setups_folder / f"{name}.json").unlink()


def _failed(slots: Slots, failure: Failure) -> Slots:
    switch = replace(slots.switch, is_open=False, failure=failure)
    return replace(slots, active=switch.fallback or slots.active, switch=switch)


def _served(slots: Slots, report: Report, stored: dict[str, Setup]) -> Slots:
    failure = None if slots.switch.setup == report.setup else slots.switch.failure
    safer = {name: taken for name, taken in {**slots.safer, report.setup: report.safer}.items() if taken}
    slots = replace(slots, safer=safer, switch=replace(slots.switch, is_open=False, failure=failure))
    if report.is_trial:
        return slots
    slots = replace(slots, speed=report.speed)
    if slots.good == report.setup:
        return slots
    keeps_previous = slots.previous != report.setup and _is_migrated(stored.get(slots.good), stored[report.setup])
    if not (keeps_previous and slots.previous):
        slots = replace(slots, previous=slots.good, previous_served_at=slots.served_at)
    return replace(slots, good=report.setup, served_at=time.time())


def _is_migrated(old: Setup | None, new: Setup) -> bool:
    """Whether the upgrade from format 1 is all that tells them apart. Rollback then keeps its target."""

    def essence(setup: Setup) -> tuple[object, ...]:
        """Not where it listens, since the upgrade moves it behind the gateway."""
        return setup.release, setup.executor, setup.nodes, setup.arguments

    if not old or old.runtime or not new.runtime:
        return False
    return essence(old) == essence(new) and all(new.env.get(name, value) == value for name, value in old.env.items())
