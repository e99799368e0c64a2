#!/usr/bin/python
"""Checks and measures a host's RoCE rails."""

from __future__ import annotations

DOCUMENTATION = r"""
module: roce_check
short_description: Check a host's RoCE rails, and measure them with perftest
version_added: 0.1.0
author: The dgx_spark.vllm contributors
description:
  - Checks each rail's port state, link layer, rate, PCIe width, MTU, subnet and RoCE v2 IPv4 GID.
  - Checks the memlock limit of the session, the sign of the kernel's C(kho) fault, and C(/etc/nccl.conf).
  - With O(peers), also measures bandwidth and latency, which alone shows a card that is stuck at a low speed.
    The peers must be listening, so that takes two tasks, as in the examples.
  - The defaults are the figures of a healthy DGX Spark.
requirements:
  - iproute2
  - perftest, to measure
  - ping, to tell an MTU mismatch from other failures of a measurement
extends_documentation_fragment: dgx_spark.vllm._check
options:
  devices:
    description:
      - The RDMA devices that must work. A fault that stops one of them is an error.
      - By default the cabled ones are checked, and such a fault is a warning as long as one rail works.
    type: list
    elements: str
    default: []
  mtu:
    description: The least MTU of an addressed rail.
    type: int
    default: 9000
  rate_gbps:
    description: The least rate that a port should have negotiated.
    type: float
    default: 200
  pcie_width:
    description: The least number of PCIe lanes.
    type: int
    default: 4
  listener:
    description:
      - V(started) leaves perftest servers on each rail's address, in place of earlier ones.
        Each ends after one measurement, or after O(listener_timeout).
      - V(stopped) ends those that are left.
    type: str
    choices: [started, stopped]
  listener_timeout:
    description: Seconds after which an unused listener ends by itself.
    type: int
    default: 300
  peers:
    description: The listeners to measure against, one after the other.
    type: list
    elements: dict
    default: []
    suboptions:
      address:
        description: The IPv4 address of the peer's rail.
        type: str
        required: true
      device:
        description: The own RDMA device to use. By default, the one whose subnet holds the address.
        type: str
  tcp_port:
    description: The first of two TCP ports over which perftest sets a test up. The same at both ends.
    type: int
    default: 18515
  seconds:
    description: How long a bandwidth test writes. The same at both ends.
    type: int
    default: 4
  min_bandwidth_gbps:
    description:
      - A rail that measures less gets a warning. A Spark's gives 92 to 112.
      - Less than 30, and less than a third of the negotiated rate, is the error C(cx7-degraded-13g).
    type: float
    default: 85
  max_latency_us:
    description: A rail that takes longer gets a warning. Two Sparks on a cable take 1.5.
    type: float
    default: 5
seealso:
  - module: dgx_spark.vllm.nccl_check
  - module: dgx_spark.vllm.ibdev2netdev_info
"""

EXAMPLES = r"""
- name: Check the cabled rails, and show the findings without failing
  dgx_spark.vllm.roce_check:
    fail_on: never
  register: roce

- name: Require both rails of QSFP port 0
  dgx_spark.vllm.roce_check:
    devices: [rocep1s0f0, roceP2p1s0f0]

- name: Listen on every rail
  dgx_spark.vllm.roce_check:
    listener: started
  register: listeners

- name: Measure every rail to the next host, one host at a time
  dgx_spark.vllm.roce_check:
    peers: "{{ hostvars[next_host].listeners.listening }}"
  vars:
    next_host: "{{ (ansible_play_hosts * 2)[ansible_play_hosts.index(inventory_hostname) + 1] }}"
  throttle: 1
  register: measured
"""

