"""Why a server may be far slower than it should be, as far as a benchmark can see."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Mapping, Sequence

from ...module_utils._host import gpu
from ...module_utils._host.gpu import Activity
from ...module_utils._ops.deployment_facts import StoredSetup
from ...module_utils._ops.facts import NodeFacts
from .._core.wording import gib
from .comparison import flags

# Owners lose about 1% at the first. A busy GB10 runs near 2400 MHz, where its power cap holds it.
_HARMLESS_CAP_MHZ, _LOW_MHZ = 2200, 1800
_THROTTLES = {
    "sw_thermal_slowdown": "heat",
    "hw_thermal_slowdown": "heat",
    "hw_power_brake_slowdown": "its power supply",
}


def likely(
    setup: StoredSetup, facts: Mapping[str, NodeFacts], arguments: Sequence[str], watched: Sequence[Activity]
) -> list[str]:
    """Return a sentence with its fix for each. `watched` has samples of the first node's GPU, taken under the load."""
    first, nodes = setup.hosts[0], {host: facts[host] for host in setup.hosts if host in facts}
    busy = [now for now in watched if gpu.is_busy(now)]
    return [
        *(f"{first}: {cause}" for cause in _of_gpu(busy, nodes[first].system.clock_cap_mhz)),
        *(f"{host}: {cause}" for host, node in nodes.items() for cause in _of_node(node, len(setup.hosts) > 1)),
        *_of_setup(setup, flags(arguments)),
    ]


def _of_gpu(busy: Sequence[Activity], cap: int) -> Iterator[str]:
    clock = statistics.median([now.clock_mhz for now in busy if now.clock_mhz] or [0])
    held = {why for now in busy for reason, why in _THROTTLES.items() if now.throttles.get(reason)}
    if 2 * sum(map(gpu.is_stuck, busy)) > len(busy):
        yield f"the GPU is stuck at {clock:.0f} MHz. Shut down, unplug the power supply for a minute, and start."
    elif held:
        hottest = max(now.temperature_c or 0 for now in busy)
        fix = f"Give it more air, or set spark_gpu_clock_mhz={_HARMLESS_CAP_MHZ}."
        yield f"the GPU was slowed by {' and '.join(sorted(held))}, at up to {hottest:.0f} C. {fix}"
    elif 0 < clock < min(_LOW_MHZ, 0.9 * (cap or _HARMLESS_CAP_MHZ)):
        yield f"the GPU ran at {clock:.0f} MHz. If another program has capped it, `sudo nvidia-smi -rgc` lifts that."


def _of_node(node: NodeFacts, uses_fabric: bool) -> Iterator[str]:
    if 0 < (cap := node.system.clock_cap_mhz) < _HARMLESS_CAP_MHZ:
        yield f"spark_gpu_clock_mhz caps the GPU at {cap} MHz. Raise it to {_HARMLESS_CAP_MHZ}."
    for rival in node.system.rivals:
        yield f"{rival.kind} (pid {rival.pid}) holds {gib(rival.memory)}, and may be at work. To stop it: {rival.stop}"
    if uses_fabric and node.proof:
        if node.proof.all_reduce.transport == "socket":
            yield "the ranks talk over TCP, and not RDMA. Set spark_transport=roce."
        yield from (f"the fabric's last proof warned: {warning}" for warning in node.proof.warnings)


def _of_setup(setup: StoredSetup, given: Mapping[str, str]) -> Iterator[str]:
    for choice in setup.safer:
        yield f"After a failed start, it runs {choice.description}. --tags logs has that failure."
    if "--enforce-eager" in given and not any(choice.flag == "--enforce-eager" for choice in setup.safer):
        yield "It runs in eager mode, which costs a third or more. --tags plan shows who asks for --enforce-eager."
    if given.get("--pipeline-parallel-size", "1") != "1":
        yield "Its pipeline stages take turns on one stream. --tags tune tries tensor parallelism."
