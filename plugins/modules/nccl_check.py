#!/usr/bin/python
"""Checks NCCL's environment and library, and runs a real all-reduce."""

from __future__ import annotations

DOCUMENTATION = r"""
module: nccl_check
short_description: Check NCCL's settings and library, and prove them with an all-reduce
version_added: 0.1.0
author: The dgx_spark.vllm contributors
description:
  - Holds the environment, with C(/etc/nccl.conf) and C(~/.nccl.conf) under it, against the RDMA devices and the
    interfaces that are there, by NCCL's own matching rules.
  - With O(python), finds the version of the NCCL library that torch really loads.
  - With O(all_reduce), this host runs one rank of an all-reduce. The sum is verified, the bus bandwidth is measured,
    and the transport is read from this rank's own log.
  - All ranks must run at once. Start them with O(wait=false) and collect them with O(job), as in the examples,
    and that holds however few forks Ansible has.
  - A rank ends by itself at O(timeout), also if nobody collects it, and a few seconds after another rank has failed.
requirements:
  - iproute2
  - a Python with torch 2.4 or later, for O(python)
extends_documentation_fragment: dgx_spark.vllm._check
options:
  env:
    description: The rank's environment, such as C(NCCL_IB_HCA). It is logged like any argument, so give no secret.
    type: dict
    default: {}
  inherit_env:
    description: Whether O(env) is added to the session's environment. If not, it starts from a bare one, as a service.
    type: bool
    default: true
  transport:
    description: With V(roce), anything that puts NCCL on TCP is an error. V(tcp) accepts TCP.
    type: str
    choices: [roce, tcp]
    default: roce
  backend:
    description: V(gloo) runs the same probe on the CPU. It always uses TCP, and only its own settings are checked.
    type: str
    choices: [nccl, gloo]
    default: nccl
  python:
    description: The interpreter that has torch, such as that of a virtual environment.
    type: path
  user:
    description: The account that runs the probe, with no limit on locked memory. It takes root to name another.
    type: str
  all_reduce:
    description: Runs one rank. Needs O(python). All but the rank must be the same on every host.
    type: dict
    suboptions:
      rank:
        description: This host's rank, from 0.
        type: int
        required: true
      ranks:
        description: How many ranks there are, two or more.
        type: int
        required: true
      master_address:
        description: The IPv4 address of rank 0, at which the ranks meet.
        type: str
        required: true
      master_port:
        description: The TCP port at which the ranks meet.
        type: int
        default: 29511
      mebibytes:
        description: The size of the tensor. A rank holds about four of them. By default 256, or 8 over Gloo.
        type: int
  min_bus_bandwidth_gbs:
    description: An all-reduce over RDMA that reaches fewer gigabytes a second gets a warning.
    type: float
    default: 10
  timeout:
    description: Seconds that the probe may take in all, with the import of torch and the wait for the other ranks.
    type: int
    default: 180
  wait:
    description: If false, the probe is only started, and RV(job) is returned in place of the findings.
    type: bool
    default: true
  job:
    description: Waits for a probe that was started with O(wait=false). No other option but O(fail_on) is read.
    type: str
seealso:
  - module: dgx_spark.vllm.roce_check
  - plugin: dgx_spark.vllm.nccl_transport
    plugin_type: filter
"""

EXAMPLES = r"""
- name: Check the settings that a guide suggests
  dgx_spark.vllm.nccl_check:
    env:
      NCCL_IB_HCA: mlx5_0,mlx5_1
      NCCL_SOCKET_IFNAME: enp1s0f0np0
    fail_on: never
  register: settings

- name: Start one rank on each host
  dgx_spark.vllm.nccl_check:
    python: ~/venv/bin/python
    env:
      NCCL_IB_HCA: =rocep1s0f0,roceP2p1s0f0
      NCCL_SOCKET_IFNAME: enp1s0f0np0
    all_reduce:
      rank: "{{ ansible_play_hosts.index(inventory_hostname) }}"
      ranks: "{{ ansible_play_hosts | length }}"
      master_address: 192.0.2.1
    wait: false
  register: started

- name: Collect the ranks
  dgx_spark.vllm.nccl_check:
    job: "{{ started.job }}"
  register: nccl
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
      sample: nccl-socket-fallback
    severity:
      description: V(error), V(warning) or V(info).
      type: str
    evidence:
      description: What was seen, and why it matters.
      type: str
    fix:
      description: What to do about it.
      type: str
job:
  description: What to pass to O(job). Empty in check mode, where the findings are returned at once.
  returned: with O(wait=false)
  type: str
  sample: nccl-29511-0
torch_version:
  description: The version of torch.
  returned: if torch was imported
  type: str
  sample: 2.14.0+cu130
nccl_version:
  description: The version of the library in the process, which need not be the one torch was compiled against.
  returned: if torch was imported
  type: str
  sample: 2.30.7
nccl_library:
  description: The path of that library.
  returned: if torch was imported
  type: str
all_reduce:
  description: This rank's result.
  returned: if a rank was run
  type: dict
  contains:
    backend:
      description: V(nccl) or V(gloo).
      type: str
    transport:
      description: V(ib), V(socket) or V(unknown).
      type: str
    devices:
      description: The RDMA devices, or the interfaces if the transport is V(socket).
      type: list
      elements: str
    verified:
      description: Whether every element of the sum was right.
      type: bool
    bus_bandwidth_gbs:
      description: Gigabytes a second, as nccl-tests define the bus bandwidth. Null if the run did not finish.
      type: float
log:
  description: The end of what the probe printed, with NCCL's own log.
  returned: if the probe was run
  type: str
"""

