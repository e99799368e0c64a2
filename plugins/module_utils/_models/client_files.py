"""Where Hugging Face's own client keeps an owner's models and token."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from string import Template

from .._core import files

# Ansible's shell reads none of these. They are read and never run, since they can do anything.
_SYSTEM_FILES = ("environment", "profile", "profile.d/*.sh", "bash.bashrc")
_OWN_FILES = (
    ".config/environment.d/*.conf",
    ".profile",
    ".bash_profile",
    ".bashrc",
    ".zshenv",
    ".zshrc",
    ".config/fish/config.fish",
)
_ASSIGNMENT = re.compile(r"^\s*(?:(?:export\s+)?(\w+)=|set\s+(?:-\w+\s+)+(\w+)\s+)(.+)", re.MULTILINE)


def _assignments(home: str) -> Iterator[tuple[str, str]]:
    for folder, patterns in ((Path("/etc"), _SYSTEM_FILES), (Path(home), _OWN_FILES)):
        for path in (path for pattern in patterns for path in sorted(folder.glob(pattern))):
            for name, fish_name, value in _ASSIGNMENT.findall(files.read(path)):
                with suppress(ValueError, IndexError):
                    yield name or fish_name, shlex.split(value, comments=True)[0].rstrip(";")


def _variables(env: Mapping[str, str], home: str) -> dict[str, str]:
    """Return the variables that name folders in the owner's shell, under those of the settings."""
    found = {"HOME": home, "USER": Path(home).name}
    for name, value in _assignments(home):
        found[name] = Template(re.sub(r"^~(?=/)", "$HOME", value)).safe_substitute(found)
    return {**{name: value for name, value in found.items() if value.startswith("/") and "$" not in value}, **env}


def _homes(variables: Mapping[str, str], home: str) -> list[Path]:
    """Return the HF_HOME in use, and then the usual one, which may hold what was fetched before a move."""
    cache = variables.get("XDG_CACHE_HOME") or f"{home}/.cache"
    return [Path(variables.get("HF_HOME") or f"{cache}/huggingface"), Path(home, ".cache/huggingface")]


def caches(env: Mapping[str, str], home: str) -> list[Path]:
    variables = _variables(env, home)
    moved = [Path(variables[name]) for name in ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE") if variables.get(name)]
    return list(dict.fromkeys([*moved, *(folder / "hub" for folder in _homes(variables, home))]))


def saved_token(env: Mapping[str, str], home: str) -> str:
    variables = _variables(env, home)
    return files.read(variables.get("HF_TOKEN_PATH") or _homes(variables, home)[0] / "token")
