"""The job that offers verified files, read-only and for one copy, to named peers that know a one-time secret."""

from __future__ import annotations

import hmac
import json
import re
import socketserver
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from .._core import codec, jobs, systemd
from .._core.call import Call, Nothing, Pending
from .._core.errors import SparkError
from . import manifest
from .assembly import verified

SEND = 64 << 20

JOB = "offer"
# Ends an offer that no controller is left to withdraw.
IDLE_SECONDS = 600


@dataclass(frozen=True)
class Listing:
    whole: bool
    files: list[manifest.FileEntry]


class Offer:
    """What is on offer, and to whom. `/FOLDER` is a listing and `/FOLDER/NAME` a file, each quoted."""

    def __init__(self, folders: Sequence[str], peers: Sequence[str], secret: str) -> None:
        self.files = {folder: verified(Path(folder)) for folder in folders}
        self.whole = {folder: manifest.is_whole(Path(folder)) for folder in folders}
        self.peers = set(peers)
        self.last_used = time.monotonic()
        self._authorization = f"Bearer {secret}".encode()

    def admits(self, authorization: str) -> bool:
        return hmac.compare_digest(authorization.encode(), self._authorization)

    def listing(self, folder: str) -> bytes:
        entries = [entry for entry, _path in self.files[folder].values()]
        return json.dumps(codec.encode(Listing(self.whole[folder], entries))).encode()


class PeerServer(socketserver.ThreadingTCPServer):
    """A server on a free port of one address, for the named peers alone."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, address: str, peers: Collection[str], handler: type[socketserver.BaseRequestHandler]) -> None:
        super().__init__((address, 0), handler)
        self._peers = peers

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return client_address[0] in self._peers


class _Server(PeerServer):
    offer: Offer


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 60

    def do_GET(self) -> None:
        offer = self.server.offer
        folder, _, name = (unquote(piece) for piece in self.path[1:].partition("/"))
        if not offer.admits(self.headers.get("Authorization", "")):
            self.send_error(403)
        elif folder in offer.files and not name:
            body = offer.listing(folder)
            self._begin(200, len(body))
            self.wfile.write(body)
        elif name in offer.files.get(folder, {}):
            # A peer that goes away asks again from where it was.
            with suppress(ConnectionError, TimeoutError):
                self._send(*offer.files[folder][name])
        else:
            self.send_error(404)

    def _begin(self, status: int, length: int, span: str = "") -> None:
        self.server.offer.last_used = time.monotonic()
        self.send_response(status)
        self.send_header("Content-Length", str(length))
        if span:
            self.send_header("Content-Range", span)
        self.end_headers()

    def _send(self, entry: manifest.FileEntry, path: Path) -> None:
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not asked or not int(asked[1]) <= int(asked[2]) < entry.size:
            self.send_error(416)
            return
        start, end = int(asked[1]), int(asked[2]) + 1
        with path.open("rb") as file:
            self._begin(206, end - start, f"bytes {start}-{end - 1}/{entry.size}")
            for offset in range(start, end, SEND):
                self.connection.sendfile(file, offset, min(SEND, end - offset))
                self.server.offer.last_used = time.monotonic()

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Log nothing, so that only refusals are logged."""


@contextmanager
def listening(offer: Offer, addresses: Sequence[str]) -> Iterator[dict[str, int]]:
    """Serve on a free port of each address, and give those ports."""

    def bind(address: str) -> _Server:
        server = _Server(address, offer.peers, _Handler)
        server.offer = offer
        return server

    with serving(addresses, bind) as ports:
        yield ports


@contextmanager
def serving(addresses: Iterable[str], bind: Callable[[str], PeerServer]) -> Iterator[dict[str, int]]:
    servers: dict[str, PeerServer] = {}
    try:
        for address in addresses:
            try:
                server = bind(address)
            except OSError as error:
                raise SparkError(
                    f"Files cannot be offered on {address} ({error.strerror}), so they cannot reach the "
                    "other nodes. Set up the fabric first: run with --tags cx7_netplan."
                ) from error
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            servers[address] = server
        yield {address: server.server_address[1] for address, server in servers.items()}
    finally:
        for server in servers.values():
            server.shutdown()
            server.server_close()


@dataclass(frozen=True)
class OfferTerms:
    id: str
    folders: list[str]
    addresses: list[str]
    peers: list[str]


def start(call: Call, name: str, terms: object, secret: str = "") -> dict[str, int]:
    """Start the job of an offer or a relay, and return its port on each address."""
    sandbox = {"ProtectSystem": "full"}
    while True:
        try:
            jobs.follow(call, name, f"_transfer.{name}", terms, Nothing, secret=secret, properties=sandbox, wait=0.1)
        except Pending as pending:
            if pending.progress:
                return codec.decode(dict[str, int], json.loads(pending.progress))
        else:
            raise SparkError("The offer of files ended before the copy began. Run again.")


def withdraw(*names: str) -> None:
    systemd.ctl("stop", *map(jobs.unit_name, names), check=False)


def stay(job: jobs.Job, ports: Mapping[str, int], last_used: Callable[[], float]) -> Nothing:
    """Tell the ports to `start`, and return once they have long been idle."""
    job.progress(json.dumps(ports))
    while (idle := time.monotonic() - last_used()) < IDLE_SECONDS:
        time.sleep(IDLE_SECONDS - idle)
    return Nothing()


def _serve(job: jobs.Job, terms: OfferTerms) -> Nothing:
    offer = Offer(terms.folders, terms.peers, job.secret)
    with listening(offer, terms.addresses) as ports:
        return stay(job, ports, lambda: offer.last_used)


def main(argv: Sequence[str]) -> int:
    return jobs.work(argv, OfferTerms, _serve)
