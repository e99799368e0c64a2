"""Decide the cluster's key and token."""

from __future__ import annotations

from dataclasses import dataclass

from ..module_utils._core.errors import SparkError
from ..module_utils._deploy.secrets import Secrets, fingerprint
from ..module_utils._ops.cluster_secrets import Held
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._core.output import say
from ..plugin_utils._serve import client, keys


@dataclass(frozen=True)
class Arguments(Planned):
    held: dict[str, Held]


@dataclass(frozen=True)
class Chosen:
    """`is_spread`: every node has `current`."""

    current: Secrets
    wanted: Secrets
    is_spread: bool


class ActionModule(Action[Arguments]):
    arguments = Arguments
    needs_host = False

    def perform(self, args: Arguments) -> Chosen:
        plan, nodes = args.plan, [facts.serve for facts in args.plan.facts.values()]
        for problem in self.settings.problems:
            if problem.name == "vllm_serve_api_key" and "vllm_serve" in plan.selected:
                say(problem.message, "red")  # no_log hides this task's result
                raise SparkError(problem.message)
        has_served = any(node.of().slots.good for node in nodes)
        chosen = keys.choose(
            [args.held[host].secrets for host in plan.key_holders],
            given=self.credentials.vllm_serve_api_key,
            rotate=self.settings.vllm_serve_rotate_key,
            clients=client.key_in(self.env_file) if has_served else "",
        )
        prints = fingerprint(chosen.current.key), fingerprint(chosen.current.token)
        return Chosen(chosen.current, chosen.wanted, all((node.key, node.token) == prints for node in nodes))
