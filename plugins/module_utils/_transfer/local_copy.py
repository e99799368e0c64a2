"""Copy a file within a node, and hash the copy in the same pass."""

from __future__ import annotations

import errno
import fcntl
import os
import tempfile
from collections.abc import Callable
from io import FileIO
from pathlib import Path

from . import direct
from .manifest import BLOCK, Entry, Hasher

_FICLONE = 0x40049409  # from linux/fs.h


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


def copy(source: FileIO, target: Path, entry: Entry, count: Callable[[int], None], fits: bool) -> str:
    """Create `target` with bytes of its own, flush it, and return its digest, of the kind that `entry` has.

    Unless it `fits` on the disk, or a reflink does the work, this raises ENOSPC before it writes.
    """
    hasher = Hasher(entry)
    with target.open("x+b", buffering=0) as file:
        is_reflink = _reflink(source.fileno(), file.fileno())
        if not (is_reflink or fits):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        reader, block = file if is_reflink else source, direct.buffer(BLOCK)
        reader.seek(0)
        while size := reader.readinto(block):
            hasher.update(block[:size])
            if not is_reflink:
                direct.append(file.fileno(), block[:size])
            # On a Spark, the page cache takes its memory from the GPU.
            os.posix_fadvise(reader.fileno(), reader.tell() - size, size, os.POSIX_FADV_DONTNEED)
            count(size)
        os.fsync(file.fileno())
    return hasher.digest()
