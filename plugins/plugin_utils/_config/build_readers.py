"""How the settings of a release are read. `auto` becomes nothing."""

from __future__ import annotations

import base64
import datetime
import posixpath
import re
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ...module_utils._core import versions
from ...module_utils._core.errors import SparkError
from ...module_utils._core.files import decode_text
from ...module_utils._releases.recipe import LATEST, NIGHTLY, TORCH_FAMILY
from .._knowledge import releases
from . import values

_VERSION = re.compile(r"\d+\.\d+\.\d+(\.?(a|b|rc|post|dev)\d+)*(\+[a-z0-9.]+)?")


def _given(name: str, value: Any) -> str:
    text = values.text(name, value)
    return "" if text == "auto" else text


def profile(name: str, value: Any) -> str:
    if (text := values.text(name, value)) not in (known := releases.build_facts()["profiles"]):
        values.refuse(name, text, f"one of {', '.join(known)}. For a build of your own, set vllm_build_ref")
    return text


def version(name: str, value: Any, words: tuple[str, ...] = ()) -> str:
    text = _given(name, value).lower().removeprefix("v")
    if text and text not in words and not _VERSION.fullmatch(text):
        # Two numbers are refused, since YAML and INI read 2.10 as 2.1.
        values.refuse(name, _given(name, value), " or ".join(["a version of three numbers, such as 2.10.0", *words]))
    return text


torch_version = partial(version, words=(NIGHTLY,))
upgrade = partial(version, words=(LATEST, "keep"))


def ref(name: str, value: Any) -> str:
    if (text := _given(name, value)) and (not re.fullmatch(r"\w[\w./+-]*", text, re.ASCII) or ".." in text):
        values.refuse(name, text, "a tag, a branch or a commit, such as v0.19.0")
    return text


def requirements(name: str, value: Any) -> list[str]:
    lines: list[str] = []
    for line in (str(item).strip() for item in values.items(name, value)):
        if lines and (line.startswith(("<", ">", "=", "!", "~")) or lines[-1].count("[") > lines[-1].count("]")):
            lines[-1] += f",{line}"  # as text, a list is split at each comma, also in numpy>=2,<3
        else:
            lines.append(line)
    for line in lines:
        if re.search(r"https?://[^/\s]*@", line):
            raise SparkError(f"{name} has an address with a login, which would show in logs. Remove it.")
        if not (package := versions.package_name(line)) or not line.isprintable():
            values.refuse(
                name, line, "a requirement that starts with its name, such as numpy>=2 or name @ git+https://..."
            )
        if package in (*TORCH_FAMILY, "ray") or (package == "vllm" and not re.fullmatch(r"vllm\[.*\]", line)):
            variable = "version" if package == "vllm" else package
            raise SparkError(f"{name} has {line}. Its version is set with vllm_build_{variable} alone.")
    return sorted(set(lines))


def excluded(name: str, value: Any) -> list[str]:
    packages = [str(item).strip() for item in values.items(name, value)]
    for package in packages:
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", package) or package.lower() in ("vllm", "torch", "ray"):
            values.refuse(name, package, "the bare name of a package other than vllm, torch and ray")
    return sorted(set(map(versions.package_name, packages)))


def _url(name: str, text: str, wanted: str) -> str:
    if re.match(r"https?://[^/]*@", text):
        raise SparkError(
            f"{name} holds a login, which would show in logs and process lists. "
            "Use an address without it, or a copy on the leader."
        )
    if text and not re.fullmatch(r"(https?|ssh|git|file)://\S+|\w[\w.-]*@[\w.-]+:\S+", text):
        values.refuse(name, text, wanted)
    return text


def repo(name: str, value: Any) -> str:
    text = _given(name, value).removeprefix("file://")
    if text.startswith("/") and text.isprintable():
        return posixpath.normpath(text)
    return _url(name, text, "a URL, or an absolute path on the leader")


def index(name: str, value: Any) -> str:
    text, wanted = _given(name, value), "a URL, auto or default"
    if text not in ("", "default") and not urlsplit(_url(name, text, wanted)).scheme:
        values.refuse(name, text, wanted)
    return text


def date(name: str, value: Any) -> str:
    """Return a date in ISO form. `none` turns the profile's date off."""
    text = _given(name, value).lower()
    try:
        return text if text in ("", "none") else datetime.date.fromisoformat(text).isoformat()
    except ValueError:
        values.refuse(name, text, "a date such as 2026-03-15, or none")


def env(name: str, value: Any) -> dict[str, str]:
    found = {}
    for variable, given in values.mapping(name, value).items():
        if not re.fullmatch(r"[A-Za-z_]\w*", str(variable), re.ASCII) or isinstance(given, (list, dict, type(None))):
            values.refuse(name, variable, "a mapping of variable names to text")
        found[variable] = str(int(given) if isinstance(given, bool) else given)
    return found


def patches(name: str, value: Any) -> list[list[str]]:
    """Return each file's name, and its content in base64."""
    found = []
    for path in (Path(str(item)).expanduser().absolute() for item in values.items(name, value)):
        try:
            content = path.read_bytes()
        except OSError as error:
            raise SparkError(f"{name} names {path}, which the controller cannot read: {error.strerror}.") from error
        if not re.search(r"^(diff --git |\+\+\+ )", decode_text(content, str(path)), re.MULTILINE):
            raise SparkError(f"{name} names {path}, which is not a patch. Make one with git diff.")
        found.append([path.name, base64.b64encode(content).decode()])
    return found
