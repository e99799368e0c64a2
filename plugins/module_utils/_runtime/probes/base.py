"""What a server must do before it counts as ready. One that has merely started can die at its first request."""

from __future__ import annotations

from abc import ABC, abstractmethod
from http import HTTPStatus

from ..._core.errors import SparkError
from ..._schema.deployment import Policy
from .api import Api, Request


class Probe(ABC):
    """The proof of one task.

    `streamed` counts the tokens that have come during the proof, and `speed` is theirs, in tokens a second. `progress`
    says how far the proof has come, and `warnings` has what was amiss but does not fail it.
    """

    def __init__(self, api: Api, policy: Policy | None = None) -> None:
        self.streamed, self.speed = 0, 0.0
        self._api, self._policy = api, policy or Policy()
        self._model = api.setup.names[0]
        self.progress = ""
        self.warnings: list[str] = []

    @staticmethod
    @abstractmethod
    def least_request(model: str) -> Request:
        """Return the least request that goes through the engine."""

    def ask(self, timeout: float | None = None) -> None:
        self._api.json(*self.least_request(self._model), timeout)

    @abstractmethod
    def _show(self) -> list[str]:
        """Have the server do its task, and say what it did."""

    def ping(self) -> str:
        self.ask()
        return "answered a request"

    def full(self) -> str:
        """Run the whole proof, and return what was shown."""
        shown = self._show()
        if self._policy.require_key:
            self._refusal()
            shown.append("refused a request without the key")
        return ", ".join(shown)

    def _refusal(self) -> None:
        try:
            with self._api.open("/version", keyed=False):
                raise SparkError("The server answers without the key, so its guard is not loaded.")
        except SparkError as error:
            if error.details.get("status") != HTTPStatus.UNAUTHORIZED:
                raise
