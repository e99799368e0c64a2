"""The service spark-metrics, which keeps files in Prometheus's text format fresh for the node exporter.

They have what the exporter cannot tell of a Spark: its GPU, its rails, and which disk holds the models. They also have
what vLLM cannot tell of itself: each deployment's phase and incidents, and the use by key.
"""

from __future__ import annotations

import json
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from .._core import files
from .._core.errors import SparkError
from .._core.layout import Layout
from .._deploy import activity, certificate, status, store, units
from .._deploy.activity import Usage
from .._deploy.gateway_files import GatewayFiles
from .._deploy.store import Deployment
from .._host import gpu
from .._rdma import links
from .._schema.deployment import Cause
from .._schema.status import Phase, Service
from .store import MonitoringFiles

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


@dataclass(frozen=True)
class Metric:
    """A counter if its name ends in _total, and otherwise a gauge."""

    name: str
    help: str

    def __call__(self, value: float | None, /, **labels: str) -> Sample:
        return Sample(self, value, labels)


@dataclass(frozen=True)
class Sample:
    """One with no value is left out, since a zero would be a measurement."""

    metric: Metric
    value: float | None
    labels: Mapping[str, str] = field(default_factory=dict)


def render(samples: Iterable[Sample]) -> str:
    families: dict[Metric, list[str]] = {}
    for sample in samples:
        if sample.value is not None:
            labels = ",".join(f'{name}="{value.translate(_ESCAPES)}"' for name, value in sample.labels.items())
            number = int(sample.value) if isinstance(sample.value, bool) else sample.value
            families.setdefault(sample.metric, []).append(f"{sample.metric.name}{labels and f'{{{labels}}}'} {number}")
    lines = []
    for metric, rows in families.items():
        kind = "counter" if metric.name.endswith("_total") else "gauge"
        lines += [f"# HELP {metric.name} {metric.help}", f"# TYPE {metric.name} {kind}", *rows]
    # A lone surrogate would cost the whole file.
    return "".join(f"{line}\n" for line in lines).encode(errors="replace").decode()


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


def of_rails(rails: Mapping[str, str], root: Path = links.SYS) -> Iterator[Sample]:
    """Yield the state and the counters of the planned rails. A card that has lost its cable can vanish from sysfs."""
    for rail, device in rails.items():
        yield _RAIL_UP(links.read_attribute(root / "class/net" / rail / "carrier") == "1", rail=rail)
        port = root / "class/infiniband" / device / "ports/1"
        for direction, name in _TRAFFIC.items():
            words = links.read_number(port / name)
            yield _ROCE_BYTES(words and words * _BYTES_IN_A_WORD, rail=rail, direction=direction)
        for metric, names in _COUNTERS.items():
            yield from (metric(links.read_number(port / name), rail=rail, counter=Path(name).name) for name in names)


def of_disk(folder: str) -> Iterator[Sample]:
    yield _DISK_FREE(shutil.disk_usage(folder).free)


_PHASE = Metric("sparks_deployment_phase", "1 for the phase that the deployment is in, as its leader sees it.")
_INCIDENTS = Metric("sparks_deployment_restarts_total", "Starts and servers that ended unasked, by cause.")
_REQUESTS = Metric("sparks_key_requests_total", "Requests that a model worked on, by the key's name.")
_TOKENS = Metric("sparks_key_tokens_total", "Tokens of those requests.")
_EXPIRY = Metric("sparks_certificate_expiry_timestamp_seconds", "When the gateway's certificate expires.")

# With no supervisor: by --tags stop, or else.
_STOPPED, _DOWN = "stopped", "down"
_PHASES = (*(phase.value for phase in Phase if phase is not Phase.FORMED), _STOPPED, _DOWN)


