"""A deployment's two systemd units, and the firewall that goes with them."""

from __future__ import annotations

import pwd
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from .._core import systemd
from .._core.errors import SparkError
from .._core.layout import Layout
from .._host import firewall
from .._schema.deployment import Setup
from .._schema.status import Service
from . import status, store
from .gateway_files import GatewayFiles
from .store import Deployment

FOLDER = Path("/etc/systemd/system")
NO_RESTART = 78


def stop(*names: str, check_mode: bool = False) -> list[str]:
    """Stop units, also for the next boot. Return those that were running or enabled."""
    live = [name for name, state in systemd.show(*names).items() if _is_on(state)]
    if not check_mode:
        if live:
            systemd.ctl("disable", "--now", *live)
        systemd.ctl("reset-failed", *names, check=False)
    return live


def is_ended_by_a_run(deployment: Deployment, started: float) -> bool:
    """Return whether a run stops this service. Unlike a reboot, it first begins a switch or disables the unit."""
    with suppress(SparkError, OSError):
        if deployment.slots().switch.began > started:
            return True
    return not _is_enabled(deployment)


def _is_enabled(deployment: Deployment) -> bool:
    return (FOLDER / "multi-user.target.wants" / deployment.unit(Service.VLLM)).is_symlink()


def _is_on(state: dict[str, str]) -> bool:
    return state["ActiveState"] not in ("inactive", "failed") or state.get("UnitFileState") == "enabled"


def running_setup(deployment: Deployment) -> Setup | None:
    running = status.read(deployment, Service.VLLM) or status.read(deployment, Service.RAY)
    with suppress(SparkError):
        return deployment.setup(running.setup) if running else None
    return None


def _guarded_setup(deployment: Deployment) -> Setup | None:
    """Return the set-up that the firewall must guard. Between two starts, and early in one, it has no status yet."""
    with suppress(SparkError):
        return running_setup(deployment) or (deployment.active() if _is_enabled(deployment) else None)
    return None


def load_firewall(layout: Layout, starting: Mapping[str, Setup], gateway_port: int = 0) -> None:
    """Load the one table for all that run on the node, and for the set-ups that are `starting`, by deployment."""
    running = {deployment.name: _guarded_setup(deployment) for deployment in store.deployments(layout)}
    guarded = [setup for setup in {**running, **starting}.values() if setup and setup.firewall]
    if not guarded:
        firewall.unload()
        return
    public = {gateway_port}
    with suppress(SparkError):  # a run writes a damaged record anew
        public |= {stored.port} if (stored := GatewayFiles(layout).load()) else set()
    rules = firewall.rules(
        pwd.getpwnam(layout.user).pw_uid,
        api_ports=public - {0},
        peers={peer for setup in guarded for peer in setup.peers},
        link_local_on={netdev for setup in guarded for netdev in setup.link_local_on},
    )
    try:
        firewall.load(rules)
    except SparkError as error:
        raise SparkError(
            f"The firewall rules could not be loaded: {error.message}\n"
            "To serve with the internal ports open, set vllm_serve_firewall=false."
        ) from error
