"""The nccl_transport filter."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from ..module_utils._nccl.results import read_transport
from ..plugin_utils._config.values import as_text

DOCUMENTATION = r"""
name: nccl_transport
short_description: Tell from a log whether NCCL used RDMA or TCP
version_added: 0.1.0
author: The dgx_spark.vllm contributors
description:
  - Reads what NCCL prints under C(NCCL_DEBUG=INFO). Prefixes, colours and wrapped lines do not matter.
  - The lines C(via NET/<name>), C(Using network <name>) and C(Assigned NET plugin <name>) decide.
    In an excerpt without them, a list of devices or a failed RDMA operation counts.
  - If the log is of several ranks, and one of them used TCP, the transport is V(socket).
  - That NCCL chose RDMA does not prove that it works. Only a finished collective does.
options:
  _input:
    description: The log, as text or as a list of lines.
    type: raw
    required: true
seealso:
  - module: dgx_spark.vllm.nccl_check
"""

EXAMPLES = r"""
- name: Require RDMA
  ansible.builtin.assert:
    that: (log | dgx_spark.vllm.nccl_transport).transport == 'ib'
  vars:
    log: |
      NCCL INFO NET/IB : Using [0]rocep1s0f0:1/RoCE [RO]; OOB enp1s0f0np0:192.0.2.1<0>
      NCCL INFO Using network IB
"""

RETURN = r"""
_value:
  description: What the log shows.
  type: dict
  contains:
    transport:
      description: V(ib) for RDMA, V(socket) for TCP, or V(unknown) if the log shows neither.
      type: str
    devices:
      description: The RDMA devices for V(ib), the interfaces for V(socket). Empty if the log names none.
      type: list
      elements: str
"""


def nccl_transport(log: object) -> dict[str, Any]:
    return asdict(read_transport(as_text(log, "nccl_transport")))


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"nccl_transport": nccl_transport}
