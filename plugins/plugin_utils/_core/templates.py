"""The templates of the role _server, rendered without Ansible, so that the planner can compare them with a node's."""

from __future__ import annotations

from functools import cache

import jinja2

from .specs import ROOT


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(ROOT / "roles" / "_server" / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )


def render(name: str, /, **variables: object) -> str:
    return _environment().get_template(name).render(variables)
