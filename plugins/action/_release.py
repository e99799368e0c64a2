"""Gives the release's steps their inputs, and explains their failures."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ..module_utils._build import uv
from ..module_utils._core.errors import SparkError
from ..plugin_utils._build import inputs
from ..plugin_utils._build.plan import memory_cap
from ..plugin_utils._core.action import StepAction
from ..plugin_utils._kernels import verdict
from ..plugin_utils._logs.explain import explain
from ..plugin_utils._system.environment import compat_variables, cuda_variables


class ActionModule(StepAction):
    module = "_release"

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        release = self.plan["release"]
        if self.check_mode:
            before = release["current"][self.host]
            diff = {"before": f"current: {before or 'none'}\n", "after": f"current: {release['id']}\n"}
            return {"changed": True, "diff": diff} if args["step"] == "activate" else {"changed": True, "lacking": []}
        steps = {"make": self._make, "install": self._install, "check_kernels": self._check, "activate": self._activate}
        return steps[args["step"]](release)

    def _make(self, release: dict[str, Any]) -> dict[str, Any]:
        recipe = inputs.recipe_of(self.settings, release["vllm_version"])
        spec = {"id": release["id"], "commit": release["commit"], "recipe": asdict(recipe)}
        env = {**uv.environment(self.settings.download_env), "MAX_JOBS": str(release["jobs"])}
        result = self._job("make", spec, env)
        # Wheels made anew can differ from those that a node was installed from, under the same id.
        held = {host: self.facts(host)["build"]["releases"].get(release["id"], {}) for host in self.plan["reachable"]}
        whole = {
            host for host, record in held.items() if record.get("intact") and record["contents"] == result["contents"]
        }
        return {**result, "lacking": [host for host in held if host not in whole]}

    def _install(self, release: dict[str, Any]) -> dict[str, Any]:
        accelerator = self.settings["spark_accelerator"]
        gpu = accelerator == "cuda" and bool(self.facts(self.host)["system"]["gpu"]["name"])
        spec = {"id": release["id"], "accelerator": accelerator, "gpu": gpu, "leader": self.host == self.plan["leader"]}
        result = self._job("install", spec, {})
        loaded = ", ".join(f"{name} {version}" for name, version in result["versions"].items() if version)
        self.say(f"  {self.host}: verified {loaded}{', and a Triton kernel' if gpu and not result['findings'] else ''}")
        for finding in result["findings"]:
            self.say(f"  {self.host}: not verified: {finding['evidence']} {finding['fix']}", color="yellow")
        return result

    def _check(self, release: dict[str, Any]) -> dict[str, Any]:
        kernels = self.plan["kernels"]
        node = kernels["nodes"][self.host]
        spec = {"id": release["id"], "driver": node["driver"], "families": sorted(kernels["fixes"])}
        result = self._job("check_kernels", spec, compat_variables(self.settings["spark_cuda_home"], node["compat"]))
        self.say(f"  {self.host}: {verdict.of_check(result, node['driver'], kernels['fixes'])}")
        return result

    def _activate(self, release: dict[str, Any]) -> dict[str, Any]:
        spec = {"id": release["id"], "keep": self.settings["vllm_build_keep"]}
        return self.call(self.module, {"step": "activate", "spec": spec})

    def _job(self, step: str, spec: dict[str, Any], env: dict[str, str]) -> dict[str, Any]:
        cuda = cuda_variables(self.settings["spark_cuda_home"])
        memory = memory_cap(self.facts(self.host)["system"])
        try:
            return self.call(self.module, {"step": step, "spec": spec, "env": {**cuda, **env}, "memory": memory})
        except SparkError as error:
            untold = [kind for kind in explain(error.message) if f"[{kind['id']}]" not in error.message]
            causes = "".join(f"\n[{kind['id']}] {kind['cause']} {kind['fix']}" for kind in untold[:1])
            raise SparkError(error.message + causes, **error.details) from error