def of_deployments(layout: Layout) -> Iterator[Sample]:
    """Yield the phase and the incidents of each deployment that this node leads.

    Every series is there from the start, so that its first rise shows.
    """
    for deployment in store.deployments(layout):
        setup = deployment.setup(deployment.slots().active)
        if not setup or setup.rank:
            continue
        now, counts = _phase(deployment), status.incidents(deployment).counts
        yield from (_PHASE(phase == now, deployment=deployment.name, phase=phase) for phase in _PHASES)
        for cause in (cause for cause in Cause if cause.reported is cause):
            yield _INCIDENTS(counts.get(cause.value, 0), deployment=deployment.name, cause=cause.value)


def _phase(deployment: Deployment) -> str:
    if not (units.FOLDER / "multi-user.target.wants" / deployment.unit(Service.VLLM)).is_symlink():
        return _STOPPED
    if deployment.slots().is_on_trial:
        return Phase.TUNING.value
    if running := status.read(deployment, Service.VLLM):
        return running.phase.value
    return Phase.FAILED.value if status.restarts(deployment).gave_up else _DOWN


def of_keys(layout: Layout, names: Iterable[str]) -> Iterator[Sample]:
    for key, used in activity.summed(dict.fromkeys(names, Usage()), activity.read_usage(layout)).items():
        yield _REQUESTS(used.requests, key=key)
        yield _TOKENS(used.prompt_tokens, key=key, kind="prompt")
        yield _TOKENS(used.completion_tokens, key=key, kind="completion")


def of_certificate(layout: Layout) -> Iterator[Sample]:
    """Yield when the gateway's certificate expires. A run that cannot put one in force puts the old file back."""
    paths = GatewayFiles(layout)
    if (gateway := paths.load()) and gateway.has_tls:
        yield _EXPIRY(certificate.read(files.read(paths.certificate)).expires)


def targets(layout: Layout) -> str:
    """Return the gateway's back ends for Prometheus's file discovery. So it follows a rollback as the gateway does."""
    gateway = GatewayFiles(layout).load()
    names = {f"{one.address}:{one.port}": one.deployment for one in reversed(gateway.backends if gateway else [])}
    return json.dumps([{"targets": [at], "labels": {"deployment": name}} for at, name in sorted(names.items())])


Source = Callable[[], Iterable[Sample]]
INTERVAL_S = 5
_SUCCESS = Metric("sparks_collector_success", "Whether this source could be read. If not, spark-metrics logs why.")


def sources(paths: MonitoringFiles) -> dict[str, Source]:
    layout, monitored = paths.layout, paths.load()

    def discover() -> list[Sample]:
        files.write(paths.targets, targets(layout))
        return []

    of_leader: dict[str, Source] = {"targets": discover, "certificate": lambda: of_certificate(layout)}
    return {
        "deployments": lambda: of_deployments(layout),
        "keys": lambda: of_keys(layout, monitored.keys),
        "rails": lambda: of_rails(monitored.rails),
        "disk": lambda: of_disk(layout.data_dir),
        **({"gpu": of_gpu} if monitored.has_gpu else {}),
        **(of_leader if monitored.prometheus_port else {}),
    }


def collect(name: str, source: Source) -> tuple[str, str]:
    """Return the text of a source's file, and its error if any. One that fails shows no old values."""
    try:
        return render([*source(), _SUCCESS(True, source=name)]), ""
    except (OSError, SparkError) as error:
        return render([_SUCCESS(False, source=name)]), str(error)


def _keep_fresh(paths: MonitoringFiles, name: str, source: Source) -> NoReturn:
    path, said = paths.collected / f"{name}.prom", ""
    while True:
        text, error = collect(name, source)
        if not files.write(path, text):
            path.touch()  # an alert goes by its age
        if error != said:
            print(f"{name}: {error or 'it can be read again'}", flush=True)
        said = error
        time.sleep(INTERVAL_S)


def main(arguments: list[str]) -> int:
    paths = MonitoringFiles(Layout(*arguments))
    # A thread for each, since nvidia-smi hangs just when the others have most to tell.
    threads = [
        threading.Thread(target=_keep_fresh, args=(paths, *source), daemon=True) for source in sources(paths).items()
    ]
    for thread in threads:
        thread.start()
    while all(thread.is_alive() for thread in threads):
        time.sleep(INTERVAL_S)
    return 1
