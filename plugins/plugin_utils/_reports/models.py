"""The stored models as a table, with what pruning would do."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ...module_utils._transfer.progress import amount
from .._core.context import Context
from .._models import pruning, stock
from .._models.pruning import Removal
from .._models.stock import Copy, Item, Stock
from .._settings.sources import Prune


@dataclass(frozen=True)
class ModelsReport:
    """`setting` is the value of model_sync_prune that `removals` are for."""

    stock: Stock
    removals: dict[str, Removal]
    setting: str

    @property
    def stored(self) -> list[Item]:
        return [item for item in self.stock.items if item.copies]

    def public(self) -> dict[str, Any]:
        pruned = {host: {"folders": list(one.labels), "frees_bytes": one.frees} for host, one in self.removals.items()}
        return {
            "models": [
                {
                    "id": item.id,
                    "revision": item.revision,
                    "folder": item.folder,
                    "nodes": {host: _public(copy) for host, copy in item.copies.items()},
                }
                for item in self.stored
            ],
            "free_bytes": self.stock.free,
            "missing": self.stock.missing,
            "prune": None if self.stock.doubt else pruned,
        }


def _public(copy: Copy) -> dict[str, Any]:
    return {"bytes": copy.size, "frees_bytes": copy.frees, "whole": copy.is_whole, "used_by": copy.uses}


def gather(ctx: Context) -> ModelsReport:
    """Of pruning all that is unused, unless model_sync_prune names models that are still there."""
    found, names = stock.take(ctx), ctx.settings.model_sync_prune.names
    removals, findings = pruning.plan(found, Prune(unused=not names, names=names))
    ctx.findings += findings
    if names and not removals and all(finding.severity != "error" for finding in findings):
        names, removals = [], pruning.plan(found, Prune(unused=True))[0]
    return ModelsReport(found, removals, ",".join(name.key for name in names) or "true")


def lines(report: ModelsReport) -> Iterator[str]:
    found, hosts = report.stock, list(report.stock.free)
    rows = [["Model", "Revision", *hosts, "Used by"]]
    for item in report.stored:
        rows.append([item.id, item.revision, *(_size(item.copies.get(host)) for host in hosts), _uses(item, found)])
    rows.append(["Free disk", "", *(amount(found.free[host]) for host in hosts), ""])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, widths, "<<" + ">" * len(hosts) + "<", strict=True)
        yield "  ".join(f"{cell:{side}{width}}" for cell, width, side in cells).rstrip()
    if not report.stored:
        yield "No model is stored."
    elif found.doubt:
        yield f"What pruning would free cannot be told now. {found.doubt}"
    else:
        yield from _pruning(report.removals, report.setting)


def _size(copy: Copy | None) -> str:
    return "-" if copy is None else f"{'' if copy.is_whole else 'partial, '}{amount(copy.size)}"


def _uses(item: Item, found: Stock) -> str:
    idle = [host for host, copy in item.copies.items() if not copy.uses]
    nothing = "nothing known" if found.doubt else "nothing"
    return "; ".join([*item.uses, *([f"{nothing} on {', '.join(idle)}"] if idle else [])]) if item.uses else nothing


def _pruning(removals: Mapping[str, Removal], setting: str) -> Iterator[str]:
    if not removals:
        yield "Pruning would remove nothing."
        return
    yield f"To prune, run with: --tags model_sync -e model_sync_prune={shlex.quote(setting)}"
    yield from pruning.preview(removals)
    if setting == "true":
        yield "To remove one model, give its name in place of true."
