"""The gateway as a client meets it: at its address, under the name that clients are given, with the main key.

It is asked from its own node, so the key never travels, and a controller behind a jump host gets the same answer.
"""

from __future__ import annotations

import ipaddress
import socket
import ssl
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from http.client import HTTPConnection

from .._core.errors import SparkError
from .._core.layout import Layout
from .._deploy import activity, certificate, secrets
from .._runtime.probes.api import Client, Request, bearer
from .._runtime.probes.tasks import least_request
from .._schema.gateway import Gateway

PATIENCE_S = 8
_MOST_AT_ONCE = 16


@dataclass(frozen=True)
class Answer:
    """How a request fared. `failure` is empty if it got a good answer."""

    failure: str = ""
    is_late: bool = False


@dataclass(frozen=True)
class ClientView:
    """What a client gets.

    A step is only taken if those before it have passed: the certificate, the list of models, and each model. `name` is
    the one in the clients' URL. `is_ours`: the cluster's own CA has issued the certificate that is served. `rejection`
    says why a client refuses that, and `models` go by their first names.
    """

    name: str
    expires: float | None = None
    is_ours: bool = False
    rejection: str = ""
    listing: Answer = field(default_factory=Answer)
    models: dict[str, Answer] = field(default_factory=dict)


@dataclass(frozen=True)
class _Visitor(Client):
    """A client that connects to `address` whatever `name` resolves to here. That may be known to the clients alone."""

    address: tuple[str, int]
    name: str
    headers: dict[str, str] = field(repr=False)
    tls: ssl.SSLContext | None = None

    def connect(self, timeout: float | None) -> socket.socket:
        plain = socket.create_connection(self.address, timeout)
        return self.tls.wrap_socket(plain, server_hostname=self.name) if self.tls else plain

    def _connection(self, timeout: float | None) -> HTTPConnection:
        return _Connection(self, timeout)

    def _credentials(self) -> dict[str, str]:
        return self.headers

    def ask(self, request: Request) -> Answer:
        try:
            self.json(*request, PATIENCE_S)
        except SparkError as error:
            if isinstance(error.__cause__, TimeoutError):
                return Answer(f"{request[0]} gave no answer in {PATIENCE_S} s", is_late=True)
            return Answer(" ".join(error.message.split()))
        return Answer()


class _Connection(HTTPConnection):
    def __init__(self, visitor: _Visitor, timeout: float | None) -> None:
        super().__init__(visitor.name, visitor.address[1], timeout)
        self._visitor = visitor

    def connect(self) -> None:
        self.sock = self._visitor.connect(self.timeout)


def take(layout: Layout, gateway: Gateway, own_address: str) -> ClientView:
    """Return what a client gets. `own_address` is where it finds a gateway that listens on all."""
    held = secrets.load_all(layout)
    address = own_address if gateway.host in ("0.0.0.0", "::") else gateway.host
    hostnames = held.access.hostnames if held.access and not ipaddress.ip_address(gateway.host).is_loopback else []
    headers = {**bearer(held.key), activity.UNCOUNTED_HEADER: activity.uncounted_mark(held.token)}
    visitor = _Visitor((address, gateway.port), next(iter(hostnames), address), headers)
    view = ClientView(visitor.name)
    if gateway.has_tls:
        try:
            visitor, view = _with_tls(visitor, held.access.authority if held.access else "", hostnames)
        except OSError as error:
            return replace(view, listing=Answer(f"no TLS connection came about ({error})"))
    if view.rejection:
        return view
    if (listing := visitor.ask(("/v1/models", None))).failure:
        return replace(view, listing=listing)
    requests = {one.names[0]: least_request(one.task, one.names[0]) for one in gateway.backends if one.names}
    with ThreadPoolExecutor(_MOST_AT_ONCE) as pool:
        return replace(view, models=dict(zip(requests, pool.map(visitor.ask, requests.values()), strict=True)))


def _with_tls(visitor: _Visitor, authority: str, hostnames: Sequence[str]) -> tuple[_Visitor, ClientView]:
    """Return a visitor that trusts what the clients trust, and what it makes of the certificate that is served."""
    served = certificate.read(ssl.get_server_certificate(visitor.address, timeout=PATIENCE_S))
    own = certificate.read(authority) if authority else None
    is_ours = bool(own and own.subject == served.issuer)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.hostname_checks_common_name = False  # as today's clients
    # Whom the clients trust for an owner's certificate is not known here, so it stands for itself.
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    tls.load_verify_locations(cadata=own.pem if own and is_ours else served.pem)
    visitor, address = replace(visitor, tls=tls), visitor.address[0]
    if is_ours:
        names = list(hostnames or [address])
    elif hostnames and not _rejection(visitor):
        names = [visitor.name]
    else:
        names = [*served.dns_names, address][:1]
    rejection = next(filter(None, (_rejection(replace(visitor, name=name)) for name in names)), "")
    return replace(visitor, name=names[0]), ClientView(names[0], served.expires, is_ours, rejection)


def _rejection(visitor: _Visitor) -> str:
    try:
        visitor.connect(PATIENCE_S).close()
    except ssl.SSLCertVerificationError as error:
        return error.verify_message.rstrip(".")
    return ""
