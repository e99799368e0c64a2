"""Reading netplan's files, and making the renderer act on them for some netdevs alone."""

from __future__ import annotations

import json
import shutil
import tempfile
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from .._core import files, proc, systemd
from .._core.errors import SparkError
from .._core.layout import PYTHON

OUR_NAME = "99-spark-vllm.yaml"
LASTING, FLEETING = Path("/etc/netplan"), Path("/run/netplan")
OUR_FILE = LASTING / OUR_NAME
NETWORK_MANAGER = "NetworkManager"
LINK_LOCAL = "link-local"  # in place of an address, where the node is to pick one
# A file hides one of the same name in an earlier folder.
_FOLDERS = (Path("/lib/netplan"), LASTING, FLEETING)
_PROFILES = Path("/run/NetworkManager/system-connections")
_GENERATED = ("run/NetworkManager/system-connections", "run/systemd/network")
# netplan's own package brings PyYAML to the system's Python. BaseLoader keeps a MAC address from becoming a number.
_TO_JSON = """
import json, sys, yaml
def load(path):
    try:
        return yaml.load(open(path, "rb"), yaml.BaseLoader)
    except (OSError, yaml.YAMLError):
        return None
json.dump([load(path) for path in sys.argv[1:]], sys.stdout)
"""


def paths(without: Collection[str] = ()) -> list[Path]:
    """Return the files in force, in the order in which netplan merges them."""
    found = {path.name: path for folder in _FOLDERS for path in folder.glob("*.yaml") if str(path) not in without}
    return [found[name] for name in sorted(found)]


def load(sources: list[Path]) -> dict[str, Mapping[str, Any]]:
    """Return each file's `network` mapping. One that cannot be read is for netplan itself to refuse."""
    done = proc.run([PYTHON, "-I", "-c", _TO_JSON, *sources], check=False)
    documents = json.loads(done.stdout) if done.returncode == 0 else []
    return {
        str(path): _table(_table(document).get("network")) for path, document in zip(sources, documents, strict=False)
    }


def _table(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def definitions(network: Mapping[str, Any], kind: str) -> dict[str, Mapping[str, Any]]:
    """Return the definitions under a key such as `ethernets`, by name."""
    return {name: one for name, one in _table(network.get(kind)).items() if isinstance(one, dict)}


def matches(name: str, definition: Mapping[str, Any], netdev: str, mac: str) -> bool:
    match = definition.get("match")
    if not isinstance(match, dict):
        return name == netdev
    driver = Path(f"/sys/class/net/{netdev}/device/driver").resolve().name
    wanted = match.get("driver", "*")
    return definition.get("set-name") == netdev or (
        fnmatchcase(netdev, match.get("name", "*"))
        and match.get("macaddress", mac).lower() == mac
        and any(fnmatchcase(driver, pattern) for pattern in ([wanted] if isinstance(wanted, str) else wanted))
    )


def _addresses(definition: Mapping[str, Any]) -> list[str]:
    """Return the static IPv4 addresses, and LINK_LOCAL where the node is to pick one."""
    listed = [next(iter(item), "") if isinstance(item, dict) else item for item in definition.get("addresses") or []]
    passed = _table(_table(definition.get("networkmanager")).get("passthrough"))
    picks = "ipv4" in (definition.get("link-local") or []) or passed.get("ipv4.method") == "link-local"
    return [*(address for address in listed if "." in address), *([LINK_LOCAL] if picks else [])]


def _is_in_use_elsewhere(definition: Mapping[str, Any], elsewhere: Collection[str]) -> bool:
    """Return whether a definition is up on another port.

    A NetworkManager profile that is bound to no port matches them all, yet is up on one at a time.
    """
    return definition.get("match") == {} and any(address in elsewhere for address in _addresses(definition))


@dataclass(frozen=True)
class FileSummary:
    addresses: dict[str, list[str]]
    besides: list[str]


def summarize(
    network: Mapping[str, Any], rails: Mapping[str, str], others: Mapping[str, str], elsewhere: Collection[str] = ()
) -> FileSummary:
    """Return what one file gives each rail, and what else it defines. It may hold passwords, so no more is told.

    `rails` and `others` have the MAC address of each netdev. `elsewhere` has the addresses that are up on the others.
    """
    addresses: dict[str, list[str]] = {}
    besides = []
    for kind in network:
        for name, definition in definitions(network, kind).items():
            for_rails = kind == "ethernets" and not _is_in_use_elsewhere(definition, elsewhere)
            own = [rail for rail, mac in rails.items() if for_rails and matches(name, definition, rail, mac)]
            for rail in own:
                addresses.setdefault(rail, []).extend(_addresses(definition))
            shared = [netdev for netdev, mac in others.items() if own and matches(name, definition, netdev, mac)]
            besides += shared if own else [name]
    return FileSummary(addresses, besides)


def renderer(networks: Iterable[Mapping[str, Any]]) -> str:
    named = [network["renderer"] for network in networks if "renderer" in network]
    units = systemd.show("NetworkManager.service", "systemd-networkd.service")
    manager, networkd = (unit["ActiveState"] == "active" for unit in units.values())
    return NETWORK_MANAGER if manager and not (networkd and named[-1:] != [NETWORK_MANAGER]) else "networkd"


def validate(drafts: Mapping[str, str], management: str) -> None:
    """Let netplan render a copy of its files with these among them, and see that management stays as it is."""
    before, after = _render({}, management), _render(drafts, management)
    if before != after:
        raise SparkError(
            f"The change would alter how netplan sets up {management}, so it was not made. "
            "Move the rails' definitions to a file that holds nothing else, such as a renderer."
        )


def _render(drafts: Mapping[str, str], netdev: str) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as root:
        folder = Path(root, "etc/netplan")
        folder.mkdir(parents=True)
        for path in paths():
            shutil.copyfile(path, folder / path.name)
            (folder / path.name).chmod(0o600)
        for name, text in drafts.items():
            files.write(folder / name, text, mode=0o600)
        done = proc.run(["netplan", "generate", "--root-dir", root], check=False, timeout=60)
        if done.returncode:
            said = done.stderr.replace(root, "").strip()[-600:]
            raise SparkError(f"netplan refuses the files, so nothing was applied: {said}")
        texts = {path.name: files.read(path) for part in _GENERATED for path in Path(root, part).glob("*")}
        return {name: text for name, text in texts.items() if netdev in text}


def activate(kind: str, netdevs: Iterable[str]) -> dict[str, str]:
    """Have the renderer act on these netdevs alone, since `netplan apply` would drop the management address.

    Returns what NetworkManager said of each that it did not bring up.
    """
    proc.run(["netplan", "generate"], timeout=60)
    refusals = {}
    if kind == NETWORK_MANAGER:
        proc.run(["nmcli", "connection", "reload"], timeout=60)
        for netdev in netdevs:
            if (_PROFILES / f"netplan-{netdev}.nmconnection").exists():
                # Without a carrier this fails, and the profile comes up by itself later.
                done = proc.run(["nmcli", "--wait", "10", "connection", "up", "id", f"netplan-{netdev}"], check=False)
                if done.returncode:
                    refusals[netdev] = " ".join(done.stderr.split())
    else:
        systemd.ctl("start", "systemd-networkd.service")
        proc.run(["networkctl", "reload"], timeout=60)
        proc.run(["networkctl", "reconfigure", *netdevs], check=False, timeout=60)
    return refusals
