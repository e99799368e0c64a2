"""Where the gateway's files and sockets are."""

from __future__ import annotations

import json
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from .._core.layout import Layout

FORMAT = 1
HAPROXY = "/usr/sbin/haproxy"


def _error_file(status: HTTPStatus, message: str) -> str:
    error = {"message": message, "type": "invalid_request_error", "param": None, "code": status.value}
    body = json.dumps({"error": error})
    headers = f"Content-Type: application/json\nContent-Length: {len(body)}\nConnection: close"
    return f"HTTP/1.1 {status.value} {status.phrase}\n{headers}\n\n{body}"


# They lie beside the configuration. Before it has read a request's headers, HAProxy takes an answer only from a file.
ERROR_FILES = {
    "400.http": _error_file(HTTPStatus.BAD_REQUEST, "The request is not valid HTTP."),
    "408.http": _error_file(HTTPStatus.REQUEST_TIMEOUT, "The request took too long to arrive."),
}


@dataclass(frozen=True)
class GatewayFiles:
    layout: Layout

    @property
    def folder(self) -> Path:
        return Path(self.layout.config_dir, "gateway")

    @property
    def record(self) -> Path:
        return self.folder / "gateway.json"

    @property
    def config(self) -> Path:
        return self.folder / "haproxy.cfg"

    @property
    def certificate(self) -> Path:
        return self.folder / "certificate.pem"

    @property
    def master_socket(self) -> Path:
        return Path(self.layout.run_dir, "gateway", "master.sock")

    @property
    def router_socket(self) -> Path:
        return Path(self.layout.run_dir, "router", "router.sock")
