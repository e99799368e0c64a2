"""The parse_ibdev2netdev filter."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from ..module_utils._rdma import links
from ..plugin_utils._config.values import as_text

DOCUMENTATION = r"""
name: parse_ibdev2netdev
short_description: Read the output of ibdev2netdev
version_added: 0.1.0
author: The dgx_spark.vllm contributors
description:
  - Reads the plain and the verbose form. Lines that are no row, such as prompts and warnings, are passed over.
options:
  _input:
    description: The output, as text or as a list of lines.
    type: raw
    required: true
seealso:
  - module: dgx_spark.vllm.ibdev2netdev_info
"""

EXAMPLES = r"""
- name: Show the interfaces that have a carrier
  ansible.builtin.debug:
    msg: "{{ output | dgx_spark.vllm.parse_ibdev2netdev | selectattr('up') | map(attribute='netdev') | list }}"
  vars:
    output: |
      rocep1s0f0 port 1 ==> enp1s0f0np0 (Up)
      rocep1s0f1 port 1 ==> enp1s0f1np1 (Down)
"""

RETURN = r"""
_value:
  description: The rows, in the order of the input.
  type: list
  elements: dict
  contains:
    device:
      description: The RDMA device.
      type: str
    port:
      description: The device's port, counted from 1.
      type: int
    netdev:
      description: The network interface.
      type: str
    up:
      description: Whether the interface has a carrier.
      type: bool
"""


def parse_ibdev2netdev(output: object) -> list[dict[str, Any]]:
    return [asdict(link) for link in links.parse_ibdev2netdev(as_text(output, "parse_ibdev2netdev"))]


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"parse_ibdev2netdev": parse_ibdev2netdev}
