"""The facts that fresh Sparks would report, cabled as usual for their number."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import count, islice

from ...module_utils._fabric.facts import FabricFacts
from ...module_utils._fabric.netplan import FileSummary
from ...module_utils._fabric.rails import Link
from ...module_utils._fabric.survey import Survey
from ...module_utils._host.facts import SystemFacts
from ...module_utils._host.gpu import Gpu
from ...module_utils._host.host import Management
from ...module_utils._host.memory import Memory
from ...module_utils._models.facts import ModelFacts
from ...module_utils._ops.facts import NodeFacts
from ...module_utils._releases.facts import ReleaseFacts
from .._build.catalog import LOCK_PLATFORM, SPARK_DRIVER
from .._core.context import Context
from .._settings.settings import Settings
from .._sizing.fit import GIB

# These would speak of the description alone: its netplan file, and how much of its memory is in use.
UNFOUNDED = ("fabric-adopted", "free-memory-startup", "build-slow", "build-memory-low")
_AMPLE_DISK = 2**60
_RING = 3

Cable = dict[str, int]  # the port of each host on it; with more than two, a switch


def cabling(nodes: int) -> str:
    return {1: "none", 2: "pair", _RING: "ring"}.get(nodes, "switch")


def names(known: Sequence[str], nodes: int) -> list[str]:
    """The inventory's, as far as it has any, so that settings can name them."""
    usual = (name for number in count(1) if (name := f"spark-{number:02}") not in known)
    return [*known[:nodes], *islice(usual, max(nodes - len(known), 0))]


def context(settings: Settings, hosts: list[str], models: ModelFacts) -> Context:
    """What `--tags plan` would hand the planner."""
    cables, memory = _cables(hosts), int(settings.spark_fit_memory_gib * GIB)
    facts = {
        host: NodeFacts(
            system=_system(number, memory),
            fabric=_fabric(host, number, cables),
            survey=_survey(host, cables),
            build=ReleaseFacts(platform=LOCK_PLATFORM),
            models=replace(models, free=_AMPLE_DISK),
        )
        for number, host in enumerate(hosts, 1)
    }
    # The rails have addresses already, so that no setting of the owner's real network applies to them.
    adopting = replace(settings, cx7_netplan_existing="adopt")
    return Context(hosts, dict.fromkeys(hosts, adopting), facts, frozenset({"plan"}))


def _system(number: int, memory: int) -> SystemFacts:
    major, minor = divmod(SPARK_DRIVER.gpu, 10)
    return SystemFacts(
        identity=str(number),
        arch="aarch64",
        os="DGX OS",
        python="3.12",
        cores=20,
        has_systemd=True,
        has_apt=True,
        memory=Memory(total=memory, available=memory),
        install_disk_free=_AMPLE_DISK,
        management=Management("enP7s7", f"192.0.2.{number}"),
        gpu=Gpu("NVIDIA GB10", SPARK_DRIVER.version, SPARK_DRIVER.cuda, f"{major}.{minor}"),
        nvcc=SPARK_DRIVER.cuda,
    )


def _cables(hosts: list[str]) -> list[Cable]:
    if cabling(len(hosts)) == "ring":
        return [{host: 0, onward: 1} for host, onward in zip(hosts, hosts[1:] + hosts[:1], strict=True)]
    return [dict.fromkeys(hosts, 0)] if hosts[1:] else []


def _netdev(port: int) -> str:
    """One rail of a port is enough, since nothing is sent."""
    return f"enp1s0f{port}np{port}"


def _fabric(host: str, number: int, cables: list[Cable]) -> FabricFacts:
    rails = [
        Link(
            device=f"rocep1s0f{cable[host]}",
            netdev=_netdev(cable[host]),
            port=cable[host],
            enabled=True,
            carrier=True,
            mtu=9000,
            ipv4=[f"192.168.{100 + index}.{number}/24"],
        )
        for index, cable in enumerate(cables)
        if host in cable
    ]
    netplan = FileSummary({rail.netdev: rail.ipv4 for rail in rails}, [])
    return FabricFacts(rails=rails, files={"/etc/netplan/40-cx7.yaml": netplan})


def _survey(host: str, cables: list[Cable]) -> Survey:
    own = [cable for cable in cables if host in cable]
    heard = [[_netdev(one[host]), peer, _netdev(port)] for one in own for peer, port in one.items() if peer != host]
    return Survey(heard, [_netdev(cable[host]) for cable in own])
