"""Read the nodes and trace their cables, and hold the lease on them while the run lasts."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace

from ansible.errors import AnsibleError
from ansible.playbook.role_include import IncludeRole

from ..module_utils._core import lease
from ..module_utils._core.entry import NOT_ROOT
from ..module_utils._core.errors import Finding, SparkError
from ..module_utils._fabric.cables import TraceRequest, TraceResult
from ..module_utils._ops.facts import Gathered, gather
from ..plugin_utils._action import Action, Skipped
from ..plugin_utils._config import inventory
from ..plugin_utils._config.inventory import misspelt
from ..plugin_utils._config.settings import Settings
from ..plugin_utils._core import controller, selection
from ..plugin_utils._deployments import certificates
from ..plugin_utils._operations import look, reach
from ..plugin_utils._operations.look import Look

_PATIENCE_S = 3
_LINK_TRAINING_S = 20


def _is_at_work(holder: lease.Holder) -> str:
    pid, _, machine = holder.run.partition("@")
    return f"Another run is changing this cluster: process {pid} on {machine}."


class ActionModule(Action):
    needs_host = False

    def facts(self) -> Look | Skipped:
        """Read one node. One that cannot be read is a finding, so that one run reports every problem."""
        hosts = inventory.hosts(self.task_vars["groups"])
        if self.host not in hosts:
            return Skipped(f"{self.host} is neither the leader nor a follower.")
        asked, selected = self._selection()
        wants_lease = selection.changes_nodes(selected) and not self.check_mode
        findings, seen = misspelt(self.task_vars), Gathered()
        if self.host == hosts[0] and selected & {"plan", "vllm_serve"}:
            findings += self._check_certificate()
        # Stopping a server must not take a recipe's address.
        if "model" in selection.parts(selected):
            settings = self.resolved_settings
        else:
            settings = self.offline_settings if "status" in selected else self.all_settings
        try:
            seen = self._read(settings, selected, hosts, wants_lease)
        except (SparkError, AnsibleError) as error:
            findings.append(self._refusal(error))
        if (holder := seen.holder) and not seen.facts:
            raise SparkError(
                f"{_is_at_work(holder)} Nothing was changed. "
                f"Wait for it to end. If it was killed, its hold lapses in {holder.lapses_in} s."
            )
        if holder and not wants_lease and not controller.has_ended(holder.run):
            fix = "What this run finds may be half done. Ask again when that one has ended."
            findings.append(Finding("run-in-progress", "warning", _is_at_work(holder), fix))
        if wants_lease and seen.facts and "_spark_look" not in self.task_vars:
            self._keep_lease()
        return Look(
            facts=seen.facts,
            settings=settings,
            asked=sorted(asked),
            selected=sorted(selected),
            needs_fabric="fabric" in selection.parts(selected),
            holds_lease=wants_lease and bool(seen.facts),
            findings=findings,
        )

    def calling(self, looks: dict[str, Look]) -> TraceResult | Skipped:
        """Start a beacon on each rail, unless the stored fabric still holds."""
        if not look.needs_trace(looks, inventory.hosts(self.task_vars["groups"])):
            return Skipped()
        return self.call(
            TraceRequest("started", self.host, raise_ports=looks[self.host].selected != ["doctor"]), TraceResult
        )

    def traced(self, started: dict[str, TraceResult]) -> TraceResult:
        patience = _LINK_TRAINING_S if any(own.raised for own in started.values()) else _PATIENCE_S
        peers = [host for host in inventory.hosts(self.task_vars["groups"]) if host != self.host]
        return self.call(TraceRequest("stopped", self.host, peers=peers, patience=patience), TraceResult)

    def released(self) -> None:
        """Give the lease back, also after a run that stopped before it had a plan."""
        done = self._low_level_execute_command(lease.release_command(controller.run_id()))
        if done["rc"]:
            raise SparkError(
                f"{self.host}: this run's hold on it could not be given back, and lapses in {lease.LAPSES_AFTER} s. "
                f"{done['stderr']}".strip()
            )

    def _check_certificate(self) -> Iterator[Finding]:
        """The planner reads no file, and a wrong one should not show only after the downloads."""
        if (tls := self.credentials.vllm_serve_tls).mode == "given":
            try:
                chain = certificates.of_owner(tls.cert, tls.key, self.inventory.parent)
            except SparkError as error:
                yield Finding("setting-invalid", "error", error.message, "")
            else:
                yield from reach.of_owners_certificate(chain)

    def _selection(self) -> tuple[frozenset[str], frozenset[str]]:
        """Return what this run is known to hold, and what to plan for."""
        tags = self.task_vars["ansible_run_tags"], self.task_vars["ansible_skip_tags"]
        if "_spark_site" in self.task_vars:  # it includes each role that the tags leave
            return (selected := selection.select(selection.ROLES, *tags)), selected
        listed = selection.select(self.task_vars["ansible_role_names"], *tags)
        included = selection.select(self._included_roles(), *tags) & set(selection.ROLES)
        # After one include_role any other may follow, and Ansible runs a dependency only once in a play.
        return listed | included, listed | set(selection.ROLES if included else ())

    def _included_roles(self) -> Iterator[str]:
        """Yield the roles that this task was reached through by include_role, which no variable tells."""
        parent = self._task
        while parent := parent._parent:
            if isinstance(parent, IncludeRole) and not parent.statically_loaded:
                yield str(parent.args["name" if "name" in parent.args else "role"])

    def _read(self, settings: Settings, selected: frozenset[str], hosts: list[str], wants_lease: bool) -> Gathered:
        local = self._connection.transport == "local"
        request = replace(
            look.request(settings, self.credentials, selected, leader=self.host == hosts[0], alone=len(hosts) == 1),
            logins=[self._user, os.environ.get("SUDO_USER", "") if local else ""],
            reached_at=look.resolve(self._address),
            lease="" if wants_lease else None,
            shares_lease=self.host != hosts[0] and hosts[0] in self.task_vars["ansible_play_hosts_all"],
        )
        seen = self.call(request, Gathered, "facts", direct=gather)
        while wants_lease and seen.holder and controller.has_ended(seen.holder.run):
            seen = self.call(replace(request, lease=seen.holder.run), Gathered, "facts", direct=gather)
        return seen

    def _keep_lease(self) -> None:
        """Renew it while the run lasts, since this node gets no task while another one works."""
        run = controller.run_id()

        def renew() -> bool:
            done = self._low_level_execute_command(lease.renewal_command(run))
            return bool(done["rc"] or "renewed" in done["stdout"])

        controller.repeat_during_run(run, renew, lease.LAPSES_AFTER / 10)

    def _refusal(self, error: Exception) -> Finding:
        details = getattr(error, "details", {})
        if details.get("id") == NOT_ROOT:
            return Finding("sudo-denied", "error", str(error), "Set `become: true` on the play.", self.host)
        said = "\n".join(map(str, [error, details.get("module_stdout", ""), details.get("module_stderr", "")]))
        finding = look.login_finding(
            *(self.host, said, self._address, self._user, int(self._play_context.port or 0)),
            has_password=bool(getattr(self._connection.become, "prompt", "")),
            has_answered=isinstance(error, SparkError),
        )
        return look.with_password_comment(finding, self.task_vars)

    @property
    def _address(self) -> str:
        return str(self._play_context.remote_addr or self.host)

    @property
    def _user(self) -> str:
        return str(self._play_context.remote_user or "")
