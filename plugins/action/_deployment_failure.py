"""Show the evidence of a failed switch at once, and work out its cause and what follows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ..module_utils._core.terminal import printable
from ..module_utils._ops.deployment_log import Logged
from ..module_utils._schema.deployment import Failure
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._core.output import say
from ..plugin_utils._deployments.history import SwitchPlan
from ..plugin_utils._operations import failed_start


@dataclass(frozen=True)
class Arguments(Planned):
    name: str
    switch: SwitchPlan
    failure: Failure
    logs: dict[str, Logged]


@dataclass(frozen=True)
class Explained:
    """`then` is `stay` for a set-up that has served before, whose services go on trying. `remaining` hosts go on."""

    cause: str
    then: Literal["back", "stay", "stop"]
    remaining: list[str]
    key_note: str


class ActionModule(Action[Arguments]):
    arguments = Arguments
    needs_host = False

    def perform(self, args: Arguments) -> Explained:
        target, fallback = args.switch.target, args.switch.fallback
        assert target
        nodes = args.plan.fabric.nodes if args.plan.fabric else {}
        hosts_by_address = {one.address: host for host, one in nodes.items()}
        is_change = bool(args.switch.is_planned and fallback and fallback.id != target.id)
        account = failed_start.describe(args.failure, target.leader, args.logs, hosts_by_address, is_change=is_change)
        if account.evidence:
            say(account.evidence)
        cause = printable(account.cause)
        if len(args.plan.deployments) > 1:
            cause = f"The deployment {args.name} did not start.\n{cause}"
        changes_key = args.switch.is_planned and (
            self.settings.vllm_serve_rotate_key or self.credentials.vllm_serve_api_key
        )
        key_note = "The API key is as it was before this run." if changes_key and fallback else ""
        if not fallback:
            return Explained(cause, "stop", [], key_note)
        if fallback.id == target.id:
            return Explained(cause, "stay", target.hosts, key_note)
        say("The start has failed. The nodes go back to the last set-up, even if you end this run.", "yellow")
        return Explained(cause, "back", fallback.hosts, key_note)
