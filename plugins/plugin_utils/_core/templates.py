"""The private roles' templates, rendered without Ansible, so that the planner can compare them with a node's."""

from __future__ import annotations

from functools import cache

import jinja2

from .specs import ROOT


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
