"""The goal model's plan, run by two nodes that are namespaces of this machine, joined by a veth."""

import json
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec, files, proc
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import secrets, switch
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.store import Deployment
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import DEFAULT, Policy, Setup
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer import manifest
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core import runtime
from lab import goal
from lab.host import LabError, run, wait_for

from . import machine

# Two ranks cannot each take 80% of one card, nor measure their own use of it.
SHARED_CARD = ("--gpu-memory-utilization", "0.1", "--kv-cache-memory-bytes", "2G")
# What vLLM does by itself on a GB10, and not on a larger card.
LIKE_A_GB10 = (
    *("--max-num-batched-tokens", "2048", "--max-num-seqs", "256"),
    *("--compilation-config", json.dumps({"pass_config": {"fuse_allreduce_rms": False}})),
)
LIKE_A_GB10_ENV = {"VLLM_ALLREDUCE_USE_SYMM_MEM": "0", "VLLM_ALLREDUCE_USE_FLASHINFER": "0"}
KEY = "sk-of-the-test"
_NAMESPACES = ("--net", "--mount", "--uts", "--pid")
_PATIENCE = 3600


def _layout(root: Path) -> Layout:
    return Layout("root", str(root / "opt"), str(root / "data"), str(root / "etc"), runtime_id=runtime.digest())


def _descendants(root: int) -> list[str]:
    parents = {path.name: stat[1] for path in Path("/proc").glob("[0-9]*") if (stat := proc.stat(path.name))}
    found = [str(root)]
    for pid in found:
        found += [child for child, parent in parents.items() if parent == pid]
    return found[1:]


