"""Root's work in the service account's folders.

The account can put a link anywhere in them. So root takes the account's own rights there, and a link leads to
nothing that the account could not change by itself.
"""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from . import files


@contextmanager
def _file_identity(uid: int, gid: int) -> Iterator[None]:
    """Reach files as this user. Unlike seteuid, this holds only for this thread and those that it starts."""
    if os.geteuid():
        yield
        return
    libc = ctypes.CDLL(None)
    old_gid, old_uid = libc.setfsgid(gid), libc.setfsuid(uid)
    try:
        if file_uid() != uid:  # setfsuid reports no error
            raise PermissionError(f"This process cannot act as user {uid}.")
        yield
    finally:
        libc.setfsuid(old_uid)
        libc.setfsgid(old_gid)


@contextmanager
def as_owner_of(folder: Path) -> Iterator[None]:
    """Reach files, inside the block, with the rights of this folder's owner. Its parent must be root's."""
    found = next(path for path in (folder, *folder.parents) if path.exists()).stat()
    if not os.geteuid() and os.getgroups():
        os.setgroups([])
    with _file_identity(found.st_uid, found.st_gid):
        yield


def file_uid() -> int:
    """Return the user whose rights over files this thread has."""
    return int(ctypes.CDLL(None).setfsuid(-1))


def as_root() -> AbstractContextManager[None]:
    """Take root's rights again, inside `as_owner_of`, to open one of the owner's files."""
    return _file_identity(0, 0)


def remove_folder(folder: Path) -> None:
    """Remove one of the account's folders from a folder of root's, if it is there."""
    if folder.is_dir() and not folder.is_symlink():
        try:
            with as_owner_of(folder):
                for child in folder.iterdir():
                    files.remove(child)
        except PermissionError:
            # Root has left files of its own in it. The folder becomes root's, and shuts the account out.
            os.chown(folder, 0, 0)
            folder.chmod(0o700)
    files.remove(folder)
