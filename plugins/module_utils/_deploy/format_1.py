"""Where format 1 kept its one deployment. Its records are those of format 2, less some fields."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from .._core import records
from .._core.layout import Layout
from .._schema.deployment import Failure, Setup
from .._schema.status import Restarts


@dataclass(frozen=True)
class _Restarts:
    row: int = 0
    total: int = 0
    reason: str = ""
    counted: bool = False
    time: float = 0
    gave_up: bool = False


def slots_path(layout: Layout) -> Path:
    return Path(layout.config_dir, "choice.json")


def policy_path(layout: Layout) -> Path:
    return Path(layout.config_dir, "policy.json")


def setups_folder(layout: Layout) -> Path:
    return Path(layout.config_dir, "setups")


def status_folder(layout: Layout) -> Path:
    return Path(layout.run_dir, "services")


def paths(layout: Layout) -> list[Path]:
    """What root owns of it."""
    return [slots_path(layout), policy_path(layout), setups_folder(layout), Path(layout.install_dir, "runtime.pyz")]


def is_present(layout: Layout) -> bool:
    return slots_path(layout).exists()


def completed(layout: Layout, setup: Setup) -> Setup:
    """Format 1 named a model's folder only inside the command line, or a variable."""
    text = "\n".join([*setup.arguments, *setup.env.values()])
    return replace(setup, model_folders=sorted(str(path) for path in layout.models.glob("[!.]*") if str(path) in text))


def restarts(layout: Layout) -> Restarts:
    old = records.load_untrusted(status_folder(layout) / "restarts.json", _Restarts, 1) or _Restarts()
    failure = Failure(old.reason) if old.reason else None
    return Restarts(0, old.row, old.total, failure, old.counted, old.time, old.gave_up)
