"""Prometheus's text format."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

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
