"""The archive of module_utils that services and jobs run on the nodes, and digests that tell when code has changed."""

from __future__ import annotations

import hashlib
import io
import re
import zipfile
from collections.abc import Iterator, Mapping
from functools import cache

from ...module_utils._schema.status import Service
from .resources import ROOT

# The entry modules of a deployment's units: the launcher, and the program that it becomes.
SERVICES = ("_runtime.launcher", *(f"_runtime.{service.value}_service" for service in Service))

_PACKAGE = "spark_vllm"
_MAIN = b"""\
import importlib
import sys

sys.exit(importlib.import_module(f"spark_vllm.{sys.argv[1]}").main(sys.argv[2:]))
"""
# Patterns, since parsing these files would take ten times as long.
_IMPORT = re.compile(r"from (\.+)([\w.]*) import (\([^)]*\)|.*)")
_FULL_NAME = re.compile(rf"{_PACKAGE}(?:\.\w+)+")


def _members() -> dict[str, bytes]:
    source = ROOT / "plugins" / "module_utils"
    code = {f"{_PACKAGE}/{path.relative_to(source)}": path.read_bytes() for path in sorted(source.rglob("*.py"))}
    return {"__main__.py": _MAIN, f"{_PACKAGE}/__init__.py": b"", **code}


def members(*entries: str) -> dict[str, bytes]:
    """Return, by path in the archive, the code that these modules can load, or all code if none is given.

    An entry is named as for `Layout.command`. A module loads what it imports, and what it names in full, as it does
    for vLLM to import.
    """
    code = _members()
    if not entries:
        return code
    if unknown := [name for name in entries if not code.keys() & set(_files(f"{_PACKAGE}.{name}"))]:
        raise ValueError(f"module_utils has no module {', '.join(unknown)}.")
    found, names = {"__main__.py"}, [f"{_PACKAGE}.{name}" for name in entries]
    while names:
        name = names.pop()
        for path in (path for path in _files(name) if path in code and path not in found):
            found.add(path)
            names += _named_in(path, code[path].decode())
        names += filter(None, [name.rpartition(".")[0]])
    return {path: text for path, text in code.items() if path in found}


def _files(module: str) -> tuple[str, str]:
    stem = module.replace(".", "/")
    return f"{stem}.py", f"{stem}/__init__.py"


def _named_in(path: str, source: str) -> Iterator[str]:
    """Yield the full name of all that a file imports or names: modules, and things inside them."""
    yield from _FULL_NAME.findall(source)
    for dots, module, names in _IMPORT.findall(source):
        parent = ".".join(filter(None, [*path.split("/")[: -len(dots)], module]))
        yield from (f"{parent}.{name}" for name in re.findall(r"[\w*]+", names))


def _digest(files: Mapping[str, bytes]) -> str:
    return hashlib.sha256(b"\0".join(name.encode() + b"\0" + text for name, text in files.items())).hexdigest()[:12]


@cache
def digest(*entries: str) -> str:
    """Return the digest of `members`."""
    return _digest(members(*entries))


@cache
def planner_digest() -> str:
    """Return the digest of the code and the data from which the controller derives a set-up."""
    source = ROOT / "plugins" / "plugin_utils"
    paths = sorted(path for path in source.rglob("*") if path.suffix in (".py", ".yml", ".json", ".txt"))
    return _digest({str(path.relative_to(source)): path.read_bytes() for path in paths})


def archive() -> bytes:
    """Return all `members` as a program for Python. The same sources give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as bundle:
        for name, code in members().items():
            bundle.writestr(zipfile.ZipInfo(name), code, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
