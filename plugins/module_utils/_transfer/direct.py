"""Write past the page cache, which on a Spark takes its memory from the GPU."""

from __future__ import annotations

import errno
import fcntl
import mmap
import os
from contextlib import suppress


def buffer(size: int) -> memoryview:
    """Return memory that starts on a page, as a direct write needs. From huge pages, a write is one piece on disk."""
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    with suppress(OSError, AttributeError):  # not every kernel has them
        memory.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(memory)


def append(descriptor: int, block: memoryview) -> None:
    """Add all of `block` to a file. It goes through the cache if it is not aligned, or the filesystem insists."""
    while block:
        try:
            written = _write(descriptor, block, os.O_DIRECT)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
            written = _write(descriptor, block, 0)
        block = block[written:]


def _write(descriptor: int, block: memoryview, flags: int) -> int:
    fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_APPEND | flags)
    return os.write(descriptor, block)
