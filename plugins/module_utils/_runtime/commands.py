"""The command lines and the environment of a rank, once the addresses are known."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from .._core import files
from .._core.layout import Layout
from .._deploy import secrets
from .._deploy.store import Deployment
from .._schema.deployment import Executor, Setup, with_safer
from . import gdn_kernels, guard

MEDIA_VARIABLE = "SPARK_VLLM_MEDIA_DOMAINS"
MEDIA_FLAG = "allowed-media-domains"
# An empty list would allow every host. This entry is none, and vLLM's refusal shows it.
_MEDIA_ADVICE = "(send a data: URL, or have the owner add the host to vllm_serve_media_domains)"


@dataclass(frozen=True)
class Rank:
    deployment: Deployment
    setup: Setup
    address: str
    leader: str

    @property
    def runtime(self) -> str:
        return self.setup.runtime or str(self.deployment.layout.runtime)

    @property
    def hosts_by_address(self) -> dict[str, str]:
        """Return the other nodes, as far as their addresses are fixed."""
        return {node.address: node.host for node in self.setup.nodes if node.address not in ("", self.address)}

    @property
    def _python_path(self) -> str:
        return os.pathsep.join(filter(None, [self.setup.env.get("PYTHONPATH"), self.runtime]))

    @property
    def _keeps_gdn_kernels(self) -> bool:
        return self.setup.env.get(gdn_kernels.VARIABLE) == "1"

    @property
    def environment(self) -> dict[str, str]:
        layout = self.deployment.layout
        env = {"USER": layout.user, "LOGNAME": layout.user, "PYTHONPYCACHEPREFIX": str(layout.bytecode)}
        env.update(self.setup.env, VLLM_HOST_IP=self.address)
        env.update(flashinfer_variables(layout, self.setup))
        if self._keeps_gdn_kernels:  # Ray's workers import the extension
            env["PYTHONPATH"] = self._python_path
        if self.setup.executor is Executor.RAY:
            env.update(
                RAY_ADDRESS=f"{self.leader}:{self.setup.ray_port}",
                RAY_TMPDIR=str(layout.short_logs / self.deployment.logs.relative_to(layout.logs)),
                RAY_AUTH_MODE="token",
                RAY_AUTH_TOKEN_PATH=str(secrets.path(layout, secrets.TOKEN)),
            )
        return env

    @property
    def vllm_environment(self) -> dict[str, str]:
        return {
            "VLLM_MEDIA_URL_ALLOW_REDIRECTS": "0",  # or an allowed host could lead to any other
            **self.environment,
            "PYTHONPATH": self._python_path,
            guard.CONFIG_VARIABLE: self.deployment.layout.config_dir,
            guard.DATA_VARIABLE: self.deployment.layout.data_dir,
            guard.DEPLOYMENT_VARIABLE: self.deployment.name,
        }

    def safer_variables(self, safer: Collection[str]) -> dict[str, str]:
        """Return those that these choices set. vLLM hands its own on to Ray's workers."""
        taken = (choice for choice in self.setup.safer_choices if choice.name in safer)
        return {name: value for choice in taken for name, value in choice.env.items()}

    @property
    def ray(self) -> list[str]:
        setup = self.setup
        head = ["--head", f"--port={setup.ray_port}", "--include-dashboard=false"]
        return [
            f"{setup.venv}/bin/ray",
            "start",
            "--block",
            *([f"--address={self.leader}:{setup.ray_port}"] if setup.rank else head),
            f"--node-ip-address={self.address}",
            f"--node-manager-port={setup.ray_port + 1}",
            # Ports that the kernel picks, since Ray's own range could take the API's.
            "--min-worker-port=0",
            "--max-worker-port=0",
            f"--object-store-memory={setup.object_store_mib << 20}",
            "--num-gpus=1",
            "--disable-usage-stats",
        ]

    def vllm(self, safer: Collection[str] = ()) -> list[str]:
        setup = self.setup
        words = [f"{setup.venv}/bin/vllm", "serve", *with_safer(setup.arguments, setup.safer_choices, safer)]
        if self._keeps_gdn_kernels:  # right after the model, so that an extension of the owner's wins
            words[3:3] = ["--worker-extension-cls", gdn_kernels.EXTENSION]
        if setup.executor is Executor.RAY:
            words += ["--distributed-executor-backend", "ray"]
        elif setup.executor is Executor.NATIVE:
            words += ["--distributed-executor-backend", "mp", "--nnodes", str(len(setup.nodes))]
            words += ["--node-rank", str(setup.rank), "--master-addr", self.leader]
            words += ["--master-port", str(setup.cluster_port + 1)]
        if setup.rank:
            return [*words, "--headless"]
        # The last middleware is the first to see a request.
        words += ["--host", setup.api_host, "--port", str(setup.api_port), "--middleware", guard.IMPORT_PATH]
        return [*words, f"--{MEDIA_FLAG}", *setup.env.get(MEDIA_VARIABLE, "").split(), _MEDIA_ADVICE]


_BASE = "FLASHINFER_WORKSPACE_BASE"
_BELOW_BASE = ".cache/flashinfer"
_RELEASE = re.compile(r"/([^/\s]+)/venv/lib/")


def flashinfer_variables(layout: Layout, setup: Setup) -> dict[str, str]:
    """Return the variables that keep two releases with the same FlashInfer from compiling over one another.

    FlashInfer has one build folder for each of its versions, and the build files name the release that holds the
    sources. So ninja would compile everything again after each switch between the two, and after each rollback.
    The release that came first stays in the common folder, since a build that is moved is out of date too.
    """
    common = layout.cache / "flashinfer"
    own = common / setup.release
    try:
        if setup.env.get(_BASE) != str(common) or not (own.exists() or _is_taken(common, layout, setup)):
            return {}
    except OSError:
        return {}
    # Autotuning's results hold for both, and can take half an hour.
    tuned = setup.env.get("FLASHINFER_AUTOTUNE_CACHE_DIR", str(common / _BELOW_BASE / "autotune"))
    return {_BASE: str(own), "FLASHINFER_AUTOTUNE_CACHE_DIR": tuned}


def _is_taken(common: Path, layout: Layout, setup: Setup) -> bool:
    builders: set[str] = set()
    for record in Path(setup.venv).glob("lib/python3*/site-packages/flashinfer_python-*.dist-info"):
        builds = (common / _BELOW_BASE / record.stem.partition("-")[2]).glob("*/cached_ops/*/build.ninja")
        builders.update(name for path in builds if path.is_file() for name in _RELEASE.findall(files.read(path)))
    return setup.release not in builders and any((layout.releases / name).exists() for name in builders)
