"""The collection's own files on the controller: the roles' argument specs, data and templates, and its libraries."""

from __future__ import annotations

import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jinja2
import yaml

from ...module_utils._core.errors import SparkError

ROOT = Path(__file__).resolve().parents[3]


def load_yaml(path: Path) -> Any:
    """Read one of the collection's data files, with the C parser where there is one."""
    return yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))


@cache
def by_role() -> dict[str, dict[str, Any]]:
    """Return the main entry point of each public role."""
    paths = sorted(ROOT.glob("roles/[!_]*/meta/argument_specs.yml"))
    return {path.parents[1].name: load_yaml(path)["argument_specs"]["main"] for path in paths}


@cache
def options() -> dict[str, dict[str, Any]]:
    return {name: option for spec in by_role().values() for name, option in (spec.get("options") or {}).items()}


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader([ROOT / "roles" / role / "templates" for role in ("_server", "_monitoring")]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )


def render(name: str, /, **variables: object) -> str:
    return _environment().get_template(name).render(variables)


def require(name: str) -> None:
    if not find_spec(name):
        raise SparkError(
            f"The machine that runs Ansible lacks the Python library {name}. Install it with "
            f"`sudo apt install python3-{name}`, or with `{sys.executable} -m pip install {name}`.",
            id="library-missing",
        )
