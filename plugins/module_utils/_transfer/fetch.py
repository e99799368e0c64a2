"""Fetch files in parallel streams that resume, hashing each as it arrives.

The Hub's client drops a half-fetched file when it is stopped, and rsync cannot check a given hash,
so its copy would be read a second time. One fetcher serves the Hub, the package index and the fabric.
"""

from __future__ import annotations

import mmap
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from urllib.parse import quote

from . import direct, web
from .assembly import Assembly
from .manifest import BLOCK, Hasher
from .progress import STREAMS, Meter, Say
from .stream import Download, FetchError, Streams

# Ranges wait in memory for their turn, so that a file on disk is always a beginning that can be resumed.
RANGE = 32 << 20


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
                    direct.append(file.fileno(), block)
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
