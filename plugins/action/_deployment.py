"""Take a deployment through its switch, follow the start, and explain one that fails."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ..module_utils._core.call import Result
from ..module_utils._core.safe_text import printable
from ..module_utils._deploy.presence import DeploymentContents
from ..module_utils._ops.deployment import DeploymentRequest, DeploymentResult, State
from ..module_utils._ops.start import AwaitedStart, Logged, LogRequest, Parsed, ProposedSetup, StartResult
from ..module_utils._schema.deployment import Failure
from ..plugin_utils._action import Action, for_cluster
from ..plugin_utils._core.output import say
from ..plugin_utils._deployments import setups
from ..plugin_utils._deployments.history import SwitchPlan
from ..plugin_utils._deployments.rollout import Displaced, Step
from ..plugin_utils._operations import failed_start, reporting

_MOST_SHOWN = 10
_JOINED_LOG_S = 1800
Logs = dict[str, Logged]  # by host


@dataclass(frozen=True)
class Returned:
    """`relapses` has, by deployment, the failure of each set-up that was to serve again and does not."""

    relapses: dict[str, Failure] = field(default_factory=dict)


class ActionModule(Action):
    def parsed(self, name: str) -> Parsed:
        """Hand the planned command line to the installed vLLM's parser."""
        parsed = self.call(ProposedSetup(name, self.plan.deployments[name].setups[self.host]), Parsed, "parsed")
        if reason := parsed.skipped_because:
            say(f"  {self.host}: vLLM's parser could not be asked, so the start will tell: {reason}", "yellow")
        return parsed

    def present(self, name: str, switch: SwitchPlan | None = None) -> Result:
        """Store the deployment for a switch, or without one as it is to be in the end."""
        deployment = self.plan.deployments[name]
        contents = DeploymentContents(
            units=setups.unit_texts(self.plan.layout, name),
            policy=switch.policy if switch else deployment.policy,
            setup=deployment.setups[self.host] if not switch or switch.is_planned else None,
        )
        applied = self.call(replace(_request(name, "present", switch), contents=contents), DeploymentResult)
        if switch:
            self._announce(name, switch, applied.differences)
        differs = switch and applied.before != applied.after
        diff = [{"before": applied.before, "after": applied.after}] if differs else []
        return Result(changed=applied.changed, diff=[*diff, *applied.diff])

    def drained(self, name: str) -> DeploymentResult:
        return self.call(DeploymentRequest(name, "drained"), DeploymentResult)

    def started(self, name: str, switch: SwitchPlan, displaced: list[Displaced] | None = None) -> DeploymentResult:
        """Begin the switch. It stops the `displaced` deployments to make room, and they return if it fails."""
        hosts = {one.name: one.switch.target.hosts for one in displaced or () if one.switch.target}
        return self.call(replace(_request(name, "started", switch), displaced=hosts), DeploymentResult)

    def settled(self, name: str, switch: SwitchPlan) -> StartResult:
        """Follow a start until it serves or has failed, and tell of each safer choice as it is taken."""
        assert switch.target
        awaited = AwaitedStart(name, switch.target.id, switch.ray_only, switch.restarts)
        while True:
            outcome = self.call(awaited, StartResult, "settled")
            for note in outcome.notes:
                say(f"  {self.host}: {note}", "yellow")
            awaited = replace(awaited, retries=awaited.retries + len(outcome.notes))
            if outcome.shown:
                label = f"{name} on " if len(self.plan.deployments) > 1 else ""
                say(f"  {label}{self.host}: {outcome.shown}")
                for warning in outcome.warning.splitlines():
                    say(f"  {warning}", "yellow")
                if awaited.retries:
                    say("  That is remembered for this model and release. --tags status shows it.", "yellow")
            if outcome.shown or outcome.failure:
                return outcome

    def logged(self, name: str, started: DeploymentResult) -> Logged:
        """Fetch what this node's services have logged since this run `started` them, or since the switch began."""
        serving = self.plan.facts[self.host].serve
        joined = max(serving.now - _JOINED_LOG_S, serving.of(name).slots.switch.began)
        return self.call(LogRequest(name, started.since or joined), Logged, "logged")

    @for_cluster
    def failed(self, step: Step, failure: Failure, logs: Logs) -> None:
        """Show the evidence at once, since the way back takes time."""
        if evidence := failed_start.evidence(failure, logs, self._hosts_by_address):
            say(evidence)
        if failed_start.goes_back(step.switch):
            say("The start has failed. The nodes go back to the last set-up, even if you end this run.", "yellow")

    def returned(self, step: Step) -> Returned:
        """Wait for the set-ups that are to serve again after the step has failed, and that this host leads."""
        back = {step.name: step.switch.fallback} if failed_start.goes_back(step.switch) else {}
        back.update({one.name: one.switch.target for one in step.displaced})
        own = {
            name: self.settled(name, SwitchPlan(one)) for name, one in back.items() if one and one.leader == self.host
        }
        return Returned({name: outcome.failure for name, outcome in own.items() if outcome.failure})

    @for_cluster
    def explained(self, step: Step, failure: Failure, logs: Logs, returns: dict[str, Returned]) -> dict[str, str]:
        """Return the message that ends the run: the cause, and what became of the services."""
        switch = step.switch
        lines = [f"The deployment {step.name} did not start."] if len(self.plan.deployments) > 1 else []
        lines += failed_start.cause(failure, switch, logs, self._hosts_by_address)
        lines += failed_start.aftermath(
            step, {name: why for one in returns.values() for name, why in one.relapses.items()}
        )
        changes_key = self.settings.vllm_serve_rotate_key or self.credentials.vllm_serve_api_key
        if changes_key and switch.is_planned and switch.fallback:
            lines.append("The API key is as it was before this run.")
        return {"message": printable("\n".join(lines))}

    def stopped(self, name: str) -> DeploymentResult:
        return self.call(
            DeploymentRequest(name, "stopped", backend_port=self.settings.vllm_serve_backend_port), DeploymentResult
        )

    @for_cluster
    def all_stopped(self) -> None:
        """End a stop with what it could not make sure of."""
        reporting.confirm_stop(self.plan, is_narrowed=bool(self.settings.spark_only))

    def absent(self, name: str) -> DeploymentResult:
        return self.call(DeploymentRequest(name, "absent"), DeploymentResult)

    @property
    def _hosts_by_address(self) -> dict[str, str]:
        return {node.address: host for host, node in self.plan.fabric.nodes.items()} if self.plan.fabric else {}

    def _announce(self, name: str, switch: SwitchPlan, differences: list[str]) -> None:
        """Say what the switch changes. One host speaks for all: the first that has both set-ups, if any has."""
        assert switch.target
        knowing = (host for host in switch.target.hosts if switch.fallback and host in switch.fallback.hosts)
        if self.host != next(knowing, switch.target.leader):
            return
        label = f" of {name}" if len(self.plan.deployments) > 1 else ""
        if switch.is_rollback:
            setup = self.plan.facts[self.host].serve.of(name).setups[switch.target.id]
            hosts = ", ".join(setup.hosts)
            say(f"Back to the earlier set-up{label}: {setup.model} on {hosts}, release {setup.release}")
        if differences:
            shown, rest = differences[:_MOST_SHOWN], differences[_MOST_SHOWN:]
            more = [f"and {len(rest)} more, which --diff shows"] if rest else []
            say("\n  ".join([f"What changes in the set-up{label}:", *shown, *more]))


def _request(name: str, state: State, switch: SwitchPlan | None) -> DeploymentRequest:
    if not (switch and switch.target):
        return DeploymentRequest(name, state)
    return DeploymentRequest(
        name,
        state,
        setup_id=switch.target.id,
        fallback=switch.fallback.id if switch.fallback else "",
        ray_only=switch.ray_only,
        keep_ray=switch.keep_ray,
        is_rollback=switch.is_rollback,
    )
