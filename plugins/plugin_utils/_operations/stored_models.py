"""The stored models as a table, with what pruning would do."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping

from ...module_utils._transfer.progress import amount
from .._cluster import model_store
from .._cluster.model_store import Copy, ModelsReport, Removal, StoredModel, StoredModels
from .._core import wording


def lines(report: ModelsReport) -> Iterator[str]:
    found, hosts = report.stock, list(report.stock.free)
    rows = [["Model", "Revision", *hosts, "Used by"]]
    for item in report.stored:
        rows.append([item.id, item.revision, *(_size(item.copies.get(host)) for host in hosts), _uses(item, found)])
    rows.append(["Free disk", "", *(amount(found.free[host]) for host in hosts), ""])
    yield from wording.text_table(rows, right=range(2, 2 + len(hosts)))
    if not report.stored:
        yield "No model is stored."
    elif found.doubt:
        yield f"What pruning would free cannot be told now. {found.doubt}"
    else:
        yield from _pruning(report.removals, report.setting)


def _size(copy: Copy | None) -> str:
    return "-" if copy is None else f"{'' if copy.is_whole else 'partial, '}{amount(copy.size)}"


def _uses(item: StoredModel, found: StoredModels) -> str:
    idle = [host for host, copy in item.copies.items() if not copy.uses]
    nothing = "nothing known" if found.doubt else "nothing"
    return "; ".join([*item.uses, *([f"{nothing} on {', '.join(idle)}"] if idle else [])]) if item.uses else nothing


def _pruning(removals: Mapping[str, Removal], setting: str) -> Iterator[str]:
    if not removals:
        yield "Pruning would remove nothing."
        return
    yield f"To prune, run with: --tags model_sync -e model_sync_prune={shlex.quote(setting)}"
    yield from model_store.preview(removals)
    if setting == "true":
        yield "To remove one model, give its name in place of true."
