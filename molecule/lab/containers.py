"""The podman side of a lab: its management network and its containers."""

import ipaddress
import json
import os
import resource
from pathlib import Path

from . import host
from .host import CACHE, podman
from .node import Node

PREFIX = "spark-lab-"
# The host's folders that every node sees: sources to read, and caches that outlive the node.
SOURCES, NODE_SOURCES = CACHE / "sources", "/srv/lab"
KEPT, NODE_KEPT = CACHE / "kept", "/var/cache/lab"
_LABEL = "spark-vllm-lab"
_CAPABILITIES = "NET_ADMIN,NET_RAW,SYS_ADMIN,SYS_NICE,SYS_PTRACE,SYS_CHROOT,AUDIT_WRITE,IPC_LOCK"
_PROCESSES = 16384
# Where Ray would look for a cloud, and post its statistics.
_SILENCED = ("metadata.google.internal", "usage-stats.ray.io")


def labs() -> list[str]:
    """The names of all labs on this machine, dead or alive."""
    networks = podman("network", "ls", "--quiet").stdout.split()
    racks = [path.name for path in Path("/run/netns").glob(f"{PREFIX}*")]
    return sorted({name.removeprefix(PREFIX) for name in networks + racks if name.startswith(PREFIX)})


def network(lab: str) -> ipaddress.IPv4Network:
    """The lab's management network, made if need be. podman picks a free subnet."""
    name = PREFIX + lab
    found = podman("network", "inspect", name, check=False)
    if found.returncode:
        podman("network", "create", "--disable-dns", f"--opt=mtu={host.mtu()}", name)
        found = podman("network", "inspect", name)
    return ipaddress.IPv4Network(json.loads(found.stdout)[0]["subnets"][0]["subnet"])


def existing(lab: str) -> list[str]:
    return podman("ps", "--all", "--format={{.Names}}", f"--filter=label={_LABEL}={lab}").stdout.split()


def ulimits() -> list[str]:
    """Left to itself, podman raises these past the host's hard limits, and fails."""
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    return [f"--ulimit=nofile={files}:{files}", f"--ulimit=nproc={_PROCESSES}:{_PROCESSES}"]


def create(lab: str, node: Node, others: list[Node], image: str, renderer: str) -> None:
    subnet = network(lab)
    for folder, mode in ((SOURCES, 0o755), (KEPT, 0o1777)):
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(mode)
    hosts = [f"{other.name}:{other.address}" for other in others] + [f"{name}:127.0.0.1" for name in _SILENCED]
    podman(
        "create",
        f"--name={node.container}",
        f"--hostname={node.name}",
        f"--label={_LABEL}={lab}",
        f"--network={PREFIX}{lab}:interface_name=enP7s7,ip={node.address}",
        "--systemd=always",
        "--shm-size=4g",
        # A container escapes the niceness of whoever starts it.
        *(["--cpu-shares=400"] if os.getpriority(os.PRIO_PROCESS, 0) > 0 else []),
        f"--pids-limit={_PROCESSES}",
        "--security-opt=apparmor=unconfined",
        f"--cap-add={_CAPABILITIES}",
        *ulimits(),
        *(f"--add-host={entry}" for entry in hosts),
        f"--volume={host.ca_bundle()}:{host.NODE_CA_BUNDLE}:ro",
        f"--volume={SOURCES}:{NODE_SOURCES}:ro",
        f"--volume={KEPT}:{NODE_KEPT}",
        f"--env=LAB_KEY={host.ssh_key().with_suffix('.pub').read_text().strip()}",
        f"--env=LAB_RENDERER={renderer}",
        f"--env=LAB_ADDRESS={node.address}/{subnet.prefixlen}",
        f"--env=LAB_GATEWAY={subnet[1]}",
        f"--env=LAB_MTU={host.mtu()}",
        image,
    )


def halt(container: str, grace: int) -> None:
    """Shut a container down, or kill it after so many seconds. Also mends podman's record of one that died."""
    podman("stop", "--ignore", f"--time={grace}", container, check=False)
    podman("container", "cleanup", container, check=False)


def discard(container: str) -> None:
    # The first try fails if the container's monitor was killed, but puts podman's record right.
    if podman("rm", "--force", "--time=0", container, check=False).returncode:
        podman("rm", "--force", "--ignore", "--time=0", container)


def remove(lab: str) -> None:
    for container in existing(lab):
        discard(container)
    if podman("network", "exists", PREFIX + lab, check=False).returncode == 0:
        podman("network", "rm", "--force", PREFIX + lab)
