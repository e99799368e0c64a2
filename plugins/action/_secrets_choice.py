"""Decide the cluster's keys, token and certificate."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..module_utils._core.errors import SparkError
from ..module_utils._deploy.secrets import Access, Secrets, fingerprint
from ..module_utils._ops.cluster_secrets import Held
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._core.output import say
from ..plugin_utils._deployments import keys
from ..plugin_utils._operations import clients
from ..plugin_utils._operations.revocation import REVOKE
from ..plugin_utils._planner import ClusterPlan

_OF_ACCESS = ("vllm_serve_api_key", "vllm_serve_keys", "vllm_serve_tls", "vllm_serve_hostnames")


@dataclass(frozen=True)
class Arguments(Planned):
    """Only the `rollout` vllm_serve follows all settings. `revoke` takes keys away, and others change nothing."""

    held: dict[str, Held]
    rollout: str


@dataclass(frozen=True)
class Chosen:
    """`is_spread`: every node has `current`. `revoked` names the keys that go.

    `owed` has the fingerprints of the revoked keys that an absent node still has.
    """

    current: Secrets
    wanted: Secrets
    is_spread: bool
    revoked: list[str]
    owed: list[str]


class ActionModule(Action[Arguments]):
    arguments = Arguments
    needs_host = False

    def perform(self, args: Arguments) -> Chosen:
        try:
            return self._choose(args)
        except SparkError as error:
            say(error.message, "red")  # no_log hides this task's result
            raise

    def _choose(self, args: Arguments) -> Chosen:
        plan, nodes = args.plan, [facts.serve for facts in args.plan.facts.values()]
        for problem in self.settings.problems:
            if problem.name in _OF_ACCESS and args.rollout in ("vllm_serve", REVOKE):
                raise SparkError(problem.message)
        has_served = any(own.slots.good for node in nodes for own in node.deployments.values())
        owed, stored = clients.revoked_in(self.env_file), [args.held[host].secrets for host in plan.key_holders]
        chosen = keys.choose(
            [keys.without(one, owed) for one in stored],
            given=self.credentials.vllm_serve_api_key,
            rotate=self.settings.vllm_serve_rotate_key,
            clients=clients.key_in(self.env_file) if has_served or owed else "",
        )
        current, wanted, held = chosen.current, chosen.wanted, chosen.current.access or Access()
        named = list(held.keys) if self.settings.vllm_serve_keys is None else self.settings.vllm_serve_keys
        if args.rollout == "vllm_serve":
            final = self._access(plan, held, named, is_lost=has_served and not current.access)
            current, wanted = replace(current, access=keys.until_success(held, final)), replace(wanted, access=final)
        elif args.rollout == REVOKE:
            kept = replace(held, keys={name: key for name, key in held.keys.items() if name in named})
            wanted = replace(wanted, access=kept)
            owed += [fingerprint(key) for key in chosen.current.texts if key not in wanted.texts]
        prints = (
            fingerprint(current.key),
            fingerprint(current.token),
            current.access.fingerprint if current.access else "",
        )
        return Chosen(
            current=current,
            wanted=wanted,
            is_spread=all((node.key, node.token, node.access) == prints for node in nodes),
            revoked=[name for name in held.keys if wanted.access and name not in wanted.access.keys],
            owed=owed,
        )

    def _access(self, plan: ClusterPlan, held: Access, named: list[str], *, is_lost: bool) -> Access:
        def in_client(name: str) -> str:
            return clients.key_in(clients.file_of(self.env_file, name)) if is_lost else ""

        address = self._templar.template(self.task_vars["hostvars"][plan.leader].get("ansible_host", ""))
        names = keys.server_names(plan.hosts, str(address), plan.facts[plan.leader].system, self.settings)
        held = replace(held, keys=keys.named_keys(held, named, in_client), hostnames=self.settings.vllm_serve_hostnames)
        return keys.with_tls(held, self.credentials.vllm_serve_tls, names, self.inventory.parent)