class Node:
    def __init__(self, folder: Path, setup: Setup) -> None:
        self.setup, self.place = setup, folder / "node"
        member = setup.nodes[setup.rank]
        self.name, self.interface, self.address = member.host, member.interface, member.address
        self.own = folder / self.name
        self.layout = _layout(self.own)  # as seen from outside
        self._log = folder / f"{self.name}.log"

    def install(self, venv: Path, policy: Policy) -> None:
        """What the roles would have left."""
        release, model = (
            self.own / Path(path).relative_to(self.place) for path in (self.setup.venv, self.setup.arguments[0])
        )
        for folder in (*map(Path, self.layout.folders()), release.parent, self.place):
            folder.mkdir(parents=True, exist_ok=True)
        release.symlink_to(venv)
        model.mkdir()
        for path in machine.small_model().iterdir():
            (model / path.name).symlink_to(path)
        manifest.seal(model)
        files.write(self.layout.runtime, runtime.archive())
        files.write(release.with_name("release.json"), "{}")
        deployment = Deployment(self.layout)
        deployment.save_setup(self.setup)
        deployment.save_policy(policy)
        secrets.save(self.layout, secrets.Secrets(KEY, "token-of-the-test"))
        switch.begin(deployment, self.setup, fallback="", ray_only=False, is_trial=False)
        self._read_only = [venv.resolve(), machine.small_model()]

    @contextmanager
    def booted(self) -> Iterator[None]:
        (self.own / "booted").unlink(missing_ok=True)
        first: list[str | Path] = ["sh", Path(__file__).with_name("node.sh"), self.name, self.own, self.place]
        unshare = ["unshare", *_NAMESPACES, "--mount-proc", "--kill-child"]
        with self._log.open("a") as log:
            self._logged = log.tell()
            self._process = subprocess.Popen(
                [*unshare, *first], stdin=subprocess.PIPE, stdout=log, stderr=log, text=True
            )
        try:
            wait_for(lambda: (self.own / "booted").exists() or self.has_ended, f"{self.name} to boot")
            if self.has_ended:
                raise LabError(f"{self.name} did not boot: {self.log}")
            self.pid = int(next(iter(_descendants(self._process.pid))))
            yield
        finally:
            if not self.has_ended:
                os.kill(self.pid, signal.SIGKILL)
            self._process.wait()

    def start_services(self) -> None:
        """The units' own commands, with the release and the model read-only.

        Nothing starts them again, so a restart fails the test."""
        layout = _layout(self.place)
        commands = (layout.command("_runtime.launcher", name, DEFAULT, *astuple(layout)) for name in ("ray", "vllm"))
        ray, vllm = map(shlex.join, commands)
        assert self._process.stdin
        with self._process.stdin as script:
            script.writelines(f"mount --bind --read-only {path} {path}\n" for path in self._read_only)
            script.write(f"ip address add {self.address}/24 dev {self.interface}\n")
            script.write(f"ip link set {self.interface} mtu 9000 up\n{ray} &\n{vllm}\n")

    def run(self, argv: Sequence[str], env: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
        variables = (f"{name}={value}" for name, value in env.items())
        return run("nsenter", f"--target={self.pid}", *_NAMESPACES, "env", *variables, *argv)

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    @property
    def log(self) -> str:
        """Since the last boot."""
        return self._log.read_bytes()[self._logged :].decode(errors="replace")

    @property
    def status(self) -> dict[str, Any]:
        path = f"/proc/{self.pid}/root{Deployment(self.layout).status_folder}/vllm.json"
        return dict(json.loads(files.read(path) or "{}"))

    def workers(self) -> list[int]:
        below = _descendants(self.pid)
        return [int(pid) for pid in below if "Worker" in files.read(f"/proc/{pid}/cmdline").partition("\0")[0]]


class Pair:
    """The version is set only where the plan would not choose it by itself for this machine's driver."""

    def __init__(self, folder: Path, version: str, **settings: Any) -> None:
        nodes = goal.sparks()
        for facts in nodes.values():
            facts["system"]["gpu"] = machine.card()
        layout = _layout(folder / "node")
        settings.update(spark_install_dir=layout.install_dir, spark_data_dir=layout.data_dir)
        settings.update(spark_config_dir=layout.config_dir, spark_cuda_home=machine.CUDA_HOME)
        settings.update(spark_transport="tcp", vllm_serve_firewall=False)
        self.plan = goal.plan(nodes, **settings)
        if self.plan["release"]["vllm_version"] != version:
            self.plan = goal.plan(nodes, **settings, vllm_build_version=version)
        self.nodes = [Node(folder, _for_one_card(rank.setup)) for rank in goal.ranks(self.plan)]
        self.leader, self.follower = self.nodes
        for node in self.nodes:
            node.install(machine.venv(version), codec.decode(Policy, self.plan["deployments"][DEFAULT]["policy"]))

    @contextmanager
    def serving(self) -> Iterator[list[tuple[float, str, str]]]:
        """Start, and wait for the proof. Gives each phase and detail that the leader showed, after its seconds."""
        with self.leader.booted(), self.follower.booted():
            ends = [["name", node.interface, "netns", str(node.pid)] for node in self.nodes]
            run("ip", "link", "add", *ends[0], "type", "veth", "peer", *ends[1])
            began, course = time.monotonic(), [(0.0, "", "")]
            for node in self.nodes:
                node.start_services()
            while course[-1][1] != "serving":
                if any(node.has_ended for node in self.nodes) or time.monotonic() - began > _PATIENCE:
                    raise LabError("\n".join(f"== {node.name}\n{node.log[-12000:]}" for node in self.nodes))
                status = self.leader.status
                if (shown := (status.get("phase", ""), status.get("detail", ""))) != course[-1][1:]:
                    course.append((time.monotonic() - began, *shown))
                time.sleep(0.5)
            yield course


def _for_one_card(setup: Setup) -> Setup:
    arguments = [*setup.arguments, *SHARED_CARD, *LIKE_A_GB10]
    return replace(setup, arguments=arguments, env={**setup.env, **LIKE_A_GB10_ENV}, needed_bytes=0)
