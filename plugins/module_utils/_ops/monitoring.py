"""The states of monitoring on a node."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from .._core.call import Call, Result
from .._host import host
from .._monitoring import packages, scrapes, services
from .._monitoring.services import Contents
from .._monitoring.store import PROMETHEUS

State = Literal["installable", "present", "scraping", "absent"]


@dataclass(frozen=True)
class Wanted:
    state: State
    contents: Contents | None = None


@dataclass(frozen=True)
class Applied(Result):
    """`missing` has the packages to install, and `unread` why some metrics did not come."""

    missing: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)


def apply(call: Call, wanted: Wanted) -> Applied:
    if not (contents := wanted.contents):
        return Applied(changed=services.remove(call.layout, with_history=False, check_mode=call.check_mode))
    if wanted.state == "installable":
        missing = host.missing_packages(packages.PACKAGES if PROMETHEUS in contents.units else [packages.EXPORTER])
        if not call.check_mode:
            packages.hold(missing)
        return Applied(changed=bool(missing), missing=missing)
    if wanted.state == "scraping":
        return Applied(unread=[] if call.check_mode else scrapes.prove(contents.monitored.prometheus_port))
    return Applied(changed=services.ensure(call.layout, contents, check_mode=call.check_mode))
