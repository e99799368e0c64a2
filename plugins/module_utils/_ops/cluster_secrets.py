"""Reading and storing the cluster's key and token on one node."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._core.call import Call, Nothing, Result
from .._deploy import secrets
from .._deploy.secrets import Secrets


@dataclass(frozen=True)
class Held(Result):
    secrets: Secrets = field(default_factory=Secrets)


def read(call: Call, _: Nothing) -> Held:
    return Held(secrets.load_all(call.layout))


def store(call: Call, wanted: Secrets) -> Result:
    return Result(changed=secrets.save(call.layout, wanted, check_mode=call.check_mode))
