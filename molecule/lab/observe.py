"""What a test can see on the nodes."""

import re
from typing import Any

from .cluster import Lab
from .node import Node

VENV = "/opt/spark-vllm/current/venv"
# With the bytecode that the services have compiled.
PYTHON = f"PYTHONPYCACHEPREFIX=/var/lib/spark-vllm/cache/python $(realpath {VENV})/bin/python"
# The title of a worker, under Ray and without it.
RANK = "^ray::RayWorkerProc|^VLLM::Worker"


def processes(node: Node, pattern: str) -> dict[int, str]:
    """The command lines that match, by process id."""
    rows = (line.split(maxsplit=1) for line in node.output("ps -e -ww -o pid=,args=").splitlines())
    return {int(pid): command for pid, command in rows if re.search(pattern, command)}


def services(lab: Lab) -> dict[str, tuple[str, list[int]]]:
    """Changes if a unit, Ray or a rank is restarted."""
    units = "systemctl show --property=InvocationID spark-ray spark-vllm"
    return {node.name: (node.output(units), list(processes(node, f"raylet/raylet |{RANK}"))) for node in lab.nodes}


def files(node: Node, *folders: str) -> list[str]:
    """Each file below these folders, with its size, mode and time."""
    listing = node.run(f"find {' '.join(folders)} ! -type d -printf '%p %s %m %T@\\n'", check=False)
    return sorted(listing.stdout.splitlines())


def status(lab: Lab) -> dict[str, Any]:
    """What --tags status says."""
    return dict(next(iter(lab.play(tags="status").results("Show the cluster").values()))["status"])
