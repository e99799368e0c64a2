"""The service spark-metrics: keeps text files fresh for the node exporter."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable
from typing import NoReturn

from .._core import files
from .._core.errors import SparkError
from .._core.layout import Layout
from . import hardware, serving
from .exposition import Metric, Sample, render
from .store import MonitoringFiles

Source = Callable[[], Iterable[Sample]]
INTERVAL_S = 5
_SUCCESS = Metric("sparks_collector_success", "Whether this source could be read. If not, spark-metrics logs why.")


def sources(paths: MonitoringFiles) -> dict[str, Source]:
    layout, monitored = paths.layout, paths.load()

    def discover() -> list[Sample]:
        files.write(paths.targets, serving.targets(layout))
        return []

    of_leader: dict[str, Source] = {"targets": discover, "certificate": lambda: serving.of_certificate(layout)}
    return {
        "deployments": lambda: serving.of_deployments(layout),
        "keys": lambda: serving.of_keys(layout, monitored.keys),
        "rails": lambda: hardware.of_rails(monitored.rails),
        "disk": lambda: hardware.of_disk(layout.data_dir),
        **({"gpu": hardware.of_gpu} if monitored.has_gpu else {}),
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
