"""Fetch files in parallel streams that resume wherever they break off, hashing each as it arrives.

The Hub's client drops a half-fetched file when it is stopped, and rsync cannot check a given hash,
so its copy would be read a second time. One fetcher serves the Hub, the package index and the fabric.
"""

from __future__ import annotations

import mmap
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote

from .._core.errors import SparkError
from . import disk, web
from .assembly import Assembly
from .manifest import BLOCK, FileEntry, Hasher
from .progress import STREAMS, Meter, Say, duration

# The Hub does not serve its largest files in one response.
SPAN = 4 << 30
UNKNOWN = 1 << 62
# A signed address can be refused once, and the next request gets a new one.
_SIGNED_TRIES = 5

# Ranges wait in memory for their turn, so that a file on disk is always a beginning that can be resumed.
RANGE = 32 << 20


class FetchError(SparkError):
    """The source failed. The caller knows what the source is, and adds the advice."""

    def __init__(self, message: str, *, corrupt: bool = False, status: int = 0) -> None:
        super().__init__(message)
        self.corrupt, self.status = corrupt, status


@dataclass(eq=False)
class Download:
    """A file that grows in `part`. `address` follows a base. An `end` that is UNKNOWN is learnt from the server."""

    entry: FileEntry
    address: str
    part: Path
    end: int
    headers: dict[str, str] = field(default_factory=dict)
    has_ranges: bool = False


class _Routes:
    """Spreads streams over the addresses of one source, and away from those that fail."""

    def __init__(self, bases: Sequence[str]) -> None:
        self._streams = dict.fromkeys(bases, 0)
        self._failures = dict.fromkeys(bases, 0)
        self._lock = threading.Lock()

    def take(self) -> str:
        with self._lock:
            base = min(self._streams, key=lambda base: (self._failures[base], self._streams[base]))
            self._streams[base] += 1
            return base

    def release(self, base: str, failed: bool) -> None:
        with self._lock:
            self._streams[base] -= 1
            self._failures[base] = self._failures[base] + 1 if failed else 0


class Streams:
    """All streams of one piece of work."""

    def __init__(self, bases: Sequence[str], client: web.Client, meter: Meter) -> None:
        self.meter, self._client, self._routes = meter, client, _Routes(bases)

    def read(self, download: Download, at: int, end: int) -> Generator[memoryview, None, None]:
        """Yield blocks, each overwritten by the next. What the taker raises is never taken for the network's fault."""
        failures, last_progress = 0, time.monotonic()
        while at < min(end, download.end):
            base, failure = self._routes.take(), None
            try:
                for block in self._request(base, download, at, min(end, download.end)):
                    at += len(block)
                    self.meter.count(len(block))
                    failures, last_progress, self.meter.note = 0, time.monotonic(), ""
                    yield block
            except web.NETWORK_ERRORS as error:
                failure = error
            finally:
                self._routes.release(base, failed=failure is not None)
            if failure:
                failures += 1
                self._wait(base + download.address, download, failure, failures, time.monotonic() - last_progress)

    def _request(self, base: str, download: Download, start: int, wanted: int) -> Iterator[memoryview]:
        last = "" if download.end == UNKNOWN else min(start + SPAN, wanted) - 1
        buffer = disk.aligned_buffer(BLOCK)
        with closing(
            self._client.open(base + download.address, Range=f"bytes={start}-{last}", **download.headers)
        ) as response:
            if download.end == UNKNOWN:
                download.end = _size(response)
            download.has_ranges = response.status == 206 and download.end != UNKNOWN
            # A server that ignores the range sends the whole file.
            at, end = (start, min(start + SPAN, wanted)) if response.status == 206 else (0, wanted)
            while at < (end := min(end, download.end)):
                # Up to the next multiple of BLOCK, so that a resumed file is soon aligned again.
                count = response.readinto(buffer[: min((start if at < start else end) - at, BLOCK - at % BLOCK)])
                if not count and download.end != UNKNOWN:
                    raise HTTPException("the connection closed early")
                if not count:
                    download.end = at
                elif at >= start:
                    yield buffer[:count]
                at += count

    def _wait(self, url: str, download: Download, error: Exception, failures: int, idle: float) -> None:
        name, status = download.entry.name, error.code if isinstance(error, HTTPError) else 0
        if status == 416 and download.end == UNKNOWN:  # all of it is here already, or the hash will tell
            download.end = download.part.stat().st_size
            return
        signed = status == 403 and web.is_from_elsewhere(error, url) and failures < _SIGNED_TRIES
        if web.is_final(error) and not signed:
            raise FetchError(f"{name} was refused: {web.reason(error)}.", status=status)
        if idle >= self._client.patience:
            raise FetchError(f"Nothing of {name} arrived for {duration(idle)}: {web.reason(error)}.", status=status)
        self.meter.note = f"retrying after: {web.reason(error)}"
        self.meter.cancelled.wait(min(web.pause_after(error, failures), self._client.patience - idle))
        self.meter.count(0)


