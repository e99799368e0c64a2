"""Gives a release's jobs their inputs, and explains their failures."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..module_utils._core.call import Result
from ..module_utils._core.errors import SparkError
from ..module_utils._ops.release import Activated, State, Wanted
from ..module_utils._releases import uv
from ..module_utils._releases.recipe import Order, Outcome
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._build import inputs
from ..plugin_utils._build.plan import ReleasePlan, memory_cap
from ..plugin_utils._core.output import say
from ..plugin_utils._kernels import verdict
from ..plugin_utils._logs.explain import explain
from ..plugin_utils._preflight.planner import ClusterPlan
from ..plugin_utils._system.environment import compat_variables, cuda_variables

# An owner who has mended a start's compile with these must pass the check with them too.
_OF_COMPILERS = ("CPATH", "CPLUS_INCLUDE_PATH", "CXX", "LIBRARY_PATH", "NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS")


@dataclass(frozen=True)
class Arguments(Planned):
    state: State


@dataclass(frozen=True)
class Built(Result):
    """`lacking` has the hosts that need these wheels installed."""

    lacking: list[str] = field(default_factory=list)
    diff: dict[str, str] = field(default_factory=dict)


class ActionModule(Action[Arguments]):
    arguments = Arguments

    def perform(self, args: Arguments) -> Result:
        release = args.plan.release
        assert release
        if self.check_mode:
            diff = {"before": f"current: {release.current[self.host] or 'none'}\n", "after": f"current: {release.id}\n"}
            return Built(diff=diff if args.state == "current" else {}, changed=True)
        work = {"built": self._build, "installed": self._install, "checked": self._check, "current": self._activate}
        return work[args.state](args.plan, release)

    def _build(self, plan: ClusterPlan, release: ReleasePlan) -> Result:
        order = Order(release.id, inputs.recipe_of(self.settings, release.vllm_version), release.commit)
        env = {**uv.environment(self.settings.spark_download_env), "MAX_JOBS": str(release.jobs)}
        made = self._job(plan, "built", order, env)
        # Wheels made anew can differ from those that a node was installed from, under the same id.
        held = {host: facts.build.releases.get(release.id) for host, facts in plan.facts.items()}
        lacking = [host for host, own in held.items() if not (own and own.intact and own.contents == made.contents)]
        return Built(lacking, changed=made.changed)

    def _install(self, plan: ClusterPlan, release: ReleasePlan) -> Result:
        accelerator = self.settings.spark_accelerator
        gpu = accelerator == "cuda" and bool(plan.facts[self.host].system.gpu.name)
        order = Order(release.id, accelerator=accelerator, gpu=gpu, leader=self.host == plan.leader)
        outcome = self._job(plan, "installed", order, {"PYTHONPYCACHEPREFIX": str(plan.layout.bytecode)})
        loaded = ", ".join(f"{name} {version}" for name, version in outcome.versions.items() if version)
        say(f"  {self.host}: verified {loaded}{', and a Triton kernel' if gpu and not outcome.findings else ''}")
        for finding in outcome.findings:
            say(f"  {self.host}: not verified: {finding.evidence} {finding.fix}", "yellow")
        return outcome

    def _check(self, plan: ClusterPlan, release: ReleasePlan) -> Result:
        assert plan.kernels
        node, fixes = plan.kernels.nodes[self.host], plan.kernels.fixes
        home, own = self.settings.spark_cuda_home, self.settings.vllm_serve_env
        order = Order(release.id, driver=node.driver, families=sorted(fixes), toolkit=home)
        env = {name: value for name in _OF_COMPILERS if (value := own.get(name))}
        outcome = self._job(plan, "checked", order, {**env, **compat_variables(home, node.compat)})
        say(f"  {self.host}: {verdict.of_check(outcome, node.driver, fixes)}")
        return outcome

    def _activate(self, _: ClusterPlan, release: ReleasePlan) -> Result:
        wanted = Wanted("current", Order(release.id), keep=self.settings.vllm_build_keep)
        activated = self.call("_release", wanted, Activated)
        for reason in activated.left:
            say(f"  {self.host}: {reason}", "yellow")
        return activated

    def _job(self, plan: ClusterPlan, state: State, order: Order, env: dict[str, str]) -> Outcome:
        env = {**cuda_variables(self.settings.spark_cuda_home), **env}
        try:
            return self.call("_release", Wanted(state, order, env, memory_cap(plan.facts[self.host].system)), Outcome)
        except SparkError as error:
            untold = [kind for kind in explain(error.message) if f"[{kind['id']}]" not in error.message]
            causes = "".join(f"\n[{kind['id']}] {kind['cause']} {kind['fix']}" for kind in untold[:1])
            raise SparkError(error.message + causes, **error.details) from error
