"""Which set-up a switch goes to, and which it goes back to if that fails."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ...module_utils._ops.deployment_facts import StoredSetup
from ...module_utils._schema.deployment import Policy, Setup
from .._core.context import Context


@dataclass(frozen=True)
class Target:
    """A set-up, as a run waits for it and a client reaches it. `restarts` is how many the run has seen before."""

    id: str
    leader: str
    hosts: list[str]
    api_host: str
    api_port: int
    names: list[str]
    require_key: bool
    ray_only: bool = False
    restarts: int = 0

    @classmethod
    def of(cls, setup: Setup | StoredSetup, policy: Policy) -> Target:
        hosts = setup.hosts
        return cls(setup.id, hosts[0], hosts, setup.api_host, setup.api_port, setup.names, policy.require_key)


@dataclass(frozen=True)
class SwitchPlan:
    """With a `refusal`, there is nothing to switch to. `no_way_back` says why a `fallback` is missing."""

    target: Target | None = None
    refusal: str = ""
    fallback: Target | None = None
    no_way_back: str = ""
    policy: Policy | None = None  # while it lasts; None keeps the stored one
    is_planned: bool = False  # or else the nodes have the set-up already
    has_begun: bool = False  # an earlier run or a boot has started it, so this run only waits
    is_trial: bool = False
    keep_ray: bool = False
    checks_arguments: bool = False


class History:
    """What has served as one deployment. A new leader knows nothing of it, and its followers then tell."""

    def __init__(self, ctx: Context, name: str) -> None:
        self._nodes = {host: facts.serve.of(name) for host, facts in ctx.facts.items()}
        self._known = next((own for own in self._nodes.values() if own.slots.good), None)
        known = self._known
        self.policy = next((own.policy for own in (known, *self._nodes.values()) if own and own.policy), None)
        self.good = known.setups.get(known.slots.good) if known else None
        self.previous = known.setups.get(known.slots.previous) if known else None
        self.served = [setup for setup in (self.good, self.previous) if setup]

    def lacking(self, setup: StoredSetup) -> list[str]:
        """Its hosts that no longer have it, or are not in the inventory."""
        return [host for host in setup.hosts if host not in self._nodes or setup.id not in self._nodes[host].setups]

    def with_fallback(self, switch: SwitchPlan) -> SwitchPlan:
        policy = switch.policy or self.policy or Policy()
        if fitting := next((setup for setup in self.served if not self.lacking(setup)), None):
            return replace(switch, fallback=Target.of(fitting, policy))
        return replace(switch, no_way_back=self._needs(self.good, "The last set-up that served") if self.good else "")

    def restart(self) -> SwitchPlan:
        return self._to([self.good], "No set-up")

    def rollback(self) -> SwitchPlan:
        """From a start that has not ended, or from a trial, it goes to the last set-up that served."""
        is_good_active = self._known and self._known.slots.active == self._known.slots.good
        return self._to([self.previous] if is_good_active else [self.good, self.previous], "No earlier set-up")

    def _to(self, candidates: list[StoredSetup | None], nothing: str) -> SwitchPlan:
        if not (stored := [setup for setup in candidates if setup]):
            return SwitchPlan(refusal=f"{nothing} has served here, so nothing was changed. Run site.yml without tags.")
        if not (setup := next((setup for setup in stored if not self.lacking(setup)), None)):
            return SwitchPlan(refusal=f"{self._needs(stored[0], 'That set-up')} Run site.yml without tags.")
        obstacles = [
            f"[{one.id}] {host}: {one.evidence} {one.fix}"
            for host in setup.hosts
            for one in self._nodes[host].setups[setup.id].obstacles
        ]
        if obstacles:
            return SwitchPlan(refusal="\n".join([*obstacles, "No rank starts on such files, so nothing was changed."]))
        return self.with_fallback(SwitchPlan(Target.of(setup, self.policy or Policy())))

    def _needs(self, setup: StoredSetup, which: str) -> str:
        return (
            f"{which} also needs {', '.join(self.lacking(setup))}, which no longer has it or is not in the inventory."
        )
