"""The policy and the secrets, as a running service has them."""

from __future__ import annotations

from contextlib import suppress

from .._core.errors import SparkError
from .._deploy import secrets
from .._deploy.secrets import Secrets
from .._deploy.store import Deployment
from .._schema.deployment import Policy


class LiveSettings:
    """A file that is lost or damaged changes nothing: what it last said stays in force."""

    def __init__(self, deployment: Deployment) -> None:
        self.policy, self.secrets = Policy(), Secrets()
        self._deployment = deployment
        self._paths = [deployment.policy_path, *(secrets.path(deployment.layout, name) for name in secrets.NAMES)]
        self._seen: list[tuple[int, int]] = []
        self.refresh()

    def refresh(self) -> None:
        with suppress(SparkError, OSError):
            seen = [
                (found.st_ino, found.st_ctime_ns) for found in (path.stat() for path in self._paths if path.exists())
            ]
            if seen != self._seen:
                self._seen, stored = seen, secrets.load(self._deployment.layout)
                self.secrets = Secrets(stored.key or self.secrets.key, stored.token or self.secrets.token)
                self.policy = self._deployment.policy() or self.policy
