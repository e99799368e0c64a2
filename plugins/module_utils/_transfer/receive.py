"""The job that copies folders from another node's offer."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from .._core import codec, jobs
from .._core.errors import SparkError
from . import manifest, web
from .assembly import FolderBusyError, assemble
from .fetch import FetchError, fetch
from .manifest import FileEntry
from .offer import Listing
from .progress import Say

TIMEOUT = 10
PATIENCE = 30
_CABLE = (
    "What has arrived is kept. Check the cable and any firewall between the nodes "
    "(--tags doctor does both), and run again."
)


@dataclass(frozen=True)
class CopyOrder:
    """One folder to copy. `urls` has one for each rail. With `partly`, the source may have only some of the files."""

    path: str
    source: str
    urls: list[str]
    partly: bool = False


@dataclass(frozen=True)
class CopyOrders:
    id: str
    orders: list[CopyOrder]


def _listing(order: CopyOrder, bases: Sequence[str], client: web.Client) -> tuple[bool, list[FileEntry]]:
    reasons = []
    for url, base in zip(order.urls, bases, strict=True):
        try:
            with client.open(base) as response:
                listing = codec.decode(Listing, json.load(response))
            return listing.whole, listing.files
        except web.NETWORK_ERRORS as error:
            reasons.append(f"{url}: {web.reason(error)}")
    raise SparkError(f"{order.source} cannot be reached to copy {order.path} ({'; '.join(reasons)}). {_CABLE}")


def receive(order: CopyOrder, client: web.Client, say: Say) -> int:
    """Copy what this node lacks of one folder. Returns the bytes moved."""
    folder = Path(order.path)
    bases = [f"{url}/{quote(order.path, safe='')}" for url in order.urls]
    whole, entries = _listing(order, bases, client)
    if not whole and not order.partly:
        raise SparkError(f"{order.path} is not whole on {order.source}, so it was not copied. Run again to mend it.")
    if manifest.is_whole(folder) and (not whole or set(manifest.read(folder).values()) == set(entries)):
        return 0
    with assemble(folder, entries, say) as assembly:
        try:
            moved = fetch(assembly, bases, client, "copying", say, split=False)  # one stream fills the disk
        except FetchError as error:
            damaged = f"It is damaged on {order.source}. For a model, run with -e model_sync_verify=true to mend it."
            advice = damaged if error.corrupt else _CABLE
            raise SparkError(f"Copying {order.path} from {order.source} failed. {error.message} {advice}") from error
        if whole:
            assembly.commit()
    return moved


def _copy(job: jobs.Job, spec: CopyOrders) -> int:
    client = web.Client({}, job.secret, TIMEOUT, PATIENCE)
    copied = 0
    for order in spec.orders:
        try:
            copied += receive(order, client, job.progress)
        except FolderBusyError:
            if not order.partly:  # else a download is under way, and brings the same files
                raise
    return copied


def main(argv: Sequence[str]) -> int:
    return jobs.work(argv, CopyOrders, _copy)
