"""The goal model's plan, run by nodes that are namespaces of this machine: two joined by a veth, or one alone."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec, files
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import switch
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.store import Deployment
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.probes.api import Api
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import DEFAULT, Policy, Setup
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core import runtime
from lab import goal
from lab.facts import Facts
from lab.host import LabError, run
from lab.later import later_runtime

from . import machine
from .node import KEY, PATIENCE, Node, like_a_gb10, plan

T = TypeVar("T")
# Servers that share a card cannot each take 80% of it, nor measure their own use of it.
SHARED_CARD = ("--gpu-memory-utilization", "0.1", "--kv-cache-memory-bytes", "2G")


class Pair:
    flags: tuple[str, ...] = SHARED_CARD

    def __init__(self, folder: Path, version: str, **settings: Any) -> None:
        self._folder, self._version, self._settings = folder, version, settings
        self.plan = plan(folder, self._facts(), version, **settings)
        self.nodes = [Node(folder, {DEFAULT: self._for_one_card(rank.setup)}) for rank in goal.ranks(self.plan)]
        self.leader, self.follower = self.nodes[0], self.nodes[-1]
        policy = codec.decode(Policy, self.plan["deployments"][DEFAULT]["policy"])
        for node in self.nodes:
            node.install(DEFAULT, machine.venv(version), self.model(), policy)

    def sparks(self) -> Facts:
        return goal.sparks()

    def model(self) -> Path:
        return machine.small_model()

    def _facts(self) -> Facts:
        nodes, template = self.sparks(), (self.model() / "chat_template.jinja").read_text()
        for model in (model for node in nodes.values() for model in node["models"]["models"].values()):
            model["tokenizer"] = {"strict_template": template}
        return nodes

    def take_safer(self, names: list[str]) -> None:
        deployment = Deployment(self.leader.layout)
        deployment.save_slots(replace(deployment.slots(), safer={self.leader.setup.id: names}))

    def ask(self, client: Callable[[Api], T], key: str = KEY) -> T:
        """Run a client on the leader."""
        with ThreadPoolExecutor(1, initializer=self.leader.enter_network) as pool:
            return pool.submit(client, Api(self.leader.setup, lambda: key)).result()

    def upgrade(self, **settings: Any) -> None:
        """While the nodes are down, begin the switch that a later version of the collection would begin."""
        old = self.leader.setup.id
        with later_runtime(old):
            self.plan = plan(self._folder, self._facts(), self._version, **{**self._settings, **settings})
            archive = runtime.archive()
        for node, rank in zip(self.nodes, goal.ranks(self.plan), strict=True):
            setup, deployment = self._for_one_card(rank.setup), Deployment(node.layout)
            node.setups = {DEFAULT: setup}
            files.write(node.layout.runtimes / Path(setup.runtime).name, archive)
            deployment.save_setup(setup)
            switch.begin(deployment, setup, fallback=old, ray_only=False, is_trial=False)

    @contextmanager
    def serving(self) -> Iterator[list[tuple[float, str, str]]]:
        """Start, and wait for the proof. Gives each phase and detail that the leader showed, after its seconds."""
        with ExitStack() as booted:
            for node in self.nodes:
                booted.enter_context(node.booted())
            ends = [["name", node.interface, "netns", str(node.pid)] for node in self.nodes]
            if ends[1:]:
                run("ip", "link", "add", *ends[0], "type", "veth", "peer", *ends[1])
            began, course = time.monotonic(), [(0.0, "", "")]
            self.began_at, self.course = time.time(), course
            for node in self.nodes:
                node.start_services()
            while course[-1][1] != "serving":
                if any(node.has_ended for node in self.nodes) or time.monotonic() - began > PATIENCE:
                    raise LabError("\n".join(f"== {node.name}\n{node.log[-12000:]}" for node in self.nodes))
                status = self.leader.status()
                if (shown := (status.get("phase", ""), status.get("detail", ""))) != course[-1][1:]:
                    course.append((time.monotonic() - began, *shown))
                time.sleep(0.5)
            yield course

    def _for_one_card(self, setup: Setup) -> Setup:
        return like_a_gb10(replace(setup, arguments=[*setup.arguments, *self.flags], needed_bytes=0))


class Modern(Pair):
    """The plan of the profile `modern`. Its vLLM takes FlashInfer for the prefill on an H100, and Triton on a GB10."""

    flags = (*SHARED_CARD, "--gdn-prefill-backend", "triton")

    def __init__(self, folder: Path, _version: str) -> None:
        super().__init__(folder, machine.MODERN.version, vllm_build_profile="modern")


class Single(Pair):
    """One rank, which decodes far sooner than two that take turns on a card. Its node has the memory of both."""

    def sparks(self) -> Facts:
        nodes = goal.sparks([["spark-01:0"]])
        memory = nodes["spark-01"]["system"]["memory"]
        memory.update(total=2 * memory["total"], available=2 * memory["available"])
        return nodes


class Alone(Single):
    """One rank with the card to itself, as on a Spark. It takes the plan's share, and vLLM sizes the KV cache."""

    flags = ()
