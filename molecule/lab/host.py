"""The machine that hosts the lab: its programs, its folders and its way to the registries."""

import hashlib
import json
import os
import shlex
import shutil
import ssl
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

ROOT = Path(__file__).resolve().parents[2]
TOOLS = Path(sys.executable).parent
# Outside the clone, so that a second clone finds what is costly to make.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "spark-vllm-lab"
NODE_CA_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


class LabError(Exception):
    """The lab could not do what was asked."""


def run(
    *argv: str | Path, check: bool = True, stdin: str = "", cwd: Path | None = None, timeout: float = 1800
) -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in argv]
    done = subprocess.run(
        words, input=stdin, cwd=cwd, timeout=timeout, capture_output=True, text=True, errors="replace", check=False
    )
    if check and done.returncode:
        raise LabError(f"{shlex.join(words)} ended with {done.returncode}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done


def podman(*argv: str | Path, check: bool = True) -> subprocess.CompletedProcess[str]:
    # crun refuses hosts with hybrid cgroups.
    return run("podman", "--runtime=runc", "--log-level=error", *argv, check=check)


def wait_for(condition: Callable[[], T | None], what: str, timeout: float = 120, interval: float = 0.2) -> T:
    """Return the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise LabError(f"Waited {timeout:.0f} s in vain for {what}.")
        time.sleep(interval)
    return value


@contextmanager
def step(text: str) -> Iterator[None]:
    """Say what is being done, and then how long it took."""
    print(f"==> {text}", flush=True)
    started = time.monotonic()
    yield
    print(f"    took {time.monotonic() - started:.0f} s", flush=True)


def digest(*inputs: str | Path) -> str:
    """A cache key for texts, files and folders, the same wherever the clone lies."""
    summary = hashlib.sha256()
    for item in inputs:
        if isinstance(item, str):
            summary.update(item.encode())
            continue
        for path in sorted(item.rglob("*")) if item.is_dir() else [item]:
            if path.is_file():
                summary.update(str(path.relative_to(item.parent)).encode() + path.read_bytes())
    return summary.hexdigest()[:12]


@contextmanager
def making(folder: Path) -> Iterator[Path]:
    """Yield a draft that becomes the folder once it is whole."""
    draft = folder.with_name(folder.name + ".draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    yield draft
    draft.rename(folder)


def ssh_key() -> Path:
    key = CACHE / "id_ed25519"
    if not key.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "spark-vllm-lab", "-f", key)
    return key


def oldest_tools(folder: Path) -> Path:
    """Ubuntu 24.04's own ansible-core, which is the oldest that the collection supports."""
    run(sys.executable, "-m", "venv", folder)
    needs = "--requirement", ROOT / "requirements.txt"
    run(folder / "bin/pip", "install", "--quiet", *needs, "ansible-core==2.16.3", "netaddr==0.8.0")
    return folder / "bin"


def mtu() -> int:
    """The MTU of the way out: with a larger one, a node's downloads can hang."""
    routes = json.loads(run("ip", "-json", "route", "show", "default").stdout or "[]")
    return min(1500, int(Path("/sys/class/net", routes[0]["dev"], "mtu").read_text())) if routes else 1500


def ca_bundle() -> str:
    return ssl.get_default_verify_paths().cafile or NODE_CA_BUNDLE


def download_env() -> dict[str, str]:
    """What a node needs to reach the registries as this machine does."""
    env = dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT"), NODE_CA_BUNDLE)
    for name, value in sorted(os.environ.items()):
        if name.startswith("HF_HUB_") or name.upper() in ("HF_ENDPOINT", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"):
            env[name] = value
    return env
