"""Gives a node the folders and the runtime that all other work needs, and takes the collection off it again."""

from __future__ import annotations

import base64
import os
import pwd
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .._core import account, files, jobs, proc, systemd
from .._core.call import Call, Result
from .._deploy import format_1, gateway, managed, secrets, store, units
from .._deploy.managed import File, FileSet
from .._fabric.change import backups
from .._host import host
from .._models import store as models
from .._monitoring import services as monitoring
from .._nccl import stored_proof
from .._releases.store import history_path


@dataclass(frozen=True)
class BaseRequest:
    runtime: str  # the archive, in base64


def prepare(call: Call, base: BaseRequest) -> Result:
    """Make the folders, and give the runtime a file of its own, so that code which runs from another is undisturbed."""
    wrong = {Path(folder): owner for folder, owner in call.layout.folders().items() if host.owner_of(folder) != owner}
    diff = []
    for folder, owner in wrong.items():
        before = f"a folder of {host.owner_of(str(folder))}" if folder.exists() else ""
        diff += managed.change(folder, before, f"a folder of {owner}")
    if not call.check_mode:
        os.umask(0o022)  # the account must get through every parent
        for folder, owner in wrong.items():
            account = pwd.getpwnam(owner)
            folder.mkdir(parents=True, exist_ok=True)
            os.chown(folder, account.pw_uid, account.pw_gid)
    runtime = File(call.layout.runtime, base64.b64decode(base.runtime), shown=lambda _: "damaged")
    diff += FileSet([runtime, File(host.NEEDRESTART_FILE, host.NEEDRESTART_TEXT)]).write(check_mode=call.check_mode)
    return managed.result(call, diff)


@dataclass(frozen=True)
class UninstallRequest:
    purge_models: bool


def uninstall(call: Call, removal: UninstallRequest) -> Result:
    """Remove only what the collection has made, and a folder only once that leaves it empty."""
    layout, purge = call.layout, removal.purge_models
    accounts = [
        *(layout.releases, layout.cache, layout.logs, layout.home, format_1.status_folder(layout)),
        *layout.statuses.glob("*"),
        *filter(Path.is_dir, jobs.FOLDER.glob("*")),
    ]
    roots = [
        *(units.FOLDER / unit for deployment in store.deployments(layout) for unit in deployment.units),
        *(layout.current, layout.previous, layout.runtimes, layout.deployments, host.NEEDRESTART_FILE),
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
    user = host.find_account(layout.user) if purge or not any(layout.models.glob("*")) else None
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
        for folder in (
            backups(layout),
            *map(Path, reversed(layout.folders())),
            *list(host.NEEDRESTART_FILE.parents)[:2],
        ):
            with suppress(OSError):
                folder.rmdir()
        systemd.ctl("daemon-reload")
        if ours:
            proc.run(["userdel", layout.user])
    return managed.result(call, diff)
