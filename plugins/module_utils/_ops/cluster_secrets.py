"""Reading and storing the cluster's key and token on one node."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._core.call import Call, Nothing, Result
from .._deploy import managed, secrets
from .._deploy.secrets import Secrets


@dataclass(frozen=True)
class Held(Result):
    secrets: Secrets = field(default_factory=Secrets)


def read(call: Call, _: Nothing) -> Held:
    return Held(secrets.load_all(call.layout))


def store(call: Call, wanted: Secrets) -> Result:
    """Store those that are given. The diff has each by its name and its fingerprint."""
    held = secrets.load_all(call.layout)
    if not secrets.save(call.layout, wanted, check_mode=call.check_mode):
        return Result()
    before = _describe(held)
    after = _describe(Secrets(wanted.key or held.key, wanted.token or held.token, wanted.access or held.access))
    after += "(written anew for a file's owner or mode, or for a private key)" if after == before else ""
    return managed.result(call, managed.change(f"the keys in {call.layout.config_dir}", before, after))


def _describe(held: Secrets) -> str:
    access = held.access or secrets.Access()
    named = {secrets.KEY: held.key, secrets.TOKEN: held.token}
    named |= {f"key {name}": key for name, key in sorted(access.keys.items())}
    lines = [f"{name}: fingerprint {secrets.fingerprint(secret)}" for name, secret in named.items() if secret]
    pems = {"CA": access.authority, "gateway": access.certificate}
    lines += [f"{name}: {secrets.describe_certificate(pem)}" for name, pem in pems.items() if pem]
    lines += [f"host name: {name}" for name in access.hostnames]
    return "".join(f"{line}\n" for line in lines)
