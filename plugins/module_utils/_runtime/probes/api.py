"""A small client of the server on this node."""

from __future__ import annotations

import json
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any

from ..._core.errors import SparkError
from ..._schema.deployment import Setup

_SAMPLE = re.compile(r"^vllm:(\w+)(?:\{.*\})? (\S+)$", re.MULTILINE)
_BLOCK_SIZE = re.compile(r'^vllm:cache_config_info.*[{,]block_size="(\d+)"', re.MULTILINE)
_PATIENCE_S = 5


@dataclass(frozen=True)
class Form:
    """A body that uploads one file."""

    fields: Mapping[str, str]
    file_name: str
    content: bytes


Body = Mapping[str, Any] | Form | None
Request = tuple[str, Body]  # with its path


def _encode(body: Body) -> tuple[str, bytes | None]:
    """Return a body's content type, and its bytes."""
    if not isinstance(body, Form):
        return "application/json", json.dumps(body).encode() if body else None
    boundary = uuid.uuid4().hex
    parts = {f'name="{name}"': value.encode() for name, value in body.fields.items()}
    parts[f'name="file"; filename="{body.file_name}"'] = body.content
    content = b"".join(
        f"--{boundary}\r\nContent-Disposition: form-data; {names}\r\n\r\n".encode() + value + b"\r\n"
        for names, value in parts.items()
    )
    return f"multipart/form-data; boundary={boundary}", content + f"--{boundary}--\r\n".encode()


def is_refusal(error: SparkError) -> bool:
    """Return whether the server turned the request down, rather than failed at it."""
    return bool(0 < error.details.get("status", 0) < HTTPStatus.INTERNAL_SERVER_ERROR)


class Client(ABC):
    """An HTTP client. Every failure is a SparkError, with the `status` among its details if there was an answer."""

    @abstractmethod
    def _connection(self, timeout: float | None) -> HTTPConnection:
        """Return a new connection."""

    @abstractmethod
    def _credentials(self) -> dict[str, str]:
        """Return the headers that carry the key."""

    @contextmanager
    def open(
        self, path: str, body: Body = None, timeout: float | None = None, keyed: bool = True
    ) -> Iterator[HTTPResponse]:
        kind, content = _encode(body)
        headers = {"Content-Type": kind, **(self._credentials() if keyed else {})}
        connection = self._connection(timeout)
        try:
            connection.request("POST" if body else "GET", path, content, headers)
            response = connection.getresponse()
            if response.status != 200:
                said = response.read(500).decode(errors="replace")
                raise SparkError(f"{path} answered {response.status}: {said}", status=response.status)
            yield response
        except (OSError, HTTPException, ValueError) as error:
            raise SparkError(f"{path} gave no whole answer: {error!r}") from error
        finally:
            connection.close()

    def json(self, path: str, body: Body = None, timeout: float | None = None) -> dict[str, Any]:
        with self.open(path, body, timeout) as response:
            return dict(json.load(response))


def bearer(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


class Api(Client):
    """A set-up's vLLM, asked directly."""

    def __init__(self, setup: Setup, key: Callable[[], str]) -> None:
        self.setup, self._key = setup, key

    def _connection(self, timeout: float | None) -> HTTPConnection:
        return HTTPConnection(self.setup.api_address, self.setup.api_port, timeout=timeout)

    def _credentials(self) -> dict[str, str]:
        return bearer(self._key())

    def stream(self, path: str, body: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        """Yield the chunks of the model's answer. vLLM refuses some requests only after its stream has begun."""
        with self.open(path, {"model": self.setup.names[0], "stream": True, **body}) as response:
            for line in filter(lambda line: line.startswith(b"data: {"), response):
                chunk = json.loads(line.removeprefix(b"data: "))
                if error := chunk.get("error"):
                    status = error.get("code") if isinstance(error, dict) else 0
                    raise SparkError(f"{path} ended its stream with {error}", status=status or 0)
                yield chunk

    def tokenize(self, **body: Any) -> dict[str, Any]:
        return self.json("/tokenize", {"model": self.setup.names[0], **body})

    def is_listening(self) -> bool:
        try:
            with self.open("/health", timeout=1):
                return True
        except SparkError:
            return False

    def metrics(self) -> dict[str, float]:
        """Return vLLM's own metrics, each summed over its labels."""
        totals: dict[str, float] = {}
        for name, value in _SAMPLE.findall(self._metrics_page(_PATIENCE_S)):
            totals[name] = totals.get(name, 0) + float(value)
        return totals

    def cache_use(self) -> tuple[int, int]:
        """Return the tokens in a cache block, and those that have hit the cache so far. 0 where vLLM does not tell."""
        page = self._metrics_page(None)
        hits = sum(float(value) for name, value in _SAMPLE.findall(page) if name == "prefix_cache_hits_total")
        return max(map(int, _BLOCK_SIZE.findall(page)), default=0), int(hits)

    def _metrics_page(self, timeout: float | None) -> str:
        with self.open("/metrics", timeout=timeout) as response:
            return response.read().decode()
