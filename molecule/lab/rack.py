"""Cables and the switch.

Each ConnectX netdev of a node is a veth whose other end lies in the rack, a network namespace of the lab's own.
A cable is one bridge there for both rails, and the switch is one bridge for all. So a netdev outlives its cable,
as on a Spark, and has a carrier only while it is plugged in.
"""

import json
from dataclasses import dataclass
from pathlib import Path

from .host import run
from .spec import SWITCH

# By QSFP port, then by rail.
NETDEVS = (("enp1s0f0np0", "enP2p1s0f0np0"), ("enp1s0f1np1", "enP2p1s0f1np1"))
_MTU = 9216
_NAMESPACES = Path("/run/netns")


def _sockets(end: str) -> list[str]:
    """The rack's ends of both rails of a port such as spark-02:1."""
    name, port = end.split(":")
    return [f"{name}p{port}r{rail}" for rail in (0, 1)]


@dataclass(frozen=True)
class Rack:
    namespace: str

    def create(self) -> None:
        if run("ip", "-netns", self.namespace, "link", check=False).returncode:
            self.remove()
            run("ip", "netns", "add", self.namespace)
            # The rack must not answer the nodes' neighbour discovery.
            run("ip", "netns", "exec", self.namespace, "sysctl", "-qew", "net.ipv6.conf.default.disable_ipv6=1")

    def remove(self) -> None:
        if (_NAMESPACES / self.namespace).exists():
            run("ip", "netns", "delete", self.namespace)

    def fit(self, name: str, pid: int) -> None:
        """Give a node its four netdevs, up and unplugged, with the same MAC addresses at every boot."""
        present = self._links()
        commands, raise_links = [], []
        for port, netdevs in enumerate(NETDEVS):
            for rail, (socket, netdev) in enumerate(zip(_sockets(f"{name}:{port}"), netdevs, strict=True)):
                if socket in present:
                    # The kernel may still be clearing away the namespace of the node's last boot.
                    run("ip", "-netns", self.namespace, "link", "delete", socket, check=False)
                mac = f"02:c7:00:{int(name.rpartition('-')[2]):02x}:{port:02x}:{rail:02x}"
                peer = f"peer name {netdev} address {mac} mtu 1500 netns {pid}"
                commands.append(f"link add {socket} mtu {_MTU} type veth {peer}")
                raise_links.append(f"link set {netdev} up")
        self._ip(commands)
        # As DGX OS does, or one rail would answer for the other.
        run("nsenter", f"--target={pid}", "--net", "sysctl", "-qw", "net.ipv4.conf.all.arp_ignore=1")
        run("nsenter", f"--target={pid}", "--net", "ip", "-batch", "-", stdin="\n".join(raise_links))

    def connect(self, cables: list[list[str]]) -> None:
        """Make these the only cables. A cable to a node that is off has no carrier."""
        present = self._links()
        wanted: dict[str, str] = {}
        for cable in cables:
            ends = sorted(_sockets(end) for end in cable if end != SWITCH)
            if all(end[0] in present for end in ends):
                for end in ends:
                    wanted |= dict.fromkeys(end, SWITCH if SWITCH in cable else f"c{ends[0][0]}")
        commands = [
            f"link add {bridge} up mtu {_MTU} type bridge mcast_snooping 0"
            for bridge in sorted(set(wanted.values()) - set(present))
        ]
        for link, bridge in present.items():
            if link in wanted and bridge != wanted[link]:
                commands.append(f"link set {link} master {wanted[link]} up")
            elif link not in wanted and bridge:
                commands.append(f"link set {link} nomaster down")
        self._ip(commands)

    def set_mtu(self, end: str, mtu: int = _MTU) -> None:
        self._ip([f"link set {socket} mtu {mtu}" for socket in _sockets(end)])

    def _links(self) -> dict[str, str]:
        """Every link in the rack, with the bridge that it is part of."""
        links = json.loads(run("ip", "-netns", self.namespace, "-json", "link").stdout)
        return {link["ifname"]: link.get("master", "") for link in links}

    def _ip(self, commands: list[str]) -> None:
        run("ip", "-netns", self.namespace, "-batch", "-", stdin="\n".join(commands))
