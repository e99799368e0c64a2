"""Decide the cluster's keys, token and certificate."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..module_utils._core.errors import SparkError
from ..module_utils._deploy.secrets import Access, Secrets, fingerprint
from ..module_utils._ops.cluster_secrets import Held
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._core.output import say
from ..plugin_utils._gateway import access
from ..plugin_utils._preflight.planner import ClusterPlan
from ..plugin_utils._serve import client, keys

_OF_ACCESS = ("vllm_serve_api_key", "vllm_serve_keys", "vllm_serve_tls")


@dataclass(frozen=True)
class Arguments(Planned):
    """Without `follows_settings`, the named keys and the certificate stay as the nodes have them."""

    held: dict[str, Held]
    follows_settings: bool


@dataclass(frozen=True)
class Chosen:
    """`is_spread`: every node has `current`. `revoked` names the keys that go."""

    current: Secrets
    wanted: Secrets
    is_spread: bool
    revoked: list[str]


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
            if problem.name in _OF_ACCESS and args.follows_settings:
                raise SparkError(problem.message)
        has_served = any(own.slots.good for node in nodes for own in node.deployments.values())
        chosen = keys.choose(
            [args.held[host].secrets for host in plan.key_holders],
            given=self.credentials.vllm_serve_api_key,
            rotate=self.settings.vllm_serve_rotate_key,
            clients=client.key_in(self.env_file) if has_served else "",
        )
        held = chosen.current.access
        wanted = (
            self._access(plan, held or Access(), is_lost=has_served and not held) if args.follows_settings else held
        )
        current = replace(chosen.current, access=wanted)
        prints = fingerprint(current.key), fingerprint(current.token), wanted.fingerprint if wanted else ""
        return Chosen(
            current=current,
            wanted=replace(chosen.wanted, access=wanted),
            is_spread=all((node.key, node.token, node.access) == prints for node in nodes),
            revoked=[name for name in held.keys if name not in wanted.keys] if held and wanted else [],
        )

    def _access(self, plan: ClusterPlan, held: Access, *, is_lost: bool) -> Access:
        def in_client(name: str) -> str:
            return client.key_in(client.file_of(self.env_file, name)) if is_lost else ""

        address = self._templar.template(self.task_vars["hostvars"][plan.leader].get("ansible_host", ""))
        system, settings = plan.facts[plan.leader].system, self.settings
        names = access.server_names(plan.leader, str(address), system, settings.vllm_serve_host)
        named = access.named_keys(held, settings.vllm_serve_keys or [], in_client)
        return access.with_tls(held, named, self.credentials.vllm_serve_tls, names, self.inventory.parent)
