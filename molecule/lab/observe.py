"""What a test can see on the nodes."""

import re
import shlex
from collections.abc import Iterable
from typing import Any

from .cluster import Lab
from .node import Node

VENV = "/opt/spark-vllm/current/venv"
# With the bytecode that the services have compiled.
PYTHON = f"PYTHONPYCACHEPREFIX=/var/lib/spark-vllm/cache/python $(realpath {VENV})/bin/python"
# The title of a worker, under Ray and without it.
RANK = "^ray::RayWorkerProc|^VLLM::Worker"
_SCAN = """
import socket, sys
from concurrent.futures import ThreadPoolExecutor
def is_open(port):
    with socket.socket() as probe:
        probe.settimeout(1.5)
        return probe.connect_ex((sys.argv[1], port)) == 0
ports = [int(port) for port in sys.argv[2:]] or range(1, 65536)
with ThreadPoolExecutor(32) as pool:
    print(*(port for port, found in zip(ports, pool.map(is_open, ports)) if found))
"""


def processes(node: Node, pattern: str) -> dict[int, str]:
    """The command lines that match, by process id."""
    rows = (line.split(maxsplit=1) for line in node.output("ps -e -ww -o pid=,args=").splitlines())
    return {int(pid): command for pid, command in rows if re.search(pattern, command)}


def services(lab: Lab) -> dict[str, tuple[str, list[int]]]:
    """Changes if a unit, Ray or a rank is restarted."""
    units = "systemctl show --property=InvocationID spark-ray spark-vllm"
    return {node.name: (node.output(units), list(processes(node, f"raylet/raylet |{RANK}"))) for node in lab.nodes}


def members(lab: Lab, deployment: str) -> dict[tuple[str, int], str]:
    """The command lines in the units of a deployment other than the default, by node and process id."""
    found = {}
    for node in lab.nodes:
        for row in node.output("ps -e -ww -o unit:80=,pid=,args=").splitlines():
            unit, pid, command = row.split(maxsplit=2)
            if unit in (f"spark-vllm@{deployment}.service", f"spark-ray@{deployment}.service"):
                found[node.name, int(pid)] = command
    return found


def open_ports(source: Node, address: str, ports: Iterable[int | str] = ()) -> set[int]:
    """Those of a node's ports that another can connect to. By default it tries all."""
    found = source.output(f"python3 -c {shlex.quote(_SCAN)} {address} {' '.join(map(str, ports))}")
    return {int(port) for port in found.split()}


def files(node: Node, *folders: str) -> list[str]:
    """Each file below these folders, with its size, mode and time."""
    listing = node.run(f"find {' '.join(folders)} ! -type d -printf '%p %s %m %T@\\n'", check=False)
    return sorted(listing.stdout.splitlines())


def status(lab: Lab) -> dict[str, Any]:
    """What --tags status says."""
    return dict(next(iter(lab.play(tags="status").results("Show the cluster").values()))["status"])


def all_that_a_run_sets(lab: Lab) -> list[object]:
    """Changes with any file or unit that a run manages, on a node or on the controller."""
    folders = "/etc/spark-vllm /etc/systemd/system /etc/netplan /etc/profile.d /opt/spark-vllm/runtimes"
    units = "systemctl show --property=Id,InvocationID,UnitFileState 'spark-*.service' | sort"
    on_nodes = [(files(node, folders, "/var/lib/spark-vllm/models"), node.output(units)) for node in lab.nodes]
    return [on_nodes, {path: path.read_bytes() for path in lab.folder.rglob("sparks*") if path.is_file()}]
