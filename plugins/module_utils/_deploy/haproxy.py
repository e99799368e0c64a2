"""Asking HAProxy: the program about a configuration, and its master process about the workers."""

from __future__ import annotations

import re
import socket
import tempfile
from pathlib import Path

from .._core import files, proc
from .._core.errors import SparkError
from .gateway_files import HAPROXY, GatewayFiles


def check(paths: GatewayFiles, config: str, certificate: str) -> None:
    """Raise if HAProxy refuses the configuration or the certificate. The stored files are not touched."""
    with tempfile.TemporaryDirectory() as folder:
        files.write(draft := Path(folder, paths.config.name), config, mode=0o400)
        files.write(Path(folder, paths.certificate.name), certificate, mode=0o400)
        done = proc.run([HAPROXY, "-c", "-f", draft], check=False, timeout=60)
    if done.returncode == proc.NOT_FOUND:
        raise SparkError(f"{HAPROXY} cannot be run. Install it with `sudo apt install haproxy`.")
    if done.returncode:
        said = (alerts(done.stderr) or done.stderr.strip()).replace(folder, str(paths.folder))
        raise SparkError(f"HAProxy refuses the gateway's new configuration, so nothing was changed:\n{said}")


def alerts(output: str) -> str:
    """Return the errors in HAProxy's output, each once."""
    return "\n".join(dict.fromkeys(re.findall(r"^\[ALERT\][^:\n]*: (.*)", output, re.MULTILINE)))


def config_digest(config: str) -> str:
    """Return the digest that a configuration carries of itself and its certificate."""
    return _found(r"^\s*description (\w+)$", config)


def running_config_digest(paths: GatewayFiles) -> str:
    """Return the digest of the newest worker's configuration, or nothing if none answers."""
    return _found(r"^description: (\w+)$", _ask(paths, "@1 show info"))


def is_in_force(paths: GatewayFiles, config: str) -> bool:
    """Return whether every new connection meets this configuration. Older workers only finish what they have."""
    if running_config_digest(paths) != config_digest(config) or not (listing := _ask(paths, "show proc")):
        return False
    older = re.findall(r"^(\d+)\s+worker", listing.partition("# old workers")[2], re.MULTILINE)
    return not any("\nStopping: 0" in _ask(paths, f"@!{pid} show info") for pid in older)


def reloads(paths: GatewayFiles) -> tuple[int, bool] | None:
    """Return how many reloads the master has ended, and whether the last one failed. None while it does not answer."""
    found = re.search(r"^\d+\s+master\s+(\d+) \[failed: (\d+)\]", _ask(paths, "show proc"), re.MULTILINE)
    return (int(found[1]), found[2] != "0") if found else None


def _found(pattern: str, text: str) -> str:
    return found[1] if (found := re.search(pattern, text, re.MULTILINE)) else ""


def _ask(paths: GatewayFiles, command: str) -> str:
    try:
        with socket.socket(socket.AF_UNIX) as master:
            master.settimeout(3)
            master.connect(str(paths.master_socket))
            master.sendall(f"{command}\n".encode())
            master.shutdown(socket.SHUT_WR)
            return b"".join(iter(lambda: master.recv(65536), b"")).decode(errors="replace")
    except OSError:
        return ""
