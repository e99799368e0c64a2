"""Brings a deployment's stored files to a state that a switch can begin from."""

from __future__ import annotations

from contextlib import nullcontext, suppress
from dataclasses import replace

from .._core import account, files
from .._core.records import DamagedFileError
from .._schema.deployment import DEFAULT, LOOPBACK, Policy, Slots
from .._schema.status import Phase, Service
from . import format_1, status
from .managed import Diff, File, FileSet
from .store import FORMAT, Deployment


def migrate(deployment: Deployment) -> bool:
    """Copy format 1 to format 2. The slots come last, so until then every reader still takes format 1."""
    if not deployment.is_format_1:
        return False
    for setup in deployment.setups().values():
        deployment.save_setup(setup)
    policy = None
    with suppress(DamagedFileError):
        policy = deployment.policy()
    deployment.save_policy(policy or Policy())
    deployment.save_slots(_slots(deployment))
    return True


def move_behind_gateway(deployment: Deployment, port: int) -> None:
    """Set-ups from before the gateway listen where it does. They get this port, and the launcher's runtime."""
    with deployment.locked():
        migrate(deployment)
        for setup in deployment.setups().values():
            if not setup.gateway and setup.rank == 0:
                deployment.save_setup(replace(setup, gateway=setup.host, api_host=LOOPBACK, api_port=port, runtime=""))


def remove_format_1(deployment: Deployment) -> None:
    """Only once its services have ended, since they read these files."""
    if deployment.name == DEFAULT and not deployment.is_format_1:
        for path in format_1.paths(deployment.layout):
            files.remove(path)
        account.remove_folder(format_1.status_folder(deployment.layout))


def mend(deployment: Deployment, *, check_mode: bool) -> Diff:
    """Write damaged slots anew, and remove damaged set-ups."""
    with nullcontext() if check_mode else deployment.locked():
        if not check_mode:
            migrate(deployment)
        lost = sorted(set(deployment.setup_ids()) - set(deployment.setups()))
        listed = [File.absent(deployment.setup_path(name)) for name in lost]
        if not _has_slots(deployment):
            listed.append(replace(File.of_record(deployment.slots_path, _slots(deployment), FORMAT), shown=_hidden))
        return FileSet(listed).write(check_mode=check_mode)


def _hidden(_: str) -> str:
    return "which set-ups run and have served"


def _has_slots(deployment: Deployment) -> bool:
    with suppress(DamagedFileError):
        deployment.slots()
        return deployment.slots_path.exists()
    return False


def _slots(deployment: Deployment) -> Slots:
    """Where they are lost, what runs now is all that is known."""
    with suppress(DamagedFileError):
        if deployment.slots_path.exists():
            return deployment.slots()
    running = status.read(deployment, Service.VLLM)
    slots = Slots(running.setup if running else "")
    return replace(slots, good=slots.active) if running and running.phase is Phase.SERVING else slots
