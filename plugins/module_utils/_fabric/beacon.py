"""A script that calls out on each rail, and prints whom it hears there.

It uses bare Ethernet frames, since a rail may have no address, and the usual link-local file turns IPv6 off.
"""

from __future__ import annotations

import json
import select
import socket
import sys
import time
from contextlib import suppress

_LOCAL_EXPERIMENT = 0x88B5  # the EtherType that IEEE 802 sets aside for private use
_EVERYONE = b"\xff" * 6
_INTERVAL_S = 0.1


def call_and_listen(token: str, host: str, netdevs: list[str]) -> None:
    """Call out and print who is heard, until killed. Frames without this run's token are somebody else's."""
    wires = {}
    for netdev in netdevs:
        wire = socket.socket(
            socket.AF_PACKET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK, socket.htons(_LOCAL_EXPERIMENT)
        )
        wire.bind((netdev, _LOCAL_EXPERIMENT))
        wires[wire] = netdev
    heard = set()
    while True:
        for wire, netdev in wires.items():
            with suppress(OSError):  # down, or without carrier
                wire.sendto(f"{token}\n{host}\n{netdev}\n".encode(), (netdev, _LOCAL_EXPERIMENT, 0, 0, _EVERYONE))
        until = time.monotonic() + _INTERVAL_S
        while (left := until - time.monotonic()) > 0:
            for wire in select.select(list(wires), [], [], left)[0]:
                with suppress(OSError, ValueError):
                    theirs, peer, peer_netdev, _ = wire.recv(1024).decode().split("\n")
                    if theirs == token and peer != host and (call := (wires[wire], peer, peer_netdev)) not in heard:
                        heard.add(call)
                        print(json.dumps(call), flush=True)


if __name__ == "__main__":
    call_and_listen(sys.argv[1], sys.argv[2], sys.argv[3:])
