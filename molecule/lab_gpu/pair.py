"""The goal model's plan, run by two nodes that are namespaces of this machine, joined by a veth."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import DEFAULT, Policy, Setup
from lab import goal
from lab.host import LabError, run

from . import machine
from .node import PATIENCE, Node, like_a_gb10, plan

# Two ranks cannot each take 80% of one card, nor measure their own use of it.
SHARED_CARD = ("--gpu-memory-utilization", "0.1", "--kv-cache-memory-bytes", "2G")


class Pair:
    def __init__(self, folder: Path, version: str, **settings: Any) -> None:
        self.plan = plan(folder, goal.sparks(), version, **settings)
        self.nodes = [Node(folder, {DEFAULT: _for_one_card(rank.setup)}) for rank in goal.ranks(self.plan)]
        self.leader, self.follower = self.nodes
        policy = codec.decode(Policy, self.plan["deployments"][DEFAULT]["policy"])
        for node in self.nodes:
            node.install(DEFAULT, machine.venv(version), machine.small_model(), policy)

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
                if any(node.has_ended for node in self.nodes) or time.monotonic() - began > PATIENCE:
                    raise LabError("\n".join(f"== {node.name}\n{node.log[-12000:]}" for node in self.nodes))
                status = self.leader.status()
                if (shown := (status.get("phase", ""), status.get("detail", ""))) != course[-1][1:]:
                    course.append((time.monotonic() - began, *shown))
                time.sleep(0.5)
            yield course


def _for_one_card(setup: Setup) -> Setup:
    return like_a_gb10(replace(setup, arguments=[*setup.arguments, *SHARED_CARD], needed_bytes=0))
