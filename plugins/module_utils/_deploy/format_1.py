"""Migrates what 0.1.0 has stored. Its one deployment had no gateway, and its records are format 2 less some fields."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from .._core import account, records
from .._core.layout import Layout
from .._schema.deployment import DEFAULT, LOOPBACK, Policy, Setup, Slots
from . import managed
from .managed import Diff, File, FileSet
from .store import FORMAT, Deployment

T = TypeVar("T")


def paths(layout: Layout) -> list[Path]:
    """Return root's files of format 1. The slots come last, since they tell that a migration is not finished."""
    names = ("policy.json", "setups", "choice.json")
    return [Path(layout.install_dir, "runtime.pyz"), *(Path(layout.config_dir, name) for name in names)]


def status_folder(layout: Layout) -> Path:
    return Path(layout.run_dir, "services")


def is_present(deployment: Deployment) -> bool:
    """Return whether `migrate` has work to do. 0.2.0 moved the files, and could leave a set-up without its gateway."""
    if deployment.name != DEFAULT:
        return False
    return paths(deployment.layout)[-1].exists() or not all(one.gateway for one in deployment.setups().values())


def migrate(deployment: Deployment, backend_port: int, *, check_mode: bool) -> Diff:
    """Store all as format 2, with each set-up behind the gateway. Its services must have ended, as they read these."""
    if not is_present(deployment):
        return []
    layout = deployment.layout
    _, policy, folder, slots = paths(layout)
    diff = managed.change("the set-ups, slots and policy of 0.1.0", "format 1", f"format 2, in {deployment.folder}")
    if not check_mode:
        with deployment.locked():
            if not deployment.slots_path.exists():
                for setup in filter(None, (_load(path, Setup) for path in folder.glob("*.json"))):
                    deployment.save_setup(replace(setup, model_folders=_model_folders(layout, setup)))
                deployment.save_policy(_load(policy, Policy) or Policy())
                deployment.save_slots(_load(slots, Slots) or Slots())
            for setup in (setup for setup in deployment.setups().values() if not setup.gateway):
                deployment.save_setup(replace(setup, gateway=setup.hosts[0], api_host=LOOPBACK, api_port=backend_port))
        account.remove_folder(status_folder(layout))
    # The units go too, since they name the runtime. The next start writes them anew.
    diff += FileSet(units=dict.fromkeys(deployment.units, "")).write(check_mode=check_mode)
    return diff + FileSet(list(map(File.absent, paths(layout)))).write(check_mode=check_mode)


def _load(path: Path, kind: type[T]) -> T | None:
    """Return a record, or None if it is damaged."""
    with suppress(records.DamagedFileError):
        return records.load(path, kind, FORMAT)
    return None


def _model_folders(layout: Layout, setup: Setup) -> list[str]:
    """Return the models that a set-up uses. Format 1 named them only inside the command line, or a variable."""
    text = "\n".join([*setup.arguments, *setup.env.values()])
    return sorted(str(path) for path in layout.models.glob("[!.]*") if str(path) in text)
