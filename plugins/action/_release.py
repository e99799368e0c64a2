"""Gives a release's jobs their inputs, and explains their failures."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ..module_utils._core.call import Result
from ..module_utils._core.errors import SparkError
from ..module_utils._core.findings import raise_errors
from ..module_utils._ops.release import Activated, State, Wanted
from ..module_utils._releases import uv
from ..module_utils._releases.recipe import Order, Outcome
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._cluster import release_inputs
from ..plugin_utils._cluster.environment import compat_variables, cuda_variables, of_rank
from ..plugin_utils._cluster.release import ReleasePlan, memory_cap
from ..plugin_utils._core.output import say
from ..plugin_utils._engine import kernels, release_choice
from ..plugin_utils._engine.release_choice import ModelCode
from ..plugin_utils._knowledge.failures import explain
from ..plugin_utils._planner import ClusterPlan

# An owner who has mended a start's compile with these must pass the checks with them too.
_OF_COMPILERS = re.compile(r"CC|CXX|CPATH|CPLUS_INCLUDE_PATH|LIBRARY_PATH|NVCC_\w+_FLAGS|TRITON_\w+_PATH")


@dataclass(frozen=True)
class Arguments(Planned):
    state: State


@dataclass(frozen=True)
class Built(Result):
    """`lacking` has the hosts that need these wheels installed."""

    lacking: list[str] = field(default_factory=list)


class ActionModule(Action[Arguments]):
    arguments = Arguments

    def perform(self, args: Arguments) -> Result:
        release = args.plan.release
        assert release
        if self.check_mode:
            diff = {"before": f"current: {release.current[self.host] or 'none'}\n", "after": f"current: {release.id}\n"}
            return Built(diff=[diff] if args.state == "current" else [], changed=True)
        work = {
            "built": self._build,
            "installed": self._install,
            "checked": self._check,
            "imported": self._import,
            "current": self._activate,
        }
        return work[args.state](args.plan, release)

    def _build(self, plan: ClusterPlan, release: ReleasePlan) -> Result:
        order = Order(release.id, release_inputs.recipe_of(self.settings, release.vllm_version), release.commit)
        env = {**cuda_variables(self.settings.spark_cuda_home), **uv.environment(self.settings.spark_download_env)}
        made = self._job(plan, "built", order, {**env, "MAX_JOBS": str(release.jobs)})
        # Wheels made anew can differ from those that a node was installed from, under the same id.
        held = {host: facts.build.releases.get(release.id) for host, facts in plan.facts.items()}
        lacking = [host for host, own in held.items() if not (own and own.intact and own.contents == made.contents)]
        return Built(lacking, changed=made.changed)

    def _install(self, plan: ClusterPlan, release: ReleasePlan) -> Result:
        accelerator = self.settings.spark_accelerator
        gpu = accelerator == "cuda" and bool(plan.facts[self.host].system.gpu.name)
        order = Order(release.id, accelerator=accelerator, gpu=gpu, leader=self.host == plan.leader)
        outcome = self._job(plan, "installed", order, self._as_a_rank(plan, release))
        loaded = ", ".join(f"{name} {version}" for name, version in outcome.versions.items() if version)
        say(f"  {self.host}: verified {loaded}{', and a Triton kernel' if gpu and not outcome.findings else ''}")
        for finding in outcome.findings:
            say(f"  {self.host}: not verified: {finding.evidence} {finding.fix}", "yellow")
        return outcome

    def _check(self, plan: ClusterPlan, release: ReleasePlan) -> Result:
        assert plan.kernels
        node, fixes = plan.kernels.nodes[self.host], plan.kernels.fixes
        home = self.settings.spark_cuda_home
        order = Order(release.id, driver=node.driver, capability=node.capability, families=sorted(fixes), toolkit=home)
        outcome = self._job(plan, "checked", order, self._as_a_rank(plan, release))
        say(f"  {self.host}: {kernels.of_check(outcome, node.driver, fixes)}")
        return outcome

    def _import(self, plan: ClusterPlan, release: ReleasePlan) -> Result:
        outcomes = [
            self._import_group(plan, release, group) for group in release_choice.by_env(plan.unimported[self.host])
        ]
        return Result(changed=any(outcome.changed for outcome in outcomes))

    def _import_group(self, plan: ClusterPlan, release: ReleasePlan, models: list[ModelCode]) -> Outcome:
        order = Order(release.id, models={model.architecture: model.hints for model in models})
        outcome = self._job(plan, "imported", order, {**self._as_a_rank(plan, release), **models[0].env})
        findings = list(release_choice.import_findings(models, outcome.refused))
        raise_errors(findings)
        unchecked = [f"{outcome.skipped_because}. The next run tries again."] if outcome.skipped_because else []
        for reason in (*unchecked, *(finding.evidence for finding in findings)):
            say(f"  {self.host}: not verified: {reason}", "yellow")
        if not (unchecked or findings):
            say(f"  {self.host}: the release imports {', '.join(order.models)}")
        return outcome

    def _as_a_rank(self, plan: ClusterPlan, release: ReleasePlan) -> dict[str, str]:
        """Return the environment in which a check finds the compilers, libraries and caches that a start will."""
        home, node = self.settings.spark_cuda_home, plan.kernels and plan.kernels.nodes.get(self.host)
        own = {
            name: value
            for name, value in self.settings.vllm_serve_env.items()
            if value and _OF_COMPILERS.fullmatch(name)
        }
        return of_rank(plan.layout, home, release.venv, compat_variables(home, node.compat if node else ""), own)

    def _activate(self, _: ClusterPlan, release: ReleasePlan) -> Result:
        wanted = Wanted("current", Order(release.id), keep=self.settings.vllm_build_keep)
        activated = self.call("_release", wanted, Activated)
        for reason in activated.left:
            say(f"  {self.host}: {reason}", "yellow")
        return activated

    def _job(self, plan: ClusterPlan, state: State, order: Order, env: dict[str, str]) -> Outcome:
        try:
            return self.call("_release", Wanted(state, order, env, memory_cap(plan.facts[self.host].system)), Outcome)
        except SparkError as error:
            untold = [kind for kind in explain(error.message) if f"[{kind['id']}]" not in error.message]
            causes = "".join(f"\n[{kind['id']}] {kind['cause']} {kind['fix']}" for kind in untold[:1])
            raise SparkError(error.message + causes, **error.details) from error