RETURN = r"""
findings:
  description: What was found, errors first. Empty on a healthy host.
  returned: unless an argument is invalid
  type: list
  elements: dict
  contains:
    id:
      description: The stable name of the failure kind.
      type: str
      sample: fabric-ip-lost
    severity:
      description: V(error), V(warning) or V(info).
      type: str
    evidence:
      description: What was seen, and why it matters.
      type: str
    fix:
      description: What to do about it.
      type: str
ports:
  description: Every RDMA port of the host.
  returned: unless an argument is invalid
  type: list
  elements: dict
  sample:
    - device: rocep1s0f0
      port: 1
      netdev: enp1s0f0np0
      state: ACTIVE
      physical_state: LinkUp
      link_layer: Ethernet
      rate_gbps: 200.0
      pcie_width: 4
      mtu: 9000
      addresses: [192.0.2.1/24]
      gids: [{index: 3, address: 192.0.2.1}]
      cable: "0200:0003:0000:0001/0/1"
listening:
  description: Where listeners were started, in the form that O(peers) takes.
  returned: unless an argument is invalid
  type: list
  elements: dict
  sample: [{address: 192.0.2.1}]
measurements:
  description: The average RDMA write bandwidth and latency to each peer that could be measured.
  returned: unless an argument is invalid
  type: list
  elements: dict
  sample: [{device: rocep1s0f0, peer: 192.0.2.2, bandwidth_gbps: 109.4, latency_us: 1.5}]
"""

from dataclasses import asdict
from ipaddress import AddressValueError, IPv4Address
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.errors import Finding, SparkError
from ..module_utils._nccl import environment
from ..module_utils._rdma import health, measure

_PEER = {"address": {"type": "str", "required": True}, "device": {"type": "str"}}
_ARGUMENTS = {
    "devices": {"type": "list", "elements": "str", "default": []},
    "mtu": {"type": "int", "default": 9000},
    "rate_gbps": {"type": "float", "default": 200},
    "pcie_width": {"type": "int", "default": 4},
    "listener": {"type": "str", "choices": ["started", "stopped"]},
    "listener_timeout": {"type": "int", "default": 300},
    "peers": {"type": "list", "elements": "dict", "options": _PEER, "default": []},
    "tcp_port": {"type": "int", "default": 18515},
    "seconds": {"type": "int", "default": 4},
    "min_bandwidth_gbps": {"type": "float", "default": 85},
    "max_latency_us": {"type": "float", "default": 5},
    **health.FAIL_ON,
}


def check(params: dict[str, Any], check_mode: bool) -> tuple[list[Finding], dict[str, Any]]:
    try:
        peers = [measure.Peer(IPv4Address(peer["address"]), peer["device"] or "") for peer in params["peers"]]
    except AddressValueError as error:
        raise SparkError(f"Each of peers needs a plain IPv4 address: {error}.") from None
    expected = health.Expectations(tuple(params["devices"]), params["mtu"], params["rate_gbps"], params["pcie_width"])
    ports, findings = health.inspect_node(expected)
    findings += environment.check_system_file(ports)
    result: dict[str, Any] = {"ports": [asdict(port) for port in ports], "listening": [], "measurements": []}
    if check_mode:
        return findings, result

    rails = health.rails(ports, expected.devices)
    method = measure.Method(params["tcp_port"], params["seconds"])
    try:
        if params["listener"] == "started" and rails:
            result["listening"] = [
                {"address": own} for own in measure.listen(rails, method, params["listener_timeout"])
            ]
        if peers and rails:
            limits = measure.Limits(params["min_bandwidth_gbps"], params["max_latency_us"])
            measurements, judged = measure.measure(rails, peers, method, limits)
            result["measurements"] = [asdict(each) for each in measurements]
            findings += judged
    except SparkError as error:
        findings.append(Finding("perftest-failed", "error", error.message, error.details.get("fix", "")))
    if params["listener"] == "stopped":
        measure.stop_listening()
    return findings, result


def main() -> None:
    module = AnsibleModule(argument_spec=_ARGUMENTS, supports_check_mode=True)
    for name, low, high in (("tcp_port", 1, 65534), ("seconds", 4, 600), ("listener_timeout", 1, 86400)):
        health.require_range(module, name, module.params[name], low, high)
    try:
        findings, result = check(module.params, module.check_mode)
    except (SparkError, OSError) as error:
        module.fail_json(msg=str(error))
    health.finish_check(module, findings, **result)


if __name__ == "__main__":
    main()
