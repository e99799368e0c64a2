"""A node that is a set of namespaces of this machine, and runs the units' own commands."""

import ctypes
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any, TypeVar

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec, files, proc
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import secrets, switch
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.store import Deployment
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import DEFAULT, Policy, Setup
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer import manifest
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core import runtime
from lab import goal
from lab.facts import Facts
from lab.host import LabError, run, wait_for

from . import machine

T = TypeVar("T")
TOKEN = "token-of-the-test"
KEY = "sk-of-the-test"
PATIENCE = 3600
# What vLLM does by itself on a GB10, and not on a larger card.
_GB10_FLAGS = {
    "--max-num-batched-tokens": "2048",
    "--max-num-seqs": "256",
    "--compilation-config": json.dumps({"pass_config": {"fuse_allreduce_rms": False}}),
}
_GB10_ENV = {"VLLM_ALLREDUCE_USE_SYMM_MEM": "0", "VLLM_ALLREDUCE_USE_FLASHINFER": "0"}
_NAMESPACES = ("--net", "--mount", "--uts", "--pid")


def plan(folder: Path, nodes: Facts, version: str, **settings: Any) -> dict[str, Any]:
    """The version is set only where the plan would not choose it by itself for this machine's driver."""
    for facts in nodes.values():
        facts["system"]["gpu"] = machine.card()
    layout = _layout(folder / "node")
    settings.update(spark_install_dir=layout.install_dir, spark_data_dir=layout.data_dir)
    settings.update(spark_config_dir=layout.config_dir, spark_cuda_home=machine.CUDA_HOME)
    settings.update(spark_transport="tcp", vllm_serve_firewall=False)
    planned = goal.plan(nodes, **settings)
    if planned["release"]["vllm_version"] == version:
        return planned
    return goal.plan(nodes, **{**settings, "vllm_build_version": version})


def like_a_gb10(setup: Setup) -> Setup:
    """These are defaults, so a flag that the plan has stays as it is."""
    more = [word for flag, value in _GB10_FLAGS.items() if flag not in setup.arguments for word in (flag, value)]
    path = os.pathsep.join(filter(None, (str(Path(__file__).with_name("gb10")), setup.env.get("PYTHONPATH"))))
    return replace(setup, arguments=[*setup.arguments, *more], env={**setup.env, **_GB10_ENV, "PYTHONPATH": path})


def _layout(root: Path) -> Layout:
    return Layout("root", str(root / "opt"), str(root / "data"), str(root / "etc"), runtime_id=runtime.digest())


def _descendants(root: int) -> list[int]:
    parents = {int(path.name): int(stat[1]) for path in Path("/proc").glob("[0-9]*") if (stat := proc.stat(path.name))}
    found = [root]
    for pid in found:
        found += [child for child, parent in parents.items() if parent == pid]
    return found[1:]


