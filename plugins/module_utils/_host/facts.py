"""What every run needs to know about a node."""

from __future__ import annotations

import os
import platform
import re
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

from .._core import files
from .._core.layout import Layout
from . import gpu, host, memory, needrestart, tenants
from .gpu import Gpu
from .host import Account, Management
from .memory import Memory
from .tenants import OpenPort, Rival

PROFILE = "/etc/profile.d/spark-vllm-cuda.sh"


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
    login: Account = host.ROOT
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


def read(layout: Layout, *, login: Account, reached_at: str, cuda_home: str, packages: list[str]) -> SystemFacts:
    card = gpu.read_gpu()
    gpu_users = {} if card.error else gpu.read_users()
    processes, ram = tenants.read_processes(gpu_users), memory.read()
    management, networks = host.read_network(reached_at)
    system = re.search(r'^PRETTY_NAME="?([^"\n]*)', files.read("/etc/os-release"), re.MULTILINE)
    has_folders = all(host.owner(folder) == owner for folder, owner in layout.folders().items())
    install = next(path for path in (layout.releases, *layout.releases.parents) if path.exists())
    return SystemFacts(
        identity=host.identity(),
        arch=platform.machine(),
        os=system[1] if system else platform.system(),
        kernel=platform.release(),
        python=platform.python_version(),
        cores=len(os.sched_getaffinity(0)),
        has_systemd=Path("/run/systemd/system").is_dir(),
        has_apt=Path("/usr/bin/apt-get").exists(),
        memory=replace(ram, ours=tenants.our_memory(processes, gpu_users, ram.total - ram.available)),
        install_disk_free=shutil.disk_usage(install).free,
        login=login,
        management=management,
        networks=networks,
        gpu=card,
        has_clock_unit=Path(gpu.CLOCK_UNIT).exists(),
        clock_cap_mhz=gpu.read_clock_cap(),
        nvcc=gpu.read_nvcc(cuda_home),
        compat=gpu.read_compat(),
        listeners=tenants.read_listeners(processes),
        rivals=tenants.rivals(processes),
        account=host.account(layout.user),
        is_prepared=has_folders and layout.runtime.exists() and files.read(needrestart.FILE) == needrestart.TEXT,
        missing_packages=host.missing_packages(packages),
        profile=files.read(PROFILE),
    )
