"""What the node exporter cannot tell of a Spark: its GPU, its rails, and which disk holds the models."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from .._host import gpu
from .._rdma import sysfs
from .exposition import Metric, Sample

# A GB10 reports no memory of its own: node_memory_* covers both processors.
_UTILIZATION = Metric("sparks_gpu_utilization_ratio", "The part of the last moment in which a kernel ran.")
_CLOCK = Metric("sparks_gpu_clock_hertz", "The clock of the GPU's multiprocessors.")
_POWER = Metric("sparks_gpu_power_watts", "The GPU's power draw.")
_TEMPERATURE = Metric("sparks_gpu_temperature_celsius", "The GPU's temperature.")
_THROTTLED = Metric("sparks_gpu_throttled", "Whether the clock is held down for this reason.")
_STUCK = Metric("sparks_gpu_clock_stuck", "Whether the GPU is busy, yet in its low power state.")
_RAIL_UP = Metric("sparks_rail_up", "Whether the rail has a carrier.")
_ROCE_BYTES = Metric("sparks_roce_bytes_total", "RDMA traffic, which the interface's own counters leave out.")
_ROCE_ERRORS = Metric("sparks_roce_errors_total", "Damaged and lost packets, and lost links, by the driver's counter.")
_ROCE_CONGESTION = Metric("sparks_roce_congestion_total", "Congestion marks and notices, by the driver's counter.")
_DISK_FREE = Metric("sparks_data_disk_free_bytes", "Free space on the disk that holds the models.")

_BYTES_IN_A_WORD = 4
_TRAFFIC = {"receive": "counters/port_rcv_data", "transmit": "counters/port_xmit_data"}
_COUNTERS = {
    _ROCE_ERRORS: (
        "counters/link_downed",
        "counters/port_rcv_errors",
        "counters/port_xmit_discards",
        "counters/symbol_error",
        "hw_counters/implied_nak_seq_err",
        "hw_counters/local_ack_timeout_err",
        "hw_counters/out_of_buffer",
        "hw_counters/out_of_sequence",
        "hw_counters/packet_seq_err",
        "hw_counters/rnr_nak_retry_err",
        "hw_counters/rx_icrc_encapsulated",
    ),
    _ROCE_CONGESTION: (
        "hw_counters/np_cnp_sent",
        "hw_counters/np_ecn_marked_roce_packets",
        "hw_counters/rp_cnp_handled",
    ),
}


def of_gpu() -> Iterator[Sample]:
    now = gpu.read_activity()
    yield _UTILIZATION(None if now.utilization is None else now.utilization / 100)
    yield _CLOCK(None if now.clock_mhz is None else now.clock_mhz * 1e6)
    yield _POWER(now.power_w)
    yield _TEMPERATURE(now.temperature_c)
    yield _STUCK(gpu.is_stuck(now))
    yield from (_THROTTLED(is_active, reason=reason) for reason, is_active in now.throttles.items())


def of_rails(rails: Mapping[str, str], root: Path = sysfs.SYS) -> Iterator[Sample]:
    """Yield the state and the counters of the planned rails. A card that has lost its cable can vanish from sysfs."""
    for rail, device in rails.items():
        yield _RAIL_UP(sysfs.read(root / "class/net" / rail / "carrier") == "1", rail=rail)
        port = root / "class/infiniband" / device / "ports/1"
        for direction, name in _TRAFFIC.items():
            words = sysfs.number(port / name)
            yield _ROCE_BYTES(words and words * _BYTES_IN_A_WORD, rail=rail, direction=direction)
        for metric, names in _COUNTERS.items():
            yield from (metric(sysfs.number(port / name), rail=rail, counter=Path(name).name) for name in names)


def of_disk(folder: str) -> Iterator[Sample]:
    yield _DISK_FREE(shutil.disk_usage(folder).free)
