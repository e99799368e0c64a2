"""The order in which a role or an operation changes the deployments, and the gateway in front of them meanwhile."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from ...module_utils._core.errors import SparkError
from ...module_utils._ops.deployment import State
from ...module_utils._schema.deployment import SetupSummary
from . import gateway, removals
from .gateway import GatewayPlan, planned
from .history import History, ServingCluster, SwitchPlan
from .plan import during_a_switch
from .removals import Deployments, Outgoing
from .setups import policy_of
from .sizing import limit


@dataclass(frozen=True)
class Displaced:
    """A removed deployment that stops to make room for a step. If that fails, `switch` brings it back."""

    name: str
    switch: SwitchPlan


@dataclass(frozen=True)
class Step:
    """One deployment's switch. `leaves` has the hosts on which it runs now, and is stopped once it has switched.

    `needs` has the earlier entries that make room for it too. If one of them fails, it is not started.
    """

    name: str
    entry: str
    switch: SwitchPlan
    leaves: list[str]
    displaced: list[Displaced] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Teardown:
    """What is `stopped` before the first step, or made `absent` once all steps have succeeded.

    `drains` is as for a switch.
    """

    name: str
    state: State
    hosts: list[str]
    drains: str = ""


@dataclass(frozen=True)
class Rollout:
    """The steps of a role or an operation.

    With a `refusal`, nothing is done. `targets` has what is to serve in the end. `outdated` has, by host, the
    deployments that must be stored anew once the steps are over. `outgoing` has the removed ones that go on serving if
    a step fails.
    """

    steps: list[Step] = field(default_factory=list)
    teardowns: list[Teardown] = field(default_factory=list)
    targets: dict[str, SetupSummary] = field(default_factory=dict)
    gateway: GatewayPlan | None = None
    refusal: str = ""
    outdated: dict[str, list[str]] = field(default_factory=dict)
    outgoing: dict[str, SetupSummary] = field(default_factory=dict)

    def serving(self, failed: Collection[str]) -> list[SetupSummary]:
        """Return what serves if these entries have failed and all others have not, in the gateway's order."""
        if not failed:
            return list(self.targets.values())
        back = {step.name: step.switch.fallback for step in self.steps if step.entry in failed}
        gone = {one.name: None for step in self.steps if step.entry not in failed for one in step.displaced}
        found = {**self.targets, **back, **self.outgoing, **gone}
        routed = [one.deployment for one in self.gateway.during.backends] if self.gateway else []
        return [target for name in dict.fromkeys([*routed, *found]) if (target := found.get(name))]


def chosen(cluster: ServingCluster, deployments: Deployments) -> list[str]:
    """Return the deployments that an operation is for."""
    if not (only := cluster.settings.spark_only):
        return list(deployments)
    entry = next((entry.name for entry in cluster.settings.models if only in (entry.key, entry.model.name)), only)
    if found := [name for name, one in deployments.items() if entry in (name, one.entry)]:
        return found
    near = difflib.get_close_matches(only, deployments, 1)
    fix = f"Did you mean {near[0]}?" if near else f"The nodes have {', '.join(deployments)}."
    raise SparkError(f"spark_only is {only[:60]!r}, which is no deployment here. {fix}")


