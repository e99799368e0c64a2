"""What every run needs to know about a node."""

from __future__ import annotations

import os
import platform
import re
import socket
from pathlib import Path
from typing import Any

from .._core import files
from .._core.layout import Layout
from . import gpu, host, needrestart, tenants

PROFILE = "/etc/profile.d/spark-vllm-cuda.sh"
_DIGEST_LENGTH = 64


def look(layout: Layout, request: dict[str, Any]) -> dict[str, Any]:
    card = gpu.read_gpu()
    gpu_users = {} if card["error"] else gpu.read_users()
    processes = tenants.read_processes(gpu_users)
    memory = host.parse_memory(files.read("/proc/meminfo"))
    system = re.search(r'^PRETTY_NAME="?([^"\n]*)', files.read("/etc/os-release"), re.MULTILINE)
    return {
        "hostname": socket.gethostname(),
        "machine_id": files.read("/etc/machine-id").strip(),
        "identity": host.identity(),
        "arch": platform.machine(),
        "os": system[1] if system else platform.system(),
        "kernel": platform.release(),
        "python": platform.python_version(),
        "cores": len(os.sched_getaffinity(0)),
        "is_dgx": Path("/etc/dgx-release").exists(),
        "has_systemd": Path("/run/systemd/system").is_dir(),
        "has_apt": Path("/usr/bin/apt-get").exists(),
        "memory": {**memory, "ours": tenants.our_memory(processes, gpu_users, memory["total"] - memory["available"])},
        "disks": {"install": host.disk(layout.install_dir), "data": host.disk(layout.data_dir)},
        "login": request["login"],
        "management": host.management(request["reached_at"]),
        "gpu": card,
        "nvcc": gpu.read_nvcc(request["cuda_home"]),
        "compat": gpu.read_compat(),
        "listeners": tenants.read_listeners(processes),
        "rivals": tenants.rivals(processes),
        "account": host.account(layout.user),
        "has_folders": all(host.owner(folder) == owner for folder, owner in layout.folders().items()),
        "is_spared_restarts": files.read(needrestart.FILE) == needrestart.TEXT,
        "runtime": files.tail(layout.runtime, _DIGEST_LENGTH),  # the archive's comment is its digest
        "missing_packages": host.missing_packages(request["packages"]),
        "profile": files.read(PROFILE),
    }
