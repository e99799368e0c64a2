"""Taking the collection off a node."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .._core import account, files, jobs, proc, systemd
from .._core.call import Call, Result
from .._deploy import format_1, gateway, managed, secrets, store, units
from .._fabric.change import backups
from .._host import host, needrestart
from .._models import store as models
from .._monitoring import services as monitoring
from .._nccl import stored_proof
from .._releases.store import history_path


@dataclass(frozen=True)
class Removal:
    purge_models: bool


def remove(call: Call, removal: Removal) -> Result:
    """Remove only what the collection has made, and a folder only once that leaves it empty."""
    layout, purge = call.layout, removal.purge_models
    accounts = [
        *(layout.releases, layout.cache, layout.logs, layout.home, format_1.status_folder(layout)),
        *layout.statuses.glob("*"),
        *filter(Path.is_dir, jobs.FOLDER.glob("*")),
    ]
    roots = [
        *(units.FOLDER / unit for deployment in store.deployments(layout) for unit in deployment.units),
        *(layout.current, layout.previous, layout.runtimes, layout.deployments, needrestart.FILE),
        *(secrets.path(layout, name) for name in (*secrets.NAMES, secrets.ACCESS)),
        secrets.past_path(layout),
        *format_1.paths(layout),
        *(stored_proof.path(layout), history_path(layout), layout.jobs),
        *(layout.short_logs, layout.statuses, layout.files, jobs.FOLDER),
        *([models.holds_folder(layout)] if purge else []),
    ]
    present = [path for path in (*accounts, *roots) if path.is_symlink() or path.exists()]
    stored = models.names(layout) if purge else []
    # Kept models keep their owner, whose number another account could get.
    user = host.account(layout.user) if purge or not any(layout.models.glob("*")) else None
    ours = bool(user and user.home == str(layout.home))
    diff = gateway.remove(layout, check_mode=call.check_mode)
    diff += monitoring.remove(layout, with_history=True, check_mode=call.check_mode)
    going = [*present, *(layout.models / name for name in stored), *([f"the account {layout.user}"] if ours else [])]
    diff += managed.change("all else that the collection has made", "\n".join(map(str, going)), "") if going else []
    if not call.check_mode:
        systemd.ctl("stop", jobs.unit_name("*"))
        with account.as_owner_of(layout.models):
            models.remove(layout, stored)
        for path in present:
            (account.remove_folder if path in accounts else files.remove)(path)
        for folder in (backups(layout), *map(Path, reversed(layout.folders())), *list(needrestart.FILE.parents)[:2]):
            with suppress(OSError):
                folder.rmdir()
        systemd.ctl("daemon-reload")
        if ours:
            proc.run(["userdel", layout.user])
    return managed.result(call, diff)
