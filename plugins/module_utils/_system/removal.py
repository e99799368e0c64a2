"""Taking the collection off a node. Only what it made is removed, and a folder only once that leaves it empty."""

from __future__ import annotations

import shutil
from contextlib import suppress
from pathlib import Path

from .._build.store import history_path
from .._core import jobs, proc, systemd
from .._core.layout import Layout
from .._fabric.change import backups
from .._models import store
from .._nccl.look import record_path as proof_path
from .._serve import board, launch, setups, units
from . import host, needrestart


def remove(layout: Layout, purge_models: bool, check_mode: bool) -> bool:
    paths = [
        *(units.FOLDER / name for name in (units.RAY, units.VLLM)),
        *(layout.current, layout.previous, layout.releases, layout.runtime, needrestart.FILE),
        *(Path(layout.config_dir, name) for name in (setups.KEY, setups.TOKEN, setups.CHOICE, setups.POLICY)),
        *(layout.setups, layout.cache, layout.jobs, layout.logs, layout.home),
        *(proof_path(layout), history_path(layout), launch.SHORT_LOGS, board.FOLDER, jobs.FOLDER),
        *([store.holds_folder(layout)] if purge_models else []),
    ]
    present = [path for path in paths if path.is_symlink() or path.exists()]
    models = store.survey(layout) if purge_models else {}
    # Kept models keep their owner, whose number another account could get.
    account = host.account(layout.user) if purge_models or not any(layout.models.glob("*")) else None
    ours = bool(account and account["home"] == str(layout.home))
    if not check_mode:
        systemd.ctl("stop", jobs.unit_name("*"))
        store.remove(layout, models)
        for path in present:
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        for folder in (
            str(backups(layout)),
            *reversed(layout.folders()),
            *map(str, list(needrestart.FILE.parents)[:2]),
        ):
            with suppress(OSError):
                Path(folder).rmdir()
        systemd.ctl("daemon-reload")
        if ours:
            proc.run(["userdel", layout.user])
    return bool(present or models or ours)
