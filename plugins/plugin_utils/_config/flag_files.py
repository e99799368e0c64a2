"""Files that a flag names on the controller, which go to the nodes with the set-up."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from ...module_utils._core.errors import SparkError
from ...module_utils._core.files import decode_text
from ...module_utils._core.layout import Layout
from ...module_utils._core.records import digest
from .._knowledge import data
from .flags import Flag

MOST_BYTES = 256 * 1024
_OF_VLLM = re.compile(r"template_\w+\.jinja")


def names_file(flag: Flag) -> bool:
    """Return whether a flag's value is a file. vLLM also takes a template's own text, and a plugin's module."""
    if flag.name not in data.load("flags")["files"] or not flag.value:
        return False
    if flag.name.endswith("-plugin"):
        return flag.value.endswith(".py") or "/" in flag.value
    return not set(flag.value) & set("{}\n\0")


def is_missing(flag: Flag) -> bool:
    """Return whether a flag's file is nowhere. An absolute path may be on the nodes, and vLLM has some templates."""
    path = flag.value or ""
    return names_file(flag) and flag.content is None and not path.startswith("/") and not _OF_VLLM.fullmatch(path)


def find(name: str, folders: Sequence[Path]) -> Path | None:
    try:
        return next((path for folder in folders if (path := folder / Path(name).expanduser()).is_file()), None)
    except (OSError, RuntimeError):  # a folder that is closed to us, or the home of nobody
        return None


def read(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            return limited(stream.read(MOST_BYTES + 1), str(path))
    except OSError as error:
        raise SparkError(f"The controller cannot read {path}: {error.strerror}.") from None


def limited(content: bytes, name: str) -> bytes:
    if len(content) > MOST_BYTES:
        raise SparkError(f"{name} has more than {MOST_BYTES // 1024} KiB, which is the limit. Is it the right file?")
    return content


def is_web_page(text: str) -> bool:
    """Return whether a web page was saved in place of the raw file."""
    return bool(re.match(r"\s*<(!doctype html|html)", text, re.IGNORECASE))


def attach(flag: Flag, content: bytes, source: str, layout: Layout) -> Flag:
    """Return the flag with its file. The path follows from the content, so that another one is another set-up."""
    text = decode_text(content, source).replace("\r\n", "\n")
    if not text.strip() or is_web_page(text):
        what = "a web page" if text.strip() else "empty"
        raise SparkError(f"{source} is {what}, so it is of no use to --{flag.name}. Download the raw file.")
    name = re.sub(r"[^\w.-]", "_", PurePosixPath(flag.value or "").name, flags=re.ASCII)[-100:]
    path = str(layout.files / f"{digest(text)[:12]}-{name}")
    return replace(flag, words=(f"--{flag.name}", path), value=path, content=text)
