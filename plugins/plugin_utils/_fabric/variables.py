"""The variables that tell NCCL and Gloo which interface and which RDMA devices to use."""

from __future__ import annotations

from collections.abc import Sequence

_RING = {"NCCL_IB_SUBNET_AWARE_ROUTING": "1", "NCCL_IB_MERGE_NICS": "0", "NCCL_NET_PLUGIN": "none"}
# NCCL's tree and PAT join opposite nodes. Unless it connects on first use, which needs cuMem, it connects
# both at the start, whatever NCCL_ALGO says.
_NEIGHBOURS_ONLY = {"NCCL_ALGO": "Ring", "NCCL_CUMEM_ENABLE": "1", "NCCL_RUNTIME_CONNECT": "1"}


def sockets(interface: str) -> dict[str, str]:
    return {"NCCL_SOCKET_IFNAME": f"={interface}", "GLOO_SOCKET_IFNAME": interface}


def across_nodes(interface: str, devices: Sequence[str], transport: str, *, ring_size: int = 0) -> dict[str, str]:
    if transport == "tcp":
        return {**sockets(interface), "NCCL_IB_DISABLE": "1", "NCCL_NET": "Socket"}
    return {
        **sockets(interface),
        # = asks for these very names, and NCCL_NET makes a fall back to TCP an error.
        "NCCL_IB_HCA": f"={','.join(devices)}",
        "NCCL_IB_DISABLE": "0",
        "NCCL_NET": "IB",
        **(_RING if ring_size else {}),
        **(_NEIGHBOURS_ONLY if ring_size > 3 else {}),
    }
