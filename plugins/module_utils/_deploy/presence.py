"""What a node stores for a deployment, and a stamp by which a run sees that all of it is in place."""

from __future__ import annotations

import json
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace

from .._core import files
from .._core.errors import SparkError
from .._core.records import DamagedFileError
from .._host import firewall
from .._schema.deployment import Policy, Setup, Slots
from .._schema.status import Phase, Service
from . import managed, status, units
from .managed import Diff, File, FileSet
from .store import FORMAT, Deployment

# The rest of a set-up can hold an owner's secrets.
_SHOWN_OF_A_SETUP = ("model", "release", "runtime", "gateway", "firewall", "peers")


@dataclass(frozen=True)
class DeploymentContents(managed.Contents):
    """What a node stores for a deployment. What is None stays as it is."""

    units: dict[str, str] = field(default_factory=dict)
    policy: Policy | None = None
    setup: Setup | None = None

    def file_set(self, deployment: Deployment) -> FileSet:
        listed = [File.of_record(deployment.policy_path, self.policy, FORMAT)] if self.policy else []
        if self.setup:
            file = File.of_record(deployment.setup_path(self.setup.id), self.setup, FORMAT)
            listed.append(replace(file, mode=0o440, group=deployment.layout.user, shown=_outline))
        return FileSet(listed, self.units)


def ensure(deployment: Deployment, contents: DeploymentContents, *, check_mode: bool) -> Diff:
    """Store the contents and mend what is damaged. None of this disturbs a running server."""
    diff = _mend(deployment, check_mode=check_mode)
    diff += contents.file_set(deployment).write(check_mode=check_mode)
    running = units.running_setup(deployment)
    # A running set-up can have new peers, and an owner's `nft flush ruleset` takes the table along.
    if running and running.firewall and (diff or not firewall.is_loaded()):
        if not check_mode:
            units.load_firewall(deployment.layout, {})
        return diff or managed.change(firewall.TABLE, "not loaded", "loaded")
    return diff


def stamp(deployment: Deployment) -> str:
    """Return the stamp of the stored contents, or nothing where `ensure` would have work to do even for those."""
    with suppress(SparkError):
        texts = {name: files.read(units.FOLDER / name) for name in deployment.units}
        stored = DeploymentContents(texts, deployment.policy(), deployment.active())
        if not ensure(deployment, stored, check_mode=True):
            return stored.stamp
    return ""


def _mend(deployment: Deployment, *, check_mode: bool) -> Diff:
    """Remove damaged set-ups, and write lost slots anew. What runs now is then all that is known."""
    with nullcontext() if check_mode else deployment.locked():
        lost = sorted(set(deployment.setup_ids()) - set(deployment.setups()))
        listed = [File.absent(deployment.setup_path(name)) for name in lost]
        if not _has_slots(deployment):
            running = status.read(deployment, Service.VLLM)
            active = running.setup if running else ""
            slots = Slots(active, good=active if running and running.phase is Phase.SERVING else "")
            file = File.of_record(deployment.slots_path, slots, FORMAT)
            listed.append(replace(file, shown=lambda text: text if text == file.text else "damaged"))
        return FileSet(listed).write(check_mode=check_mode)


def _has_slots(deployment: Deployment) -> bool:
    with suppress(DamagedFileError):
        deployment.slots()
        return deployment.slots_path.exists()
    return False


def _outline(text: str) -> str:
    """Return what a diff shows of a stored set-up."""
    try:
        record = json.loads(text)
        return "".join(f"{name}: {record.get(name)}\n" for name in _SHOWN_OF_A_SETUP)
    except (ValueError, AttributeError):
        return "damaged"