def of_inventory(cluster: ServingCluster, deployments: Deployments) -> Rollout:
    """Return vllm_serve's rollout: the inventory's deployments change, and then those that it no longer has go."""
    targets = {name: one.target for name, one in deployments.items() if one.target}
    steps = _steps(cluster, deployments, {name: one.serve for name, one in deployments.items() if one.serve})
    leaving = removals.outgoing(cluster, deployments) if steps else {}
    successors = removals.successors(deployments, leaving, [step.name for step in steps])
    steps.sort(key=lambda step: (not _frees_memory(cluster, deployments, step.entry), step.entry not in successors))
    teardowns, switching = [], {step.name for step in steps}
    for name, one in deployments.items():
        history = cluster.history(name)
        left = [host for host in history.running if host not in one.setups]
        if not one.target and history.holders:
            if steps and left and name not in leaving:  # it serves nobody
                teardowns.append(Teardown(name, "stopped", left))
            teardowns.append(Teardown(name, "absent", history.holders, _drains(history, targets)))
        elif left and name not in switching:  # a run was cut off before it had stopped them
            teardowns.append(Teardown(name, "stopped", left))
    for at, step in enumerate(steps):
        if _is_in_the_way(cluster, deployments, step.name, steps[:at]):
            teardowns.append(Teardown(step.name, "stopped", cluster.history(step.name).running, step.switch.drains))
            why = "It had to make room for another deployment first, so it has no way back."
            steps[at] = replace(step, switch=replace(step.switch, fallback=None, no_way_back=why, keep_ray=False))
    steps = _making_room(cluster, deployments, steps, leaving, [one.name for one in teardowns])
    outgoing = dict(leaving)
    policy, before = policy_of(cluster.settings), [cluster.history(name).policy for name in deployments]
    during = during_a_switch(policy, next(filter(None, before), policy))
    gateway = planned(cluster, targets, _fallbacks(steps) | outgoing, during)
    gateway = _in_present_order(cluster, gateway) if outgoing else gateway
    outdated = {host: [name for name, one in deployments.items() if host in one.outdated] for host in cluster.hosts}
    return Rollout(steps, teardowns, targets, gateway, outdated=outdated, outgoing=outgoing)


def _drains(history: History, targets: Mapping[str, SetupSummary]) -> str:
    """Return the host on which a removed deployment first finishes its requests, if another can take new ones."""
    names = set(history.good.names) if history.good else set()
    return history.serving_on if any(names & set(target.names) for target in targets.values()) else ""


def _making_room(
    cluster: ServingCluster, deployments: Deployments, steps: list[Step], leaving: Outgoing, stopped: Collection[str]
) -> list[Step]:
    """Return the steps, each with the removed deployments that it displaces."""
    if not leaving:
        return steps
    displaced = removals.displaced(cluster, deployments, leaving, [step.name for step in steps], stopped)
    made: list[Step] = []
    waiting = set(displaced)
    for step in steps:
        held, setups = removals.held(cluster, step.name), deployments[step.name].setups
        grows_on = {host for host, setup in setups.items() if 0.99 * setup.needed_bytes > held.get(host, -1)}
        needs = [one.entry for one in made if any(grows_on & set(leaving[name].hosts) for name in displaced[one.name])]
        own = {name: leaving[name] for name in displaced[step.name]}
        others = {name: one.target for name, one in deployments.items() if one.target and name not in waiting}
        waiting.remove(step.name)
        made.append(replace(_displacing(cluster, step, own, others) if own else step, needs=needs))
    return made


def _displacing(
    cluster: ServingCluster, step: Step, displaced: Mapping[str, SetupSummary], others: Mapping[str, SetupSummary]
) -> Step:
    """Return a step that stops the `displaced` deployments. `others` are those that serve meanwhile."""
    history, switch = cluster.history(step.name), step.switch
    target = switch.target
    assert target
    # An earlier run may have begun it and been cut off. Each node stops the others only when it starts anew.
    if not switch.has_begun or any(set(cluster.history(name).running) & set(target.hosts) for name in displaced):
        is_new = target.id not in [one.id for one in history.served]
        switch = replace(switch, restarts=0, has_begun=False, checks_arguments=is_new)
    # Only a set-up that runs beside them now will fit beside them again.
    if switch.fallback and (switch.fallback.id == target.id or not history.running):
        switch = replace(switch, fallback=None)
    back = [
        Displaced(name, SwitchPlan(old, fallback=old, drains=_drains(cluster.history(name), others)))
        for name, old in displaced.items()
    ]
    return replace(step, switch=switch, displaced=back)


def _in_present_order(cluster: ServingCluster, gateway: GatewayPlan) -> GatewayPlan:
    """Return the gateway with its models in today's order, so that clients who take the first keep theirs meanwhile."""
    record = cluster.facts[gateway.host].serve.gateway.record
    names = [one.deployment for one in (*(record.backends if record else ()), *gateway.during.backends)]
    backends = sorted(gateway.during.backends, key=lambda one: names.index(one.deployment))
    return replace(gateway, during=replace(gateway.during, backends=backends))


