"""Reading, atomic writes, locks and removal."""

from __future__ import annotations

import errno
import fcntl
import io
import os
import pwd
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from .errors import SparkError

LOCK_PATIENCE_S = 120


class IrregularFileError(OSError):
    """A path that is a pipe, a device, a socket, a folder, or a link that may not be followed."""


def open_regular(path: str | Path, *, follow_link: bool = True) -> BinaryIO:
    """Open a regular file for reading. Any other kind could block for ever, or never end."""
    refusal = IrregularFileError(errno.EINVAL, "Not a regular file", str(path))
    # Before, since merely opening some devices sets them off, and after, since the path may have changed.
    if stat.S_ISREG(os.stat(path, follow_symlinks=follow_link).st_mode):
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | (0 if follow_link else os.O_NOFOLLOW))
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            return open(descriptor, "rb")
        os.close(descriptor)
    raise refusal


def read(path: str | Path) -> str:
    """Return a regular file's text, or nothing where it cannot be read."""
    try:
        with io.TextIOWrapper(open_regular(path), encoding="utf-8", errors="replace") as stream:
            return stream.read()
    except OSError:
        return ""


def tail(path: str | Path, size: int = 65536) -> str:
    """Return the last `size` bytes of a regular file as text, or nothing where it cannot be read."""
    try:
        with open_regular(path) as stream:
            stream.seek(max(0, os.fstat(stream.fileno()).st_size - size))
            return stream.read(size).decode(errors="replace")
    except OSError:
        return ""


def write(
    path: str | Path,
    text: str | bytes,
    *,
    mode: int = 0o644,
    owner: str = "",
    group: str = "",
    check_mode: bool = False,
) -> bool:
    """Give a file this content, mode and owner in one step. Returns whether it differed.

    `group` names an account, whose group the file gets.
    """
    path = Path(path)
    content = text.encode() if isinstance(text, str) else text
    if _same(path, content, mode, owner, group):
        return False
    if check_mode:
        return True
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(content)
            stream.flush()
            if owner or group:
                os.fchown(descriptor, *_ids(owner, group))
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
    return True


def _ids(owner: str, group: str) -> tuple[int, int]:
    """Return the user's id and the group's, with -1 for one that is not asked for."""
    return pwd.getpwnam(owner).pw_uid if owner else -1, pwd.getpwnam(group or owner).pw_gid if group or owner else -1


def _same(path: Path, content: bytes, mode: int, owner: str, group: str) -> bool:
    try:
        found, (uid, gid) = path.lstat(), _ids(owner, group)
        owned = uid in (-1, found.st_uid) and gid in (-1, found.st_gid)
        if not owned or stat.S_IMODE(found.st_mode) != mode:
            return False
        with open_regular(path, follow_link=False) as stream:
            return stream.read(len(content) + 1) == content
    except (FileNotFoundError, IrregularFileError, KeyError):
        return False


def remove(path: Path) -> None:
    """Remove a file, a link or a whole folder, if it is there. No link is followed."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Let one process at a time into the block. Whoever can read the path can hold it, so the wait has an end."""
    descriptor, deadline = os.open(path, os.O_RDONLY | os.O_NONBLOCK), time.monotonic() + LOCK_PATIENCE_S
    try:
        while not _try_lock(descriptor):
            if time.monotonic() > deadline:
                raise SparkError(
                    f"Another process has kept {path} locked for {LOCK_PATIENCE_S} s. "
                    "Find it with `sudo lslocks`, end it, and run again."
                )
            time.sleep(0.01)
        yield
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def decode_text(content: bytes, name: str) -> str:
    """Return the text of a file that an owner has written, which is UTF-8 with or without a byte order mark."""
    with suppress(UnicodeDecodeError):
        if b"\0" not in content:  # ASCII saved as UTF-16 is valid UTF-8, and every other byte is a zero
            return content.decode("utf-8-sig")
    raise SparkError(f"{name} is not UTF-8 text. Save it as UTF-8.")
