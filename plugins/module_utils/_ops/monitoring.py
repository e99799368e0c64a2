"""The states of monitoring on a node."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from .._core.call import Call, Result
from .._deploy import managed
from .._host import host
from .._monitoring import services
from .._monitoring.services import MonitoringContents
from .._monitoring.store import PROMETHEUS

State = Literal["installable", "present", "scraping", "absent"]


@dataclass(frozen=True)
class MonitoringRequest:
    state: State
    contents: MonitoringContents | None = None


@dataclass(frozen=True)
class MonitoringResult(Result):
    """What was done. `missing` has the packages to install, and `unread` why some metrics did not come."""

    missing: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)


def apply(call: Call, wanted: MonitoringRequest) -> MonitoringResult:
    missing = []
    if not (contents := wanted.contents):
        diff = services.remove(call.layout, with_history=False, check_mode=call.check_mode)
    elif wanted.state == "scraping":
        return MonitoringResult(
            unread=[] if call.check_mode else services.prove_scrapes(contents.monitored.prometheus_port)
        )
    elif wanted.state == "installable":
        missing = host.missing_packages(
            services.PACKAGES if PROMETHEUS in contents.units else [services.EXPORTER_PACKAGE]
        )
        diff = managed.change("packages, with their own services off", "", "\n".join(missing)) if missing else []
        if not call.check_mode:
            services.hold_packages(missing)
    else:
        diff = services.ensure(call.layout, contents, check_mode=call.check_mode)
    return MonitoringResult(missing, **vars(managed.result(call, diff)))
