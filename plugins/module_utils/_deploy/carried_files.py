"""The files that a set-up brings with it, such as a chat template."""

from __future__ import annotations

from pathlib import Path

from .._core import files
from .._core.layout import Layout
from .._schema.deployment import Setup


def place(layout: Layout, setup: Setup) -> None:
    """Write the set-up's files.

    Each start does, so that neither a reboot nor going back to an earlier set-up needs a controller.
    """
    for path, content in setup.files.items():
        layout.files.mkdir(parents=True, exist_ok=True)
        for folder in (layout.files.parent, layout.files):
            folder.chmod(0o755)  # whatever the umask
        files.write(layout.files / Path(path).name, content, mode=0o440, group=layout.user)
