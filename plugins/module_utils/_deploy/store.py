"""A deployment on this node: the names of its units, and its files."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .._core import files, records
from .._core.errors import SparkError
from .._core.layout import Layout
from .._core.records import DamagedFileError
from .._schema.deployment import DEFAULT, Policy, Setup, Slots
from .._schema.status import Service

FORMAT = 2


def unit_name(deployment: str, service: Service) -> str:
    """Return a unit's name. The default deployment has the plain ones, since journalctl finds a unit by no alias."""
    return f"spark-{service.value}{'' if deployment == DEFAULT else f'@{deployment}'}.service"


@dataclass(frozen=True)
class Deployment:
    layout: Layout
    name: str = DEFAULT

    def __post_init__(self) -> None:
        # It is part of a unit's name, and of the path of Ray's sockets.
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,15}", self.name):
            raise SparkError(f"{self.name[:40]!r} cannot name a deployment. Use up to 16 of a-z, 0-9, _ and -.")

    def unit(self, service: Service) -> str:
        return unit_name(self.name, service)

    @property
    def units(self) -> list[str]:
        return [self.unit(Service.VLLM), self.unit(Service.RAY)]

    @property
    def folder(self) -> Path:
        return self.layout.deployments / self.name

    @property
    def status_folder(self) -> Path:
        return self.layout.statuses / self.name

    @property
    def logs(self) -> Path:
        return self.layout.logs / ("" if self.name == DEFAULT else self.name)

    @property
    def slots_path(self) -> Path:
        return self.folder / "slots.json"

    @property
    def policy_path(self) -> Path:
        return self.folder / "policy.json"

    @property
    def setups_folder(self) -> Path:
        return self.folder / "setups"

    def setup_path(self, setup_id: str) -> Path:
        return self.setups_folder / f"{setup_id}.json"

    def slots(self) -> Slots:
        return records.load(self.slots_path, Slots, FORMAT) or Slots()

    def policy(self) -> Policy | None:
        return records.load(self.policy_path, Policy, FORMAT)

    def setup(self, setup_id: str) -> Setup | None:
        return records.load(self.setup_path(setup_id), Setup, FORMAT) if setup_id.isalnum() else None

    def setup_ids(self) -> list[str]:
        return sorted(path.stem for path in self.setups_folder.glob("*.json"))

    def setups(self) -> dict[str, Setup]:
        """Return the set-ups that can be read, by id."""
        found = {}
        for name in self.setup_ids():
            with suppress(DamagedFileError):
                if setup := self.setup(name):
                    found[name] = setup
        return found

    def active(self) -> Setup:
        if not (setup := self.setup(self.slots().active)):
            raise SparkError(f"{self.folder} holds no set-up to run. Run site.yml.")
        return setup

    def save_slots(self, slots: Slots) -> bool:
        return records.save(self.slots_path, slots, FORMAT)

    def save_policy(self, policy: Policy) -> bool:
        return records.save(self.policy_path, policy, FORMAT)

    def save_setup(self, setup: Setup) -> bool:
        """Store a set-up. Root acts on it, so the account may only read it."""
        return records.save(self.setup_path(setup.id), setup, FORMAT, mode=0o440, group=self.layout.user)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the lock on the slots, which both a run and the services' launcher change."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with files.locked(self.folder):
            yield


def deployments(layout: Layout) -> list[Deployment]:
    """Return the default deployment, whether it has anything stored or not, and all others that have."""
    names = sorted(path.parent.name for path in layout.deployments.glob("*/slots.json"))
    return [Deployment(layout, name) for name in dict.fromkeys([DEFAULT, *names])]


def setups_in_use(layout: Layout) -> list[Setup]:
    """Return the set-ups whose releases and models must be kept. Where the slots are damaged, that is all of them."""
    found = []
    for deployment in deployments(layout):
        stored = deployment.setups()
        try:
            names = deployment.slots().in_use
        except DamagedFileError:
            names = set(stored)
        found += [setup for name, setup in stored.items() if name in names]
    return found


def place_files(layout: Layout, setup: Setup) -> None:
    """Write the files that a set-up brings with it, such as a chat template.

    Each start does, so that neither a reboot nor going back to an earlier set-up needs a controller.
    """
    for path, content in setup.files.items():
        layout.files.mkdir(parents=True, exist_ok=True)
        for folder in (layout.files.parent, layout.files):
            folder.chmod(0o755)  # whatever the umask
        files.write(layout.files / Path(path).name, content, mode=0o440, group=layout.user)