def _size(response: HTTPResponse) -> int:
    said = response.headers.get("Content-Range" if response.status == 206 else "Content-Length", "").rpartition("/")[2]
    return int(said) if said.isdecimal() else UNKNOWN


class _Fetch:
    def __init__(
        self, streams: Streams, files: Sequence[Download], accept: Callable[[Download], None], split: bool
    ) -> None:
        self._streams, self._accept, self._split = streams, accept, split
        self._unfinished = list(files)

    def file(self, download: Download) -> None:
        part, entry, end = download.part, download.entry, download.end
        # Only a file that is ours alone may be appended to, and only a hash can show that its beginning is right.
        if part.exists() and (part.stat().st_nlink > 1 or part.stat().st_size > end or not entry.digest):
            part.unlink()
        for _attempt in range(2):
            part.touch()
            hasher = Hasher(entry).read(part)
            with part.open("ab", buffering=0) as file:
                for block in self._blocks(download, file.tell()):
                    disk.append(file.fileno(), block)
                    hasher.update(block)
            if entry.digest in ("", hasher.digest()):
                part.chmod(0o644)
                self._accept(download)
                self._unfinished.remove(download)
                return
            part.unlink()
            download.end = end
        raise FetchError(f"{entry.name} arrived twice with the wrong hash.", corrupt=True)

    def _share(self) -> int:
        """Return how many streams each file may have."""
        return STREAMS // len(self._unfinished) if self._split else 1

    def _blocks(self, download: Download, at: int) -> Iterator[memoryview]:
        """Yield the blocks by one stream, until others are idle and the server has shown that it sends ranges."""
        with closing(self._streams.read(download, at, download.end)) as blocks:
            for block in blocks:
                yield block
                at += len(block)
                if download.has_ranges and download.end - at > RANGE and self._share() > 1 and at % BLOCK == 0:
                    break
            else:
                return
        yield from self._ranges(download, at)

    def _ranges(self, download: Download, at: int) -> Iterator[memoryview]:
        ahead: deque[Future[memoryview]] = deque()
        pool = ThreadPoolExecutor(STREAMS)
        try:
            for start in range(at, download.end, RANGE):
                ahead.append(pool.submit(self._range, download, start, min(start + RANGE, download.end)))
                if len(ahead) >= self._share():
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()
        finally:
            pool.shutdown(wait=False)  # a failure must first reach the meter, which then cancels the others

    def _range(self, download: Download, start: int, end: int) -> memoryview:
        content = mmap.mmap(-1, end - start, mmap.MAP_PRIVATE)
        for block in self._streams.read(download, start, end):
            content.write(block)
        return memoryview(content)


def fetch_files(
    files: Sequence[Download], streams: Streams, accept: Callable[[Download], None], split: bool = True
) -> None:
    """Fetch the files, and hand each verified `part` to `accept`.

    With `split`, a large one comes in parallel ranges.
    """
    streams.meter.each(files, _Fetch(streams, files, accept, split).file)


def fetch(assembly: Assembly, bases: Sequence[str], client: web.Client, verb: str, say: Say, split: bool = True) -> int:
    """Fetch all that is missing from under any of the URLs `bases`. Returns the bytes moved."""
    entries = assembly.missing()
    meter = Meter(f"{verb} {assembly.folder.name}", assembly.remaining(entries), say)
    assembly.need_space(meter.total)
    files = [Download(entry, f"/{quote(entry.name)}", assembly.part(entry), entry.size) for entry in entries]
    fetch_files(files, Streams(bases, client, meter), lambda download: assembly.accept(download.entry), split)
    return meter.done
