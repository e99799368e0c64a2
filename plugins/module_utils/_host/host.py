"""What every run needs to know about a node: its system, accounts, packages and networks."""

from __future__ import annotations

import json
import os
import platform
import pwd
import re
import shutil
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from ipaddress import ip_interface
from pathlib import Path
from typing import Any

from .._core import files, proc
from .._core.layout import Layout
from . import gpu, resources
from .gpu import Gpu
from .processes import OpenPort, Rival, our_memory, read_listeners, read_processes, rivals
from .resources import Memory

FIRST_ORDINARY_UID = 1000

# After any apt run, Ubuntu's needrestart restarts each service that uses an updated library, without asking.
NEEDRESTART_FILE = Path("/etc/needrestart/conf.d/spark-vllm.conf")
NEEDRESTART_TEXT = """\
# Managed by dgx_spark.vllm. A restart would reload a model, or cut off answers or a download.
$nrconf{override_rc}{qr(^spark-(vllm|ray|gateway|router|job-|fabric-))} = 0;
"""

PROFILE = "/etc/profile.d/spark-vllm-cuda.sh"


@dataclass(frozen=True)
class Account:
    user: str
    home: str
    uid: int


ROOT = Account("root", "/root", 0)


@dataclass(frozen=True)
class Management:
    interface: str = "lo"
    address: str = "127.0.0.1"


def find_account(name: str) -> Account | None:
    try:
        entry = pwd.getpwnam(name)
    except KeyError:
        return None
    return Account(entry.pw_name, entry.pw_dir, entry.pw_uid)


def find_login(candidates: Iterable[str]) -> Account:
    """Return the person behind this run, whose home `~` means. That is root only on a node with nobody else."""
    people = (entry.pw_name for entry in pwd.getpwall() if FIRST_ORDINARY_UID <= entry.pw_uid < 60000)
    found = (find_account(name) for name in (os.environ.get("SUDO_USER", ""), *candidates, *people))
    return next((entry for entry in found if entry and entry.uid), ROOT)


def owner_of(folder: str) -> str:
    try:
        return Path(folder).owner()
    except (OSError, KeyError):
        return ""


def missing_packages(wanted: Collection[str]) -> list[str]:
    if not wanted:
        return []
    listing = proc.run(["dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n", *wanted], check=False)
    return sorted(set(wanted) - set(re.findall(r"^(\S+) installed$", listing.stdout, re.MULTILINE)))


def pick_management(links: list[dict[str, Any]], routes: list[dict[str, Any]], reached_at: str) -> Management:
    """Return the interface of the default route, else the one that the controller reached, else the first."""
    addresses = [
        Management(link["ifname"], entry["local"])
        for link in links
        for entry in link.get("addr_info", [])
        if entry.get("scope") == "global" and ":" not in entry["local"] and "LOWER_UP" in link.get("flags", [])
    ]
    gateways = [route.get("dev") for route in sorted(routes, key=lambda route: route.get("metric", 0))]
    return min(
        addresses,
        key=lambda entry: ([*gateways, entry.interface].index(entry.interface), entry.address != reached_at),
        default=Management(),
    )


def read_network(reached_at: str) -> tuple[Management, list[str]]:
    """Return the node's management address, and all networks that it is on."""
    links, routes = (
        json.loads(proc.run(["ip", "-j", *what], check=False).stdout or "[]")
        for what in (["address"], ["-4", "route", "show", "default"])
    )
    addresses = (one for link in links for one in link.get("addr_info", []) if "local" in one)
    networks = {str(ip_interface(f"{one['local']}/{one['prefixlen']}").network) for one in addresses}
    return pick_management(links, routes, reached_at), sorted(networks)


def identity() -> str:
    """Return what tells running machines apart. The machine id does not: some are shipped from one disk image."""
    return f"{files.read('/proc/sys/kernel/random/boot_id').strip()} {os.readlink('/proc/self/ns/net')}"


@dataclass(frozen=True)
class SystemFacts:
    identity: str = ""
    arch: str = ""
    os: str = ""
    kernel: str = ""
    python: str = ""
    cores: int = 1
    has_systemd: bool = False
    has_apt: bool = False
    memory: Memory = field(default_factory=Memory)
    install_disk_free: int = 0
    login: Account = ROOT
    management: Management = field(default_factory=Management)
    networks: list[str] = field(default_factory=list)
    gpu: Gpu = field(default_factory=Gpu)
    has_clock_unit: bool = False
    clock_cap_mhz: int = 0
    nvcc: str = ""
    compat: list[str] = field(default_factory=list)
    listeners: list[OpenPort] = field(default_factory=list)
    rivals: list[Rival] = field(default_factory=list)
    account: Account | None = None
    is_prepared: bool = False  # it has the folders, this runtime, and needrestart's exemption
    missing_packages: list[str] = field(default_factory=list)
    profile: str = ""


def read_system(layout: Layout, *, login: Account, reached_at: str, cuda_home: str, packages: list[str]) -> SystemFacts:
    card = gpu.read_gpu()
    gpu_users = {} if card.error else gpu.read_users()
    processes, ram = read_processes(gpu_users), resources.read_memory()
    management, networks = read_network(reached_at)
    system = re.search(r'^PRETTY_NAME="?([^"\n]*)', files.read("/etc/os-release"), re.MULTILINE)
    has_folders = all(owner_of(folder) == owner for folder, owner in layout.folders().items())
    install = next(path for path in (layout.releases, *layout.releases.parents) if path.exists())
    return SystemFacts(
        identity=identity(),
        arch=platform.machine(),
        os=system[1] if system else platform.system(),
        kernel=platform.release(),
        python=platform.python_version(),
        cores=len(os.sched_getaffinity(0)),
        has_systemd=Path("/run/systemd/system").is_dir(),
        has_apt=Path("/usr/bin/apt-get").exists(),
        memory=replace(ram, ours=our_memory(processes, gpu_users, ram.total - ram.available)),
        install_disk_free=shutil.disk_usage(install).free,
        login=login,
        management=management,
        networks=networks,
        gpu=card,
        has_clock_unit=Path(gpu.CLOCK_UNIT).exists(),
        clock_cap_mhz=gpu.read_clock_cap(),
        nvcc=gpu.read_nvcc(cuda_home),
        compat=gpu.read_compat(),
        listeners=read_listeners(processes),
        rivals=rivals(processes),
        account=find_account(layout.user),
        is_prepared=has_folders and layout.runtime.exists() and files.read(NEEDRESTART_FILE) == NEEDRESTART_TEXT,
        missing_packages=missing_packages(packages),
        profile=files.read(PROFILE),
    )
