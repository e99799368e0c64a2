"""The text of a deployment's two units."""

from __future__ import annotations

from ...module_utils._core.layout import Layout
from ...module_utils._deploy.store import unit_name
from ...module_utils._schema.status import Service
from .._core import templates


def texts(layout: Layout, name: str) -> dict[str, str]:
    """By unit."""
    shared = {"layout": layout, "deployment": name, "ray": unit_name(name, Service.RAY)}
    return {unit_name(name, one): templates.render("service.j2", service=one.value, **shared) for one in Service}
