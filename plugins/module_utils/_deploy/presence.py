"""What a node stores for a deployment, and a stamp by which a run sees that all of it is in place."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field

from .._core import codec, files
from .._core.digest import digest
from .._core.errors import SparkError
from .._host import firewall
from .._schema.deployment import Policy, Setup
from . import repair, units
from .store import Deployment


@dataclass(frozen=True)
class Contents:
    """What is None stays as it is. `units` has each unit's text by its name."""

    units: dict[str, str] = field(default_factory=dict)
    policy: Policy | None = None
    setup: Setup | None = None

    @property
    def stamp(self) -> str:
        return digest(codec.encode(self))


def ensure(deployment: Deployment, contents: Contents, *, check_mode: bool) -> bool:
    """Returns whether anything differed. Nothing of this disturbs a running server."""
    changed = [check_mode and deployment.is_format_1]
    if not check_mode:
        with deployment.locked():
            changed += [repair.migrate(deployment), repair.mend(deployment)]
    changed.append(units.install(contents.units, check_mode=check_mode))
    if contents.policy:
        changed.append(deployment.save_policy(contents.policy, check_mode=check_mode))
    if contents.setup:
        changed.append(deployment.save_setup(contents.setup, check_mode=check_mode))
    running = units.running_setup(deployment)
    # A running set-up can have new peers, and an owner's `nft flush ruleset` takes the table along.
    if running and running.firewall and (any(changed) or not firewall.is_loaded()):
        changed.append(True)
        if not check_mode:
            units.load_firewall(deployment.layout, {})
    return any(changed)


def stamp(deployment: Deployment) -> str:
    """That of the stored contents. Empty where `ensure` would have work to do even for those."""
    with suppress(SparkError):
        texts = {name: files.read(units.FOLDER / name) for name in deployment.units}
        stored = Contents(texts, deployment.policy(), deployment.active())
        if not repair.lost_setups(deployment) and not ensure(deployment, stored, check_mode=True):
            return stored.stamp
    return ""
