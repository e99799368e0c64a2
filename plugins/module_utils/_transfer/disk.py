"""Writing and copying files past the page cache, which on a Spark takes its memory from the GPU."""

from __future__ import annotations

import errno
import fcntl
import mmap
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from io import FileIO
from pathlib import Path

from .manifest import BLOCK, FileEntry, Hasher

_FICLONE = 0x40049409  # from linux/fs.h


def aligned_buffer(size: int) -> memoryview:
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


def _reflink(source: int, target: int) -> bool:
    try:
        fcntl.ioctl(target, _FICLONE, source)
    except OSError:
        return False
    return True


def has_reflinks(folder: Path) -> bool:
    """Return whether a copy within this folder's filesystem takes no space, as on XFS and Btrfs."""
    try:
        with tempfile.TemporaryFile(dir=folder) as source, tempfile.TemporaryFile(dir=folder) as target:
            return _reflink(source.fileno(), target.fileno())
    except OSError:
        return False


def copy_and_hash(source: FileIO, target: Path, entry: FileEntry, count: Callable[[int], None], fits: bool) -> str:
    """Create `target` with bytes of its own, flush it, and return its digest, of the kind that `entry` has.

    Unless it `fits` on the disk, or a reflink does the work, this raises ENOSPC before it writes.
    """
    hasher = Hasher(entry)
    with target.open("x+b", buffering=0) as file:
        is_reflink = _reflink(source.fileno(), file.fileno())
        if not (is_reflink or fits):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        reader, block = file if is_reflink else source, aligned_buffer(BLOCK)
        reader.seek(0)
        while size := reader.readinto(block):
            hasher.update(block[:size])
            if not is_reflink:
                append(file.fileno(), block[:size])
            os.posix_fadvise(reader.fileno(), reader.tell() - size, size, os.POSIX_FADV_DONTNEED)
            count(size)
        os.fsync(file.fileno())
    return hasher.digest()
