"""The facts of fresh Sparks, for planning without any."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._host.gpu import parse_gpu
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops.facts import NodeFacts
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import SetupSummary

from .rack import NETDEVS

Facts = dict[str, dict[str, Any]]
_TOTAL = int(121.7 * 2**30)


def setup(name: str, hosts: Sequence[str], **more: Any) -> dict[str, Any]:
    """A stored set-up, as the first of its hosts reports it."""
    usual = {"executor": "single", "rank": 0, "release": "", "api_host": "", "api_port": 0, "firewall": False}
    return {"id": name, "hosts": list(hosts), **usual, **more}


def typed_setup(name: str, hosts: Sequence[str], **more: Any) -> SetupSummary:
    return replace(codec.decode(SetupSummary, setup(name, hosts)), **more)


def typed(nodes: Facts) -> dict[str, NodeFacts]:
    """The codec would pass over a name that a node does not report, so that is refused here."""
    decoded = {host: codec.decode(NodeFacts, facts) for host, facts in nodes.items()}
    if unknown := _unknown_names(nodes, codec.encode(decoded)):
        raise ValueError(f"No node reports {', '.join(unknown)}.")
    return decoded


def _unknown_names(given: Any, known: Any) -> list[str]:
    if isinstance(given, list):
        return [name for pair in zip(given, known, strict=True) for name in _unknown_names(*pair)]
    items = given.items() if isinstance(given, dict) else ()
    return [one for name, item in items for one in (_unknown_names(item, known[name]) if name in known else [name])]


def cabled(cables: Sequence[Sequence[str]]) -> Facts:
    """Each cable lists the ports on it, such as spark-01:0. One with more than two is a switch."""
    nodes = {host: _spark(number) for number, host in enumerate(sorted({e[:-2] for c in cables for e in c}), 1)}
    for cable in cables:
        ends = [(end[:-2], NETDEVS[int(end[-1])]) for end in cable]
        for host, netdevs in ends:
            survey = nodes[host]["survey"]
            survey["carriers"] += netdevs if len(ends) > 1 else ()
            # On a Spark both rails of a port hear both rails of the peer.
            survey["heard"] += [
                [own, peer, far] for peer, fars in ends if peer != host for own in netdevs for far in fars
            ]
    return nodes


def with_model(nodes: Facts, name: str, config: Mapping[str, Any], size: int, *others: str, **more: Any) -> Facts:
    """Add a Hub model that no node has yet, with `others` beside its weights. The first has the folder `model`."""
    files = [{"name": "model.safetensors", "size": size}, *({"name": other, "size": 1} for other in others)]
    model: dict[str, Any] = {"key": f"{name}@main", "id": name, "files": files, "config": config}
    model.update(weight_bytes=size, safetensors=True, has_chat_template=True, **more)
    for node in nodes.values():
        own = node.setdefault("models", {"models": {}, "problems": [], "store": {}, "held": {}, "free": 2**41})
        folder = f"model{len(own['models']) or ''}"
        own["models"][model["key"]] = {**model, "folder": folder}
    return nodes


def _spark(number: int) -> dict[str, Any]:
    rails = [
        {
            "device": f"roce{netdev[2:-3]}",
            "netdev": netdev,
            "port": port,
            "mac": f"02:00:00:{number:02x}:{port:02x}:{rail:02x}",
            "enabled": True,
            "carrier": True,
            "mtu": 1500,
            "ipv4": [],
        }
        for port, netdevs in enumerate(NETDEVS)
        for rail, netdev in enumerate(netdevs)
    ]
    address = f"192.0.2.{number}"
    return {
        "survey": {"heard": [], "carriers": []},
        "fabric": {
            "rails": rails,
            "record": None,
            "holds": False,
            "came_in_by": address,
            "files": {},
            "our_text": "",
            "answers_arp_for_others": [],
            "renderer": "NetworkManager",
            "routes": {"192.0.2.0/24": "enP7s7"},
        },
        "system": {
            "identity": address,
            "arch": "aarch64",
            "os": "DGX OS",
            "python": "3.12.3",
            "cores": 20,
            "has_systemd": True,
            "has_apt": True,
            "account": None,
            "nvcc": "13.0.88",
            "compat": [],
            "listeners": [],
            "rivals": [],
            "missing_packages": [],
            "profile": "",
            "memory": {"total": _TOTAL, "available": 115 * 2**30, "ours": 0},
            "install_disk_free": 2**41,
            "management": {"interface": "enP7s7", "address": address},
            "gpu": codec.encode(parse_gpu("NVIDIA GB10, 580.178.04, 12.1, 208, 4.5, 0", "CUDA Version: 13.0")),
        },
        "build": {"current": "", "releases": {}, "platform": "aarch64-cp312"},
        "serve": {},
    }