import os
from ipaddress import AddressValueError, IPv4Address
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.errors import Finding, SparkError
from ..module_utils._nccl import environment, results, runner
from ..module_utils._rdma import health

_LOG_CHARACTERS = 1 << 16
_MEBIBYTES = {"nccl": 256, "gloo": 8}
_ALL_REDUCE = {
    "rank": {"type": "int", "required": True},
    "ranks": {"type": "int", "required": True},
    "master_address": {"type": "str", "required": True},
    "master_port": {"type": "int", "default": 29511},
    "mebibytes": {"type": "int"},
}
_ARGUMENTS = {
    "env": {"type": "dict", "default": {}},
    "inherit_env": {"type": "bool", "default": True},
    "transport": {"type": "str", "choices": ["roce", "tcp"], "default": "roce"},
    "backend": {"type": "str", "choices": ["nccl", "gloo"], "default": "nccl"},
    "python": {"type": "path"},
    "user": {"type": "str"},
    "all_reduce": {"type": "dict", "options": _ALL_REDUCE},
    "min_bus_bandwidth_gbs": {"type": "float", "default": 10},
    "timeout": {"type": "int", "default": 180},
    "wait": {"type": "bool", "default": True},
    "job": {"type": "str"},
    **health.FAIL_ON,
}


def rank_arguments(module: AnsibleModule) -> list[str]:
    group = module.params["all_reduce"]
    size = _MEBIBYTES[module.params["backend"]] if group["mebibytes"] is None else group["mebibytes"]
    health.require_range(module, "all_reduce.ranks", group["ranks"], 2, 256)  # beyond, float32 sums are inexact
    health.require_range(module, "all_reduce.rank", group["rank"], 0, group["ranks"] - 1)
    health.require_range(module, "all_reduce.master_port", group["master_port"], 1, 65535)
    health.require_range(module, "all_reduce.mebibytes", size, 1, 4096)
    try:
        master = IPv4Address(group["master_address"])
    except AddressValueError as error:
        raise SparkError(f"all_reduce.master_address must be a plain IPv4 address: {error}.") from None
    values = {"master": master, "port": group["master_port"], "rank": group["rank"], "ranks": group["ranks"]}
    return [f"--{name}={value}" for name, value in {**values, "mebibytes": size}.items()]


def begin(module: AnsibleModule) -> tuple[str, list[Finding]]:
    """Check the environment, and start the probe if there is one. Returns its job, and the findings so far."""
    params = module.params
    health.require_range(module, "timeout", params["timeout"], 1, 3600)
    arguments = rank_arguments(module) if params["all_reduce"] else []
    user = runner.account(params["user"])
    env = runner.environment(params["env"], params["inherit_env"], user)
    rdma = params["transport"] == "roce"
    findings = environment.inspect_environment(env, rdma=rdma, nccl=params["backend"] == "nccl")
    if not params["python"]:
        return "", findings

    group = None if module.check_mode else params["all_reduce"]
    wanted = results.ProbeRequest(
        python=params["python"],
        backend=params["backend"],
        rdma=rdma,
        master=f"{group['master_address']}:{group['master_port']}" if group else "",
        min_bus_bandwidth_gbs=params["min_bus_bandwidth_gbs"],
        arch=os.uname().machine,
        env={name: value for name, value in env.items() if name.startswith(("NCCL_", "GLOO_"))},
    )
    job = f"nccl-{group['master_port']}-{group['rank']}" if group else f"nccl-{os.getpid()}"
    argv = [params["python"], f"--backend={params['backend']}", *(arguments if group else [])]
    runner.start(job, argv, params["timeout"], env, user, runner.ProbeNotes(wanted, findings))
    return job, findings


def check(module: AnsibleModule) -> None:
    job = module.params["job"]
    findings: list[Finding] = []
    result: dict[str, Any] = {}
    if job is None:
        job, findings = begin(module)
        if not module.params["wait"]:
            if job and not module.check_mode:
                module.exit_json(changed=False, job=job)
            result["job"] = ""
    elif module.check_mode:
        job = ""
    if job:
        notes, log = runner.collect(job)
        figures, proven = results.judge(log, notes.wanted)
        findings = [*notes.findings, *proven]
        result.update(figures, log=log[-_LOG_CHARACTERS:])
    health.finish_check(module, findings, **result)


def main() -> None:
    module = AnsibleModule(
        argument_spec=_ARGUMENTS,
        required_by={"all_reduce": "python"},
        mutually_exclusive=[("job", "python")],
        supports_check_mode=True,
    )
    try:
        check(module)
    except (SparkError, OSError) as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()
