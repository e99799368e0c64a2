"""Decide the cluster's keys, token and certificate, and give them to the nodes and to the clients."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..module_utils._core.call import Nothing, Result
from ..module_utils._core.errors import SparkError
from ..module_utils._deploy.managed import File
from ..module_utils._deploy.secrets import KEY, Access, Secrets, fingerprint, path
from ..module_utils._ops import cluster_secrets
from ..module_utils._ops.cluster_secrets import Held
from ..module_utils._schema.deployment import Policy, SetupSummary
from ..module_utils._schema.gateway import Backend, Gateway
from ..plugin_utils._action import Action, Skipped, for_cluster
from ..plugin_utils._config.recipes import keep_updates
from ..plugin_utils._core.output import say
from ..plugin_utils._deployments import certificates, keys
from ..plugin_utils._deployments.rollout import Rollout
from ..plugin_utils._operations import clients, work
from ..plugin_utils._operations.revocation import REVOKE
from ..plugin_utils._planner import ClusterPlan

_OF_ACCESS = ("vllm_serve_api_key", "vllm_serve_keys", "vllm_serve_tls", "vllm_serve_hostnames")


@dataclass(frozen=True)
class Chosen:
    """The secrets in force now, and those wanted once the rollout has succeeded. `revoked` names the keys that go.

    `is_spread`: every node has `current`. `is_served`: vllm_serve has nothing to change on any node.
    `owed` has the fingerprints of the revoked keys that an absent node still has.
    """

    current: Secrets
    wanted: Secrets
    is_spread: bool
    is_served: bool
    revoked: list[str]
    owed: list[str]


class ActionModule(Action):
    def held(self) -> Held:
        return self.call(Nothing(), Held, "held", direct=cluster_secrets.read)

    @for_cluster
    def chosen(self, held: dict[str, Held], rollout: str) -> Chosen:
        """Choose the secrets. Only vllm_serve follows all settings: revoke takes keys away, and others keep them."""
        try:
            return self._choose([held[host].secrets for host in self.plan.key_holders], rollout)
        except SparkError as error:
            say(error.message, "red")  # no_log hides this task's result
            raise

    def present(self, secrets: Secrets) -> Result:
        return self.call(secrets, Result, "present")

    @for_cluster
    def written(
        self,
        rollout: str,
        secrets: Secrets,
        failed: list[str] | None = None,
        revoked: list[str] | None = None,
        owed: list[str] | None = None,
    ) -> Result | Skipped:
        """Write the files that clients need, and say how to reach the server.

        `failed` has the entries whose switch failed. `revoked` and `owed` are as in `Chosen`.
        """
        plan, planned, access = self.plan, self.plan.rollouts[rollout], secrets.access or Access()
        if rollout == "vllm_serve" and not self.check_mode:
            keep_updates(self.settings, failed or [], *self.recipe_copies)
        models: Sequence[SetupSummary | Backend]
        if models := (targets := _serving(planned, failed or [])):
            host, gateway = _way_in(plan, planned, targets[0], has_failed=bool(failed))
        elif rollout == REVOKE and planned.gateway and planned.gateway.final.backends:
            # Only the gateway knows the models of the nodes that are away.
            host, gateway, models = planned.gateway.host, planned.gateway.final, planned.gateway.final.backends
        else:
            return Skipped()
        url = clients.gateway_url(gateway, plan.facts[host].system.management.address, access.public)
        public = self._authority_files(access) if gateway.has_tls else []
        trusted = clients.trust(*(file.path for file in public)) if public else {}
        by_file = {self.env_file: secrets.key if gateway.require_key else ""}
        by_file.update({clients.file_of(self.env_file, name): key for name, key in sorted(access.keys.items())})
        texts = {file: clients.env_text(url, key, models, trusted) for file, key in by_file.items()}
        texts[self.env_file] += clients.revoked_note(owed or [])
        texts.update({clients.file_of(self.env_file, name): "" for name in revoked or ()})
        private = [File(file, text, 0o600, shown=clients.masked) for file, text in texts.items()]
        result = self._write([*public, *private])
        if targets and (result.changed or not failed):
            is_written = not (result.changed and self.check_mode)
            say("\n".join(clients.closing(url, targets, list(by_file), is_written=is_written)))
        return result

    def _authority_files(self, access: Access) -> list[File]:
        """Return the CA's certificate and its bundle, unless the gateway has an owner's certificate."""
        if not certificates.is_signed_by(access.certificate, access.authority):
            return []
        authority, bundle = (self.report_path(suffix).absolute() for suffix in ("-ca.pem", "-ca-bundle.pem"))
        return [
            File(authority, certificates.public_part(access.authority), shown=clients.pem_summary),
            File(bundle, certificates.bundle(access.authority), shown=clients.pem_summary),
        ]

    def _write(self, wanted: list[File]) -> Result:
        try:
            return self.keep_files(wanted)
        except OSError as error:
            fix = f"Set spark_report_dir or vllm_serve_env_file. The key is in {path(self.plan.layout, KEY)}."
            say(f"The clients' settings cannot be written ({error}). {fix}", "yellow")
            return Result()

    def _choose(self, stored: list[Secrets], rollout: str) -> Chosen:
        nodes = [facts.serve for facts in self.plan.facts.values()]
        for problem in self.settings.problems:
            if problem.name in _OF_ACCESS and rollout in ("vllm_serve", REVOKE):
                raise SparkError(problem.message)
        has_served = any(own.slots.good for node in nodes for own in node.deployments.values())
        owed = clients.revoked_in(self.env_file)
        chosen = keys.choose(
            [keys.without(one, owed) for one in stored],
            given=self.credentials.vllm_serve_api_key,
            rotate=self.settings.vllm_serve_rotate_key,
            clients=clients.key_in(self.env_file) if has_served or owed else "",
        )
        current, wanted, held = chosen.current, chosen.wanted, chosen.current.access or Access()
        named = list(held.keys) if self.settings.vllm_serve_keys is None else self.settings.vllm_serve_keys
        if rollout == "vllm_serve":
            final = self._access(held, named, is_lost=has_served and not current.access)
            current, wanted = replace(current, access=keys.until_success(held, final)), replace(wanted, access=final)
        elif rollout == REVOKE:
            kept = replace(held, keys={name: key for name, key in held.keys.items() if name in named})
            wanted = replace(wanted, access=kept)
            owed += [fingerprint(key) for key in chosen.current.texts if key not in wanted.texts]
        prints = (
            fingerprint(current.key),
            fingerprint(current.token),
            current.access.fingerprint if current.access else "",
        )
        is_spread = all((node.key, node.token, node.access) == prints for node in nodes)
        return Chosen(
            current=current,
            wanted=wanted,
            is_spread=is_spread,
            is_served=rollout == "vllm_serve" and is_spread and wanted == current and work.is_served(self.plan, wanted),
            revoked=[name for name in held.keys if wanted.access and name not in wanted.access.keys],
            owed=owed,
        )

    def _access(self, held: Access, named: list[str], *, is_lost: bool) -> Access:
        def in_client(name: str) -> str:
            return clients.key_in(clients.file_of(self.env_file, name)) if is_lost else ""

        plan = self.plan
        names = keys.server_names(plan.hosts, self.leaders_address, plan.facts[plan.leader].system, self.settings)
        held = replace(held, keys=keys.named_keys(held, named, in_client), hostnames=self.settings.vllm_serve_hostnames)
        return keys.with_tls(held, self.credentials.vllm_serve_tls, names, self.inventory.parent)


def _serving(rollout: Rollout, failed: list[str]) -> list[SetupSummary]:
    """Return what serves in the end, one target for each entry."""
    found: dict[str, SetupSummary] = {}
    for target in rollout.serving(failed):
        found.setdefault(target.entry, target)
    return list(found.values())


def _way_in(plan: ClusterPlan, rollout: Rollout, target: SetupSummary, *, has_failed: bool) -> tuple[str, Gateway]:
    """Return the host that clients call, and how. After a failed change of leader, that is still the old one."""
    host, planned = target.gateway, rollout.gateway
    if planned and planned.host == host:
        return host, planned.during if has_failed else planned.final
    own = plan.facts[host].serve
    if own.gateway.record:
        return host, own.gateway.record
    require_key = (own.of().policy or Policy()).require_key
    return host, Gateway(target.api_host, target.api_port, [], require_key=require_key)
