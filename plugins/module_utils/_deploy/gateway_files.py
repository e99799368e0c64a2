"""Where the gateway's files and sockets are."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .._core import records
from .._core.layout import Layout
from .._schema.gateway import Gateway

FORMAT = 1
HAPROXY = "/usr/sbin/haproxy"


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
    def inner_socket(self) -> Path:
        return self.master_socket.with_name("inner.sock")

    def router_socket(self, unit: str) -> Path:
        return Path(self.layout.run_dir, unit.removeprefix("spark-").removesuffix(".service"), "router.sock")

    def load(self) -> Gateway | None:
        return records.load(self.record, Gateway, FORMAT)