class Node:
    """`setups` has this node's rank of each of its deployments."""

    def __init__(self, folder: Path, setups: Mapping[str, Setup]) -> None:
        self.setups, self.place = setups, folder / "node"
        first = next(iter(setups.values()))
        member = first.nodes[first.rank]
        self.name, self.interface, self.address = member.host, member.interface, member.address
        self.own = folder / self.name
        self.layout = _layout(self.own)  # as seen from outside
        self._log = folder / f"{self.name}.log"
        self._read_only: set[Path] = set()

    @property
    def setup(self) -> Setup:
        return self.setups[DEFAULT]

    def install(self, name: str, venv: Path, model: Path, policy: Policy) -> None:
        """What the roles would have left for one deployment."""
        setup = self.setups[name]
        release, stored = (self.own / Path(path).relative_to(self.place) for path in (setup.venv, setup.arguments[0]))
        deployment = Deployment(self.layout, name)
        for folder in (*map(Path, self.layout.folders()), release.parent, deployment.logs, self.place):
            folder.mkdir(parents=True, exist_ok=True)
        if not release.exists():
            release.symlink_to(venv)
        for path in filter(Path.is_file, model.rglob("*")):
            copy = stored / path.relative_to(model)
            copy.parent.mkdir(parents=True, exist_ok=True)
            # vLLM refuses a module's settings that are a link out of the folder.
            (os.symlink if path.suffix == ".safetensors" else shutil.copy)(path, copy)
        manifest.seal(stored)
        files.write(self.layout.runtime, runtime.archive())
        files.write(release.with_name("release.json"), "{}")
        deployment.save_setup(setup)
        deployment.save_policy(policy)
        secrets.save(self.layout, secrets.Secrets(KEY, TOKEN))
        switch.begin(deployment, setup, fallback="", ray_only=False, is_trial=False)
        self._read_only |= {venv.resolve(), model}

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
            self.pid = _descendants(self._process.pid)[0]
            yield
        finally:
            if not self.has_ended:
                os.kill(self.pid, signal.SIGKILL)
            self._process.wait()

    def start_services(self, *, restarts: bool = False) -> None:
        """All at once, with the release and the models read-only.

        Without `restarts`, the node ends with any of its supervisors, so a restart fails the test."""
        layout = _layout(self.place)
        lines = [*(f"mount --bind --read-only {path} {path}" for path in self._read_only), "mkfifo /run/ended"]
        if self.interface != "lo":
            lines.append(f"ip address add {self.address}/24 dev {self.interface}")
            lines.append(f"ip link set {self.interface} mtu 9000 up")
        for name in self.setups:
            commands = (layout.command("_runtime.launcher", unit, name, *astuple(layout)) for unit in ("ray", "vllm"))
            ray, vllm = map(shlex.join, commands)
            again = f"while :; do setsid {vllm} & wait $! || true; kill -KILL -$! || true; sleep 1; done &"
            lines += [f"{ray} &", again if restarts else f"({vllm} || true; echo > /run/ended) &"]
        assert self._process.stdin
        with self._process.stdin as script:
            script.write("\n".join([*lines, "cat /run/ended"]))

    def run(self, argv: Sequence[str], env: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
        variables = (f"{name}={value}" for name, value in env.items())
        return run("nsenter", f"--target={self.pid}", *_NAMESPACES, "env", *variables, *argv)

    def job(self, program: str, spec: object, returns: type[T]) -> T:
        """Run one of the collection's jobs to its end. Its output is ours."""
        layout, folder = _layout(self.place), Path("jobs", program)
        (self.own / folder).mkdir(parents=True, exist_ok=True)
        order = json.dumps(codec.encode({"spec": spec, "secret": "", "env": {}, "layout": layout}))
        command = layout.command(program, str(self.place / folder))
        subprocess.run(["nsenter", f"--target={self.pid}", *_NAMESPACES, *command], input=order, text=True, check=True)
        outcome = json.loads((self.own / folder / "outcome.json").read_text())
        if outcome["error"]:
            raise LabError(outcome["error"])
        return codec.decode(returns, outcome["result"])

    def enter_network(self) -> None:
        """Move the calling thread, and those that it goes on to start, to this node's loopback."""
        with open(f"/proc/{self.pid}/ns/net") as namespace:
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
                raise LabError(f"Cannot enter the network of {self.name}: {os.strerror(ctypes.get_errno())}")

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    @property
    def log(self) -> str:
        """Since the last boot."""
        return self._log.read_bytes()[self._logged :].decode(errors="replace")

    def status(self, name: str = DEFAULT) -> dict[str, Any]:
        path = f"/proc/{self.pid}/root{Deployment(self.layout, name).status_folder}/vllm.json"
        return dict(json.loads(files.read(path) or "{}"))

    def processes(self, name: str) -> list[int]:
        """A deployment's supervisor and all below it, by their ids on this machine."""
        is_supervisor = re.compile(rf"^NSpid:.*\t{self.status(name).get('pid')}$", re.MULTILINE).search
        found = (pid for pid in _descendants(self.pid) if is_supervisor(files.read(f"/proc/{pid}/status")))
        return [pid for supervisor in found for pid in (supervisor, *_descendants(supervisor))]

    def workers(self) -> list[int]:
        below = _descendants(self.pid)
        return [pid for pid in below if "Worker" in files.read(f"/proc/{pid}/cmdline").partition("\0")[0]]
