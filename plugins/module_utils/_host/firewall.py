"""An nftables table of our own, which keeps the service account's ports to the cluster's nodes.

Ray and torch choose most of their ports at random, so the rules go by a socket's owner and not by its number:
the account may not accept a connection from a stranger. No other program's traffic matches, SSH's least of all.
"""

from __future__ import annotations

from collections.abc import Collection

from .._core import proc

TABLE = "inet spark_vllm"


def rules(uid: int, *, api_ports: Collection[int], peers: Collection[str], link_local_on: Collection[str]) -> str:
    """Return the table. `link_local_on` names the rails whose 169.254 peers are let in, whatever their address."""
    elements = f"elements = {{ {', '.join(sorted(peers))} }};" if peers else ""
    public = f"tcp sport {{ {', '.join(map(str, sorted(api_ports)))} }} return" if api_ports else ""
    neighbours = "".join(f'oifname "{netdev}" ip daddr 169.254.0.0/16 return\n' for netdev in link_local_on)
    arrivals = "".join(f'iifname "{netdev}" ip saddr 169.254.0.0/16 return\n' for netdev in link_local_on)
    return f"""
table {TABLE}
delete table {TABLE}
table {TABLE} {{
  set peers {{ type ipv4_addr; {elements} }}
  set private {{ type inet_service; flags dynamic, timeout; timeout 1m; }}
  chain output {{
    type filter hook output priority filter - 10; policy accept;
    tcp flags & (syn | ack) == syn | ack meta skuid {uid} jump answer
  }}
  chain answer {{
    oifname "lo" return
    {public}
    ip daddr @peers return
    {neighbours}
    update @private {{ tcp sport }}
    drop
  }}
  chain input {{
    type filter hook input priority filter - 10; policy accept;
    tcp flags & (syn | ack) == syn tcp dport @private jump knock
  }}
  chain knock {{
    iifname "lo" return
    ip saddr @peers return
    {arrivals}
    reject with tcp reset
  }}
}}
"""


def load(text: str) -> None:
    """Load the rules in one transaction, so that no port is open in between."""
    proc.run(["nft", "--file", "-"], input=text)


def admit(peers: Collection[str]) -> None:
    """Let these peers in, if the table is loaded."""
    proc.run(["nft", f"add element {TABLE} peers {{ {', '.join(peers)} }}"], check=False)


def unload() -> None:
    proc.run(["nft", f"delete table {TABLE}"], check=False)


def is_loaded(table: str = TABLE) -> bool:
    """Return whether a table of ours is there with its rules, which `nft flush table` removes alone."""
    return "reject with tcp reset" in proc.run(["nft", f"list table {table}"], check=False).stdout
