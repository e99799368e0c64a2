"""Write the files that clients need, and say how to reach the server."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..module_utils._core import files
from ..module_utils._core.call import Result
from ..module_utils._deploy import secrets
from ..module_utils._deploy.secrets import Access, Secrets
from ..module_utils._schema.deployment import Policy
from ..module_utils._schema.gateway import Backend, Gateway
from ..plugin_utils._action import Action, Planned, Skipped
from ..plugin_utils._config.recipes import keep_updates
from ..plugin_utils._core.output import say
from ..plugin_utils._deployments import certificates
from ..plugin_utils._deployments.history import Target
from ..plugin_utils._deployments.rollout import Rollout
from ..plugin_utils._operations import clients
from ..plugin_utils._operations.revocation import REVOKE
from ..plugin_utils._planner import ClusterPlan


@dataclass(frozen=True)
class Arguments(Planned):
    """`failed` has the entries whose switch failed, and `revoked` the names of keys whose files go.

    `owed` has the fingerprints of the revoked keys that an absent node still has.
    """

    rollout: str
    secrets: Secrets
    failed: list[str] = field(default_factory=list)
    revoked: list[str] = field(default_factory=list)
    owed: list[str] = field(default_factory=list)


class ActionModule(Action[Arguments]):
    arguments = Arguments
    needs_host = False

    def perform(self, args: Arguments) -> Result | Skipped:
        plan, access = args.plan, args.secrets.access or Access()
        rollout = plan.rollouts[args.rollout]
        if args.rollout == "vllm_serve" and not self.check_mode:
            keep_updates(self.settings, args.failed, *self.recipe_copies)
        models: Sequence[Target | Backend]
        if models := (targets := _serving(rollout, args.failed)):
            host, gateway = _way_in(plan, rollout, targets[0], has_failed=bool(args.failed))
        elif args.rollout == REVOKE and rollout.gateway and rollout.gateway.final.backends:
            # Only the gateway knows the models of the nodes that are away.
            host, gateway, models = rollout.gateway.host, rollout.gateway.final, rollout.gateway.final.backends
        else:
            return Skipped()
        is_ours = gateway.has_tls and certificates.is_signed_by(access.certificate, access.authority)
        url = clients.gateway_url(gateway, plan.facts[host].system.management.address, access.public)

        public: dict[Path, str] = {}
        if is_ours:
            public[self.report_path("-ca.pem").absolute()] = certificates.public_part(access.authority)
            public[self.report_path("-ca-bundle.pem").absolute()] = certificates.bundle(access.authority)
        keys = {self.env_file: args.secrets.key if gateway.require_key else ""}
        keys.update({clients.file_of(self.env_file, name): key for name, key in sorted(access.keys.items())})
        trusted = clients.trust(*public) if public else {}
        private = {path: clients.env_text(url, key, models, trusted) for path, key in keys.items()}
        private[self.env_file] += clients.revoked_note(args.owed)
        changed = self._write(plan, public, private, [clients.file_of(self.env_file, name) for name in args.revoked])
        if targets and (changed or not args.failed):
            say("\n".join(clients.closing(url, targets, list(private), is_written=not (changed and self.check_mode))))
        return Result(changed=changed)

    def _write(self, plan: ClusterPlan, public: dict[Path, str], private: dict[Path, str], gone: list[Path]) -> bool:
        try:
            changed = [
                files.write(path, text, mode=0o600 if path in private else 0o644, check_mode=self.check_mode)
                for path, text in {**public, **private}.items()
            ]
            for path in gone if not self.check_mode else ():
                path.unlink(missing_ok=True)
        except OSError as error:
            key = secrets.path(plan.layout, secrets.KEY)
            fix = "Set spark_report_dir or vllm_serve_env_file."
            say(f"The clients' settings cannot be written ({error}). {fix} The key is in {key}.", "yellow")
            return False
        return any(changed)


def _serving(rollout: Rollout, failed: list[str]) -> list[Target]:
    """One for each entry."""
    found: dict[str, Target] = {}
    for target in rollout.serving(failed):
        found.setdefault(target.entry, target)
    return list(found.values())


def _way_in(plan: ClusterPlan, rollout: Rollout, target: Target, *, has_failed: bool) -> tuple[str, Gateway]:
    """The host that clients call, and how. After a failed change of leader, that is still the old one."""
    host, planned = target.gateway or target.leader, rollout.gateway
    if planned and planned.host == host:
        return host, planned.during if has_failed else planned.final
    own = plan.facts[host].serve
    if target.gateway and own.gateway.record:
        return host, own.gateway.record
    require_key = (own.of().policy or Policy()).require_key
    return host, Gateway(target.api_host, target.api_port, [], require_key=require_key)