def of_ray(cluster: ServingCluster, deployments: Deployments) -> Rollout:
    """Return ray_cluster's rollout. Where it restarts a vLLM, that stays behind the gateway as it is."""
    steps = _steps(cluster, deployments, {name: one.ray for name, one in deployments.items() if one.ray})
    restarts = any(not step.switch.ray_only for step in steps)
    if restarts and not cluster.facts[cluster.leader].serve.gateway.record:
        return Rollout(refusal="The leader has no gateway yet, and vLLM would restart behind it. Run site.yml.")
    return _of_stored(cluster, deployments, steps) if restarts else Rollout(steps)


def of_replicas(cluster: ServingCluster, deployments: Deployments, names: Collection[str]) -> Rollout:
    """Return a tune's rollout: the other replicas take what it has found on one."""
    steps = _steps(
        cluster, deployments, {name: one.serve for name, one in deployments.items() if name in names and one.serve}
    )
    return _of_stored(cluster, deployments, steps) if steps else Rollout()


def of_operation(cluster: ServingCluster, deployments: Deployments, operation: str, names: Collection[str]) -> Rollout:
    """Return restart's or rollback's rollout. It passes over deployments with nothing to go to, unless that is all."""
    switches: dict[str, SwitchPlan] = {name: getattr(deployments[name], operation) for name in names}
    refusals = {name: switch.refusal for name, switch in switches.items() if switch.refusal}
    blocked = [name for name in refusals if not switches[name].has_never_served]
    if refused := blocked or (list(refusals) if len(refusals) == len(switches) else []):
        said = (f"{name}: {refusals[name]}" if len(deployments) > 1 else refusals[name] for name in refused)
        return Rollout(refusal="\n".join(said))
    steps = _steps(cluster, deployments, {name: one for name, one in switches.items() if name not in refusals})
    return _of_stored(cluster, deployments, steps)


def _of_stored(cluster: ServingCluster, deployments: Deployments, steps: list[Step]) -> Rollout:
    served = {name: good for name in deployments if (good := cluster.history(name).good)}
    targets = served | {step.name: step.switch.target for step in steps if step.switch.target}
    try:
        return Rollout(steps, [], targets, gateway.stored(cluster, targets, _fallbacks(steps)))
    except SparkError as error:
        return Rollout(refusal=error.message)


def _fallbacks(steps: list[Step]) -> dict[str, SetupSummary]:
    return {step.name: step.switch.fallback for step in steps if step.switch.fallback}


def _steps(cluster: ServingCluster, deployments: Deployments, switches: Mapping[str, SwitchPlan | None]) -> list[Step]:
    """Return the steps. Replicas that do not serve come first, so that there is always one that does."""
    replicas, steps = Counter(one.entry for one in deployments.values()), []
    for name, switch in switches.items():
        assert switch
        assert switch.target
        entry, history = deployments[name].entry, cluster.history(name)
        drains = history.serving_on if replicas[entry] > 1 else ""
        # Ray alone replaces nothing.
        leaves = [host for host in history.running if host not in switch.target.hosts and not switch.ray_only]
        steps.append(Step(name, entry, replace(switch, drains="" if switch.ray_only else drains), leaves))
    return sorted(steps, key=lambda step: (list(replicas).index(step.entry), bool(step.switch.drains)))


def _frees_memory(cluster: ServingCluster, deployments: Deployments, entry: str) -> bool:
    for name, one in deployments.items():
        if one.entry == entry and (good := cluster.history(name).good):
            planned = [one.setups[host].needed_bytes if host in one.setups else 0 for host in good.hosts]
            if min(planned) < 0.99 * good.needed_bytes:  # a node's total differs a little from boot to boot
                return True
    return False


def _is_in_the_way(cluster: ServingCluster, deployments: Deployments, name: str, earlier: list[Step]) -> bool:
    """Return whether an earlier step needs memory that this deployment holds until its own, as when two swap nodes."""
    history = cluster.history(name)
    for host in history.running if history.good else ():
        others = (one.setups[host] for one in deployments.values() if one.name != name and host in one.setups)
        held = history.good.needed_bytes if history.good else 0
        own = deployments[name].setups.get(host)
        is_wanted = any(host in deployments[step.name].setups for step in earlier)
        shrinks = not own or own.needed_bytes < 0.99 * held
        if is_wanted and shrinks and held + sum(setup.needed_bytes for setup in others) > limit(cluster, host):
            return True
    return False
