"""How the settings of a release are read. `auto` becomes nothing."""

from __future__ import annotations

import base64
import datetime
import posixpath
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import urlsplit

from ...module_utils._core import versions
from ...module_utils._core.errors import SparkError
from ...module_utils._releases.recipe import LATEST, NIGHTLY, TORCH_FAMILY
from .._knowledge import releases
from . import values

_VERSION = re.compile(r"\d+\.\d+\.\d+(\.?(a|b|rc|post|dev)\d+)*(\+[a-z0-9.]+)?")


def _refuse(name: str, value: object, wanted: str) -> NoReturn:
    raise SparkError(f"{name} is {value!r}. It must be {wanted}.")


def _given(name: str, value: Any) -> str:
    text = values.text(name, value)
    return "" if text == "auto" else text


def _profile(name: str, value: Any) -> str:
    if (text := values.text(name, value)) not in (known := releases.build_facts()["profiles"]):
        _refuse(name, text, f"one of {', '.join(known)}. For a build of your own, set vllm_build_ref")
    return text


def _version(name: str, value: Any, words: tuple[str, ...] = ()) -> str:
    text = _given(name, value).lower().removeprefix("v")
    if text and text not in words and not _VERSION.fullmatch(text):
        # Two numbers are refused, since YAML and INI read 2.10 as 2.1.
        _refuse(name, _given(name, value), " or ".join(["a version of three numbers, such as 2.10.0", *words]))
    return text


def _ref(name: str, value: Any) -> str:
    if (ref := _given(name, value)) and (not re.fullmatch(r"\w[\w./+-]*", ref, re.ASCII) or ".." in ref):
        _refuse(name, ref, "a tag, a branch or a commit, such as v0.19.0")
    return ref


def _requirements(name: str, value: Any) -> list[str]:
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
            _refuse(name, line, "a requirement that starts with its name, such as numpy>=2 or name @ git+https://...")
        if package in (*TORCH_FAMILY, "ray") or (package == "vllm" and not re.fullmatch(r"vllm\[.*\]", line)):
            variable = "version" if package == "vllm" else package
            raise SparkError(f"{name} has {line}. Its version is set with vllm_build_{variable} alone.")
    return sorted(set(lines))


def _excluded(name: str, value: Any) -> list[str]:
    packages = [str(item).strip() for item in values.items(name, value)]
    for package in packages:
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", package) or package.lower() in ("vllm", "torch", "ray"):
            _refuse(name, package, "the bare name of a package other than vllm, torch and ray")
    return sorted(set(map(versions.package_name, packages)))


def _url(name: str, text: str, wanted: str) -> str:
    if re.match(r"https?://[^/]*@", text):
        raise SparkError(
            f"{name} holds a login, which would show in logs and process lists. "
            "Use an address without it, or a copy on the leader."
        )
    if text and not re.fullmatch(r"(https?|ssh|git|file)://\S+|\w[\w.-]*@[\w.-]+:\S+", text):
        _refuse(name, text, wanted)
    return text


def _repo(name: str, value: Any) -> str:
    text = _given(name, value).removeprefix("file://")
    if text.startswith("/") and text.isprintable():
        return posixpath.normpath(text)
    return _url(name, text, "a URL, or an absolute path on the leader")


def _index(name: str, value: Any) -> str:
    text, wanted = _given(name, value), "a URL, auto or default"
    if text not in ("", "default") and not urlsplit(_url(name, text, wanted)).scheme:
        _refuse(name, text, wanted)
    return text


def _date(name: str, value: Any) -> str:
    """`none` turns the profile's date off."""
    text = _given(name, value).lower()
    try:
        return text if text in ("", "none") else datetime.date.fromisoformat(text).isoformat()
    except ValueError:
        _refuse(name, text, "a date such as 2026-03-15, or none")


def _env(name: str, value: Any) -> dict[str, str]:
    env = {}
    for variable, given in values.mapping(name, value).items():
        if not re.fullmatch(r"[A-Za-z_]\w*", str(variable), re.ASCII) or isinstance(given, (list, dict, type(None))):
            _refuse(name, variable, "a mapping of variable names to text")
        env[variable] = str(int(given) if isinstance(given, bool) else given)
    return env


def _patches(name: str, value: Any) -> list[list[str]]:
    """Each file's name, and its content in base64."""
    patches = []
    for path in (Path(str(item)).expanduser().absolute() for item in values.items(name, value)):
        try:
            content = path.read_bytes()
        except OSError as error:
            raise SparkError(f"{name} names {path}, which the controller cannot read: {error.strerror}.") from error
        if not re.search(rb"^(diff --git |\+\+\+ )", content, re.MULTILINE):
            raise SparkError(f"{name} names {path}, which is not a patch. Make one with git diff.")
        patches.append([path.name, base64.b64encode(content).decode()])
    return patches


_BY_NAME: dict[str, Callable[[str, Any], Any]] = {
    "profile": _profile,
    "repo": _repo,
    "ref": _ref,
    "patches": _patches,
    "torch": partial(_version, words=(NIGHTLY,)),
    "torch_index": _index,
    "exclude": _excluded,
    "resolve_before": _date,
    "env": _env,
    **dict.fromkeys(("version", "ray", "torchvision", "torchaudio"), _version),
    **dict.fromkeys(("triton", "nccl"), partial(_version, words=(LATEST, "keep"))),
    **dict.fromkeys(("packages", "overrides", "requirements"), _requirements),
}
READERS = {f"vllm_build_{name}": reader for name, reader in _BY_NAME.items()}
