"""Gives a release's jobs their inputs, and explains their failures."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

from ..module_utils._core.call import Result
from ..module_utils._core.errors import SparkError, raise_errors
from ..module_utils._ops.release import Activated, ReleaseStep, State
from ..module_utils._releases import uv
from ..module_utils._releases.recipe import ReleaseJobResult, ReleaseOrder
from ..plugin_utils._action import Action
from ..plugin_utils._cluster.environment import compat_variables, cuda_variables, of_rank
from ..plugin_utils._cluster.release import ReleasePlan, memory_cap, recipe_of
from ..plugin_utils._core.output import say
from ..plugin_utils._engine import kernels, release_choice
from ..plugin_utils._engine.release_choice import ModelCode
from ..plugin_utils._knowledge.failures import explain

# An owner who has mended a start's compile with these must pass the checks with them too.
_OF_COMPILERS = re.compile(r"CC|CXX|CPATH|CPLUS_INCLUDE_PATH|LIBRARY_PATH|NVCC_\w+_FLAGS|TRITON_\w+_PATH")


@dataclass(frozen=True)
class Built(Result):
    """`lacking` has the hosts that need these wheels installed."""

    lacking: list[str] = field(default_factory=list)


class ActionModule(Action):
    @property
    def _release(self) -> ReleasePlan:
        assert self.plan.release
        return self.plan.release

    def built(self) -> Built:
        if self.check_mode:
            return Built(changed=True)
        release = self._release
        order = ReleaseOrder(release.id, recipe_of(self.all_settings, release.vllm_version), release.commit)
        env = {
            **cuda_variables(self.host_settings.spark_cuda_home),
            **uv.environment(self.host_settings.spark_download_env),
        }
        made = self._job("built", order, {**env, "MAX_JOBS": str(release.jobs)})
        # Wheels made anew can differ from those that a node was installed from, under the same id.
        held = {host: facts.build.releases.get(release.id) for host, facts in self.plan.facts.items()}
        lacking = [host for host, own in held.items() if not (own and own.intact and own.contents == made.contents)]
        return Built(lacking, changed=made.changed)

    def installed(self) -> Result:
        if self.check_mode:
            return Result(changed=True)
        accelerator = self.settings.spark_accelerator
        gpu = accelerator == "cuda" and bool(self.plan.facts[self.host].system.gpu.name)
        order = ReleaseOrder(self._release.id, accelerator=accelerator, gpu=gpu, leader=self.host == self.plan.leader)
        outcome = self._job("installed", order, self._as_a_rank())
        loaded = ", ".join(f"{name} {version}" for name, version in outcome.versions.items() if version)
        say(f"  {self.host}: verified {loaded}{', and a Triton kernel' if gpu and not outcome.findings else ''}")
        for finding in outcome.findings:
            say(f"  {self.host}: not verified: {finding.evidence} {finding.fix}", "yellow")
        return outcome

    def checked(self) -> Result:
        if self.check_mode:
            return Result(changed=True)
        assert self.plan.kernels
        node, fixes = self.plan.kernels.nodes[self.host], self.plan.kernels.fixes
        home = self.host_settings.spark_cuda_home
        order = ReleaseOrder(
            self._release.id, driver=node.driver, capability=node.capability, families=sorted(fixes), toolkit=home
        )
        outcome = self._job("checked", order, self._as_a_rank())
        say(f"  {self.host}: {kernels.of_check(outcome, node.driver, fixes)}")
        return outcome

    def imported(self) -> Result:
        if self.check_mode:
            return Result(changed=True)
        outcomes = [self._import(group) for group in release_choice.by_env(self.plan.unimported[self.host])]
        return Result(changed=any(outcome.changed for outcome in outcomes))

    def current(self) -> Result:
        release = self._release
        diff = [{"before": f"current: {release.current[self.host] or 'none'}\n", "after": f"current: {release.id}\n"}]
        if self.check_mode:
            return Result(changed=True, diff=diff)
        wanted = ReleaseStep("current", ReleaseOrder(release.id), keep=self.host_settings.vllm_build_keep)
        activated = self.call(wanted, Activated)
        for reason in activated.left:
            say(f"  {self.host}: {reason}", "yellow")
        return replace(activated, diff=diff)

    def _import(self, models: list[ModelCode]) -> ReleaseJobResult:
        order = ReleaseOrder(self._release.id, models={model.architecture: model.hints for model in models})
        outcome = self._job("imported", order, {**self._as_a_rank(), **models[0].env})
        findings = list(release_choice.import_findings(models, outcome.refused))
        raise_errors(findings)
        unchecked = [f"{outcome.skipped_because}. The next run tries again."] if outcome.skipped_because else []
        for reason in (*unchecked, *(finding.evidence for finding in findings)):
            say(f"  {self.host}: not verified: {reason}", "yellow")
        if not (unchecked or findings):
            say(f"  {self.host}: the release imports {', '.join(order.models)}")
        return outcome

    def _as_a_rank(self) -> dict[str, str]:
        """Return the environment in which a check finds the compilers, libraries and caches that a start will."""
        home, node = self.host_settings.spark_cuda_home, self.plan.kernels and self.plan.kernels.nodes.get(self.host)
        own = {
            name: value
            for name, value in self.host_settings.vllm_serve_env.items()
            if value and _OF_COMPILERS.fullmatch(name)
        }
        return of_rank(
            self.plan.layout, home, self._release.venv, compat_variables(home, node.compat if node else ""), own
        )

    def _job(self, state: State, order: ReleaseOrder, env: dict[str, str]) -> ReleaseJobResult:
        try:
            return self.call(
                ReleaseStep(state, order, env, memory_cap(self.plan.facts[self.host].system)), ReleaseJobResult
            )
        except SparkError as error:
            told = {finding.get("id") for finding in error.details.get("findings", ())}
            untold = [kind for kind in explain(error.message) if kind["id"] not in told]
            causes = "".join(f"\n[{kind['id']}] {kind['cause']} {kind['fix']}" for kind in untold[:1])
            raise SparkError(error.message + causes, **error.details) from error
